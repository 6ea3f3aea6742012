package main

import (
	"context"
	"fmt"
	"path/filepath"
	goruntime "runtime"

	"github.com/weir-ingest/weir/converter"
	"github.com/weir-ingest/weir/format"
	"github.com/weir-ingest/weir/format/avro"
	"github.com/weir-ingest/weir/format/json"
	"github.com/weir-ingest/weir/format/parquet"
	"github.com/weir-ingest/weir/publisher"
	"github.com/weir-ingest/weir/qualitycheck"
	"github.com/weir-ingest/weir/runtime"
	"github.com/weir-ingest/weir/source"
	"github.com/weir-ingest/weir/state"
	"github.com/weir-ingest/weir/storage"
	"github.com/weir-ingest/weir/writer"
)

func (b *bench) structs(ctx context.Context) error {
	rows := b.scaled(million)
	lines, err := b.input("clicks.jsonl", rows, 1)
	if err != nil {
		return err
	}
	blocks, err := b.input("clicks.avro", rows, 1)
	if err != nil {
		return err
	}
	return b.compare(ctx, "The clicks job as a Go program",
		self("With a converter over structs", "library", lines, "structs").writing("parquet"),
		self("Without", "library", lines, "plain").writing("parquet"),
		self("Without, from Avro", "library", blocks, "plain").writing("parquet"))
}

// runLibrary runs the clicks job, with a converter of all 12 columns if asked, and
// prints how often the whole run allocated.
func runLibrary(ctx context.Context, dir, in string, structs bool) error {
	under := func(name string) storage.FS { return storage.Local(filepath.Join(dir, name)) }
	decoders := map[string]format.Decoder{".jsonl": json.Decoder{}, ".avro": avro.Decoder{}}
	builder := runtime.NewJob("bench").Source(source.Files(storage.Local(in), source.FilesConfig{Decoders: decoders}))
	if structs {
		builder.Convert(converter.Map(func(c click) (click, error) { c.Millis = max(c.Millis, 0); return c, nil }))
	}
	files := writer.Files(parquet.Encoder{}, writer.FilesConfig{PartitionBy: []string{"ts"}, Granularity: writer.Hour})
	job, err := builder.CheckRows(qualitycheck.NotNull("ts"), qualitycheck.Reject).
		To(files, publisher.Directory(under("data"))).Rejects(under("rejects")).State(state.Files(under("work"))).Build()
	if err != nil {
		return err
	}
	receipt, err := job.Run(ctx)
	if err != nil {
		return err
	}
	var stats goruntime.MemStats
	goruntime.ReadMemStats(&stats)
	fmt.Printf(`{"note":"%.3f allocations a row"}`+"\n", float64(stats.Mallocs)/float64(receipt.Read))
	return nil
}
