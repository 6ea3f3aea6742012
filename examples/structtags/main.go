// Structtags loads CSV files into Parquet files that are laid out by the struct
// tags of xitongsys/parquet-go.
//
//	go run ./examples/structtags examples/structtags/testdata /tmp/structtags
//
// A second run writes nothing, until there is a new file.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"time"

	"github.com/weir-ingest/weir/converter"
	"github.com/weir-ingest/weir/format/csv"
	"github.com/weir-ingest/weir/format/parquet/xitongsys"
	"github.com/weir-ingest/weir/publisher"
	"github.com/weir-ingest/weir/runtime"
	"github.com/weir-ingest/weir/source"
	"github.com/weir-ingest/weir/state"
	"github.com/weir-ingest/weir/storage"
	"github.com/weir-ingest/weir/writer"
)

// line is a row of the CSV files.
type line struct {
	At     time.Time
	SKU    string
	Cents  int64
	Coupon *string
}

// sale is a row of the Parquet files.
type sale struct {
	Millis int64   `parquet:"name=at, type=INT64, convertedtype=TIMESTAMP_MILLIS, isadjustedtoutc=true"`
	SKU    string  `parquet:"name=sku, type=BYTE_ARRAY, convertedtype=UTF8, encoding=PLAIN_DICTIONARY"`
	Cents  int64   `parquet:"name=price, type=INT64, convertedtype=DECIMAL, precision=18, scale=2"`
	Coupon *string `parquet:"name=coupon, type=BYTE_ARRAY, convertedtype=UTF8"`

	At time.Time // picks the partition; without a tag it is not written
}

func toSale(l line) (sale, error) {
	return sale{Millis: l.At.UnixMilli(), SKU: l.SKU, Cents: l.Cents, Coupon: l.Coupon, At: l.At}, nil
}

func run(ctx context.Context, in, out string) (runtime.Receipt, error) {
	byDay := writer.FilesConfig{PartitionBy: []string{"At"}, Granularity: writer.Day}
	job, err := runtime.NewJob("sales").
		Source(source.Files(storage.Local(in), source.FilesConfig{Decoder: csv.Decoder{}})).
		Convert(converter.Map(toSale)).
		To(writer.Files(xitongsys.Encoder[sale]{}, byDay), publisher.Directory(storage.Local(filepath.Join(out, "data")))).
		State(state.Files(storage.Local(filepath.Join(out, "state")))).
		Build()
	if err != nil {
		return runtime.Receipt{}, err
	}
	defer job.Close()
	return job.Run(ctx)
}

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: structtags INPUT_DIR OUTPUT_DIR")
	}
	receipt, err := run(context.Background(), os.Args[1], os.Args[2])
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("wrote %d rows to %d files\n", receipt.Written, receipt.Files)
}
