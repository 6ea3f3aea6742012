package avro_test

import (
	"fmt"
	"log"

	"github.com/weir-ingest/weir/format"
	"github.com/weir-ingest/weir/format/avro"
	"github.com/weir-ingest/weir/record"
)

func Example() {
	columns := record.MustSchema(record.Col("sku", record.String), record.Col("net-kg", record.Float64))
	schema, err := avro.FormatSchema(columns)
	if err != nil {
		log.Fatal(err)
	}
	message, err := avro.AppendRow(nil, record.New(columns, record.StringValue("bolt"), record.Float64Value(0.25)))
	if err != nil {
		log.Fatal(err)
	}

	rows, err := avro.NewRowDecoder(schema, format.Limits{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(rows.Decode(message, new(record.Arena)))
	// Output: {"sku":"bolt","net-kg":0.25} <nil>
}

func ExampleParseSchema() {
	fmt.Println(avro.ParseSchema(`{"type": "record", "name": "Order", "fields": [
		{"name": "id", "type": "long"},
		{"name": "day", "type": ["null", {"type": "int", "logicalType": "date"}]}]}`))
	// Output: id int64 not null, day date <nil>
}
