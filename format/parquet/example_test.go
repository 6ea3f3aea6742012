package parquet_test

import (
	"bytes"
	"context"
	"fmt"
	"log"

	"github.com/weir-ingest/weir/format"
	"github.com/weir-ingest/weir/format/parquet"
	"github.com/weir-ingest/weir/record"
)

type printer struct{}

func (printer) Emit(rec record.Record) error {
	_, err := fmt.Println(rec.Origin, rec)
	return err
}
func (printer) Reject(row format.BadRow) error { return row.Reason }
func (printer) Widen(*record.Schema) error     { return nil }

func Example() {
	schema := record.MustSchema(record.Col("sku", record.String), record.Col("qty", record.Int64))
	var file bytes.Buffer
	w, err := parquet.Encoder{Codec: parquet.Zstd}.NewWriter(&file, schema)
	if err != nil {
		log.Fatal(err)
	}
	if err := w.Write(record.New(schema, record.StringValue("bolt"), record.Int64Value(12))); err != nil {
		log.Fatal(err)
	}
	if err := w.Close(); err != nil {
		log.Fatal(err)
	}

	in := format.InputOf("orders.parquet", file.Bytes())
	if err := (parquet.Decoder{}).Decode(context.Background(), in, printer{}); err != nil {
		log.Fatal(err)
	}
	// Output: orders.parquet:1 {"sku":"bolt","qty":12}
}
