package text_test

import (
	"log"
	"os"

	"github.com/weir-ingest/weir/format/text"
	"github.com/weir-ingest/weir/record"
)

func Example() {
	schema := record.MustSchema(record.Col("level", record.Int64), record.Col("message", record.String))
	w, err := text.Encoder{Column: "message"}.NewWriter(os.Stdout, schema)
	if err != nil {
		log.Fatal(err)
	}
	if err := w.Write(record.New(schema, record.Int64Value(3), record.StringValue("the disk is full"))); err != nil {
		log.Fatal(err)
	}
	if err := w.Close(); err != nil {
		log.Fatal(err)
	}
	// Output: the disk is full
}
