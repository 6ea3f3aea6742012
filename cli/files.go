package cli

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/weir-ingest/weir/cli/internal/gobblin"
	"github.com/weir-ingest/weir/format"
	"github.com/weir-ingest/weir/format/avro"
	"github.com/weir-ingest/weir/jobfile"
	"github.com/weir-ingest/weir/publisher"
	"github.com/weir-ingest/weir/record"
	"github.com/weir-ingest/weir/source"
	"github.com/weir-ingest/weir/writer"
)

type fileSourceConfig struct {
	Directory string `key:"source.filebased.data.directory" required:"true" doc:"The folder or URL to read."`
	On        string `key:"source.filebased.fs.uri" doc:"The file system that the directory is on, if that is a plain path. The default is fs.uri."`
	source.FilesConfig
}

type fileSinkConfig struct {
	Directory string `key:"data.publisher.final.dir" required:"true" doc:"The folder or URL under which each dataset gets its folder."`
	On        string `key:"writer.fs.uri" doc:"The file system that the folder is on, if that is a plain path. The default is fs.uri."`
	gobblin.Layout
	writer.FilesConfig
}

type simpleSinkConfig struct {
	fileSinkConfig
	Simple gobblin.Simple
}

func addFiles(r *jobfile.Registry) {
	jobfile.AddSource(r, "files", "Reads what is new in the files under a folder.", newFileSource)
	jobfile.AddSink(r, "files", "Writes partitioned files under a folder.", newFileSink)
	jobfile.AddSink(r, "simple", "Writes files of records one after another, as Gobblin's simple writer does: a lone column of text or bytes as it is, and others as JSON.",
		func(env *jobfile.Env, c simpleSinkConfig) (jobfile.Sink, error) { return c.sink(env, c.Simple) })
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
	directory := env.On(c.On, c.Directory)
	for _, own := range env.Written(directory) {
		if own != "." {
			c.Exclude = append(c.Exclude, "/"+regexp.MustCompile(`[][*?{}\\]`).ReplaceAllString(own, `\$0`))
		} else if !c.TopOnly && len(c.Include) == 0 && c.Directory != "" {
			err = errors.Join(err, errors.New("source.filebased.data.directory is a folder that the job writes to, so it would read its own output; use another, or set source.filebased.top.only"))
		}
	}
	return source.Files(env.Reader(directory), c.FilesConfig), err
}

func newFileSink(env *jobfile.Env, c fileSinkConfig) (jobfile.Sink, error) {
	encoder, compression := env.Encoder()
	c.Compression = compression
	return c.sink(env, encoder)
}

func (c fileSinkConfig) sink(env *jobfile.Env, encoder format.Encoder) (jobfile.Sink, error) {
	above, below := c.Folders(env)
	if c.Prefix = strings.Trim(below+"/"+c.Prefix, "/"); above != "" {
		c.Directory = strings.TrimSuffix(c.Directory, "/") + "/" + above
	}
	if len(c.PartitionBy) > 0 && (c.Granularity != "" || c.Pattern != "") && c.EpochUnit == "" {
		env.NeedTime(c.PartitionBy[0])
	}
	directory := env.On(c.On, c.Directory)
	if env.Branch != "" && c.Directory != "" && c.Prefix == "" && slices.Contains(env.Written(directory), ".") {
		env.Warn("data.publisher.final.dir", "branch "+env.Branch+" shares this folder with another, so a reader meets the rows of both; give each its own")
	}
	return jobfile.Sink{Writer: writer.Files(encoder, c.FilesConfig), Publisher: publisher.Directory(env.Place(directory))}, nil
}

// declaredSchema returns the job's source.schema, or nil.
func declaredSchema(env *jobfile.Env) (*record.Schema, error) {
	text := env.Schema()
	if text == "" {
		return nil, nil
	}
	parse := avro.ParseSchema
	if strings.HasPrefix(strings.TrimSpace(text), "[") {
		parse = gobblin.ParseSchema
	}
	schema, err := parse(text)
	if err != nil {
		return nil, fmt.Errorf("source.schema: %w", err)
	}
	return schema, nil
}
