package cli

import (
	"fmt"

	"github.com/weir-ingest/weir/format/avro"
	"github.com/weir-ingest/weir/jobfile"
	"github.com/weir-ingest/weir/publisher"
	"github.com/weir-ingest/weir/record"
	"github.com/weir-ingest/weir/source"
	"github.com/weir-ingest/weir/writer"
)

type fileSourceConfig struct {
	Directory string `key:"source.filebased.data.directory" required:"true" doc:"The folder or URL to read."`
	source.FilesConfig
}

type fileSinkConfig struct {
	Directory string `key:"data.publisher.final.dir" required:"true" doc:"The folder or URL under which each dataset gets its folder."`
	writer.FilesConfig
}

func addFiles(r *jobfile.Registry) {
	jobfile.AddSource(r, "files", "Reads what is new in the files under a folder.", newFileSource)
	jobfile.AddSink(r, "files", "Writes partitioned files under a folder.", newFileSink)
	jobfile.AddSink(r, "console", "Prints committed records as JSON Lines. After a crash a commit may be printed again.",
		func(env *jobfile.Env, _ struct{}) (jobfile.Sink, error) {
			return jobfile.Sink{Writer: writer.Spool(), Publisher: publisher.Console(env.Options.Stdout)}, nil
		})
}

func newFileSource(env *jobfile.Env, c fileSourceConfig) (_ source.Source, err error) {
	if c.Decoder = env.Decoder(""); c.Decoder == nil {
		c.Decoders = env.Decoders()
	}
	c.Compressions, c.Times = env.Compressions(), env.Times()
	c.Schema, err = declaredSchema(env)
	return source.Files(env.Reader(c.Directory), c.FilesConfig), err
}

func newFileSink(env *jobfile.Env, c fileSinkConfig) (jobfile.Sink, error) {
	encoder, compression := env.Encoder()
	c.Compression = compression
	if len(c.PartitionBy) > 0 && (c.Granularity != "" || c.Pattern != "") && c.EpochUnit == "" {
		env.NeedTime(c.PartitionBy[0])
	}
	return jobfile.Sink{Writer: writer.Files(encoder, c.FilesConfig), Publisher: publisher.Directory(env.Place(c.Directory))}, nil
}

// declaredSchema returns the job's source.schema, or nil.
func declaredSchema(env *jobfile.Env) (*record.Schema, error) {
	text := env.Schema()
	if text == "" {
		return nil, nil
	}
	schema, err := avro.ParseSchema(text)
	if err != nil {
		return nil, fmt.Errorf("source.schema: %w", err)
	}
	return schema, nil
}
