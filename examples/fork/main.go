// Fork checks orders, and sends them two ways: all to daily Parquet files, and the
// large ones, without their prices, to the console.
//
//	go run ./examples/fork examples/quickstart/orders /tmp/fork
package main

import (
	"context"
	"io"
	"log"
	"os"
	"path/filepath"

	"github.com/weir-ingest/weir/converter"
	"github.com/weir-ingest/weir/fork"
	"github.com/weir-ingest/weir/format/csv"
	"github.com/weir-ingest/weir/format/parquet"
	"github.com/weir-ingest/weir/publisher"
	"github.com/weir-ingest/weir/qualitycheck"
	"github.com/weir-ingest/weir/runtime"
	"github.com/weir-ingest/weir/source"
	"github.com/weir-ingest/weir/state"
	"github.com/weir-ingest/weir/storage"
	"github.com/weir-ingest/weir/writer"
)

// order is the part of a row that the fork looks at.
type order struct{ Quantity int }

func run(ctx context.Context, in, out string, console io.Writer) (runtime.Receipt, error) {
	under := func(name string) storage.FS { return storage.Local(filepath.Join(out, name)) }
	byDay := writer.FilesConfig{PartitionBy: []string{"placed"}, Granularity: writer.Day}
	job, err := runtime.NewJob("orders").
		Source(source.Files(storage.Local(in), source.FilesConfig{Decoder: csv.Decoder{}})).
		CheckRows(qualitycheck.NotNull("sku"), qualitycheck.Reject).
		CheckRows(qualitycheck.Range("quantity", 1, 400), qualitycheck.Warn).
		CheckTask(qualitycheck.MaxRejectRate(0.5), qualitycheck.Fail).
		Fork(fork.ByStruct(map[string]func(order) bool{"large": func(o order) bool { return o.Quantity >= 200 }}),
			runtime.NewBranch("lake").To(writer.Files(parquet.Encoder{}, byDay), publisher.Directory(under("lake"))),
			runtime.NewBranch("large").Convert(converter.Select("order", "quantity")).To(writer.Spool(), publisher.Console(console))).
		Rejects(under("rejects")).
		State(state.Files(under("state"))).
		Build()
	if err != nil {
		return runtime.Receipt{}, err
	}
	return job.Run(ctx)
}

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: fork INPUT_DIR OUTPUT_DIR")
	}
	receipt, err := run(context.Background(), os.Args[1], os.Args[2], os.Stdout)
	if err != nil {
		log.Fatal(err)
	}
	log.Printf("read %d, wrote %d, rejected %d, warnings %v", receipt.Read, receipt.Written, receipt.Rejected, receipt.Warnings)
}
