package csv_test

import (
	"context"
	"fmt"
	"os"

	"github.com/weir-ingest/weir/format"
	"github.com/weir-ingest/weir/format/csv"
	"github.com/weir-ingest/weir/record"
)

type printer struct{}

func (printer) Emit(rec record.Record) error { fmt.Println(rec); return nil }
func (printer) Widen(*record.Schema) error   { return nil }
func (printer) Reject(row format.BadRow) error {
	fmt.Printf("%v: %v\n", row.Origin, row.Reason)
	return nil
}

func ExampleDecoder() {
	file := "Orders in January;;\r\n;;\r\nitem;price;day\r\nbolt;1.234,5;02.01.2024\r\nnut;0,25\r\nwasher;3;31.01.2024\r\n"
	if err := (csv.Decoder{}).Decode(context.Background(), format.InputOf("orders.csv", []byte(file)), printer{}); err != nil {
		fmt.Println(err)
	}
	// Output:
	// {"item":"bolt","price":1234.5,"day":"2024-01-02"}
	// orders.csv:5: the row has too few cells: 2 for 3 columns
	// {"item":"washer","price":3.0,"day":"2024-01-31"}
}

func ExampleEncoder() {
	schema := record.MustSchema(record.Col("id", record.Int64), record.Col("note", record.String))
	w, err := csv.Encoder{DisarmFormulas: true}.NewWriter(os.Stdout, schema)
	if err != nil {
		panic(err)
	}
	for i, note := range []record.Value{{}, record.StringValue(""), record.StringValue("=1+1")} {
		if err := w.Write(record.New(schema, record.Int64Value(int64(i)), note)); err != nil {
			panic(err)
		}
	}
	if err := w.Close(); err != nil {
		panic(err)
	}
	// Output:
	// id,note
	// 0,
	// 1,""
	// 2,'=1+1
}
