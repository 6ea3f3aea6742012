package xitongsys_test

import (
	"bytes"
	"fmt"
	"log"

	"github.com/weir-ingest/weir/format/parquet/xitongsys"
	"github.com/weir-ingest/weir/record"
)

func ExampleEncoder() {
	type Sale struct {
		SKU   string `parquet:"name=sku, type=BYTE_ARRAY, convertedtype=UTF8"`
		Cents int64  `parquet:"name=price, type=INT64, convertedtype=DECIMAL, precision=12, scale=2"`
	}
	schema := record.MustSchema(record.Col("sku", record.String), record.Col("cents", record.Int64))

	var file bytes.Buffer
	w, err := xitongsys.Encoder[Sale]{}.NewWriter(&file, schema)
	if err != nil {
		log.Fatal(err)
	}
	if err := w.Write(record.New(schema, record.StringValue("bolt"), record.Int64Value(129))); err != nil {
		log.Fatal(err)
	}
	fmt.Println(w.Close(), string(file.Bytes()[:4]))
	// Output: <nil> PAR1
}
