package json_test

import (
	"context"
	"fmt"
	"log"

	"github.com/weir-ingest/weir/format"
	"github.com/weir-ingest/weir/format/json"
	"github.com/weir-ingest/weir/record"
)

// printer is a format.Output. In a job, the runtime gives one.
type printer struct{}

func (printer) Widen(s *record.Schema) error { fmt.Println("schema:", s); return nil }
func (printer) Emit(rec record.Record) error { fmt.Println(rec.Origin, rec); return nil }
func (printer) Reject(row format.BadRow) error {
	fmt.Println(row.Origin, "rejected:", row.Reason)
	return nil
}

func Example() {
	page := `{"items": [
		{"ref": 7205759403792793601, "day": "2026-01-31"},
		{"ref": 1, "ref": 2},
		{"ref": 3, "tags": ["new"]}
	]}`
	err := json.Decoder{Path: "items"}.Decode(context.Background(), format.InputOf("page", []byte(page)), printer{})
	if err != nil {
		log.Fatal(err)
	}
	// Output:
	// schema: ref int64, day date
	// page:2 {"ref":7205759403792793601,"day":"2026-01-31"}
	// page:3 rejected: column "ref": the key is given twice
	// schema: ref int64, day date, tags list<string>
	// page:4 {"ref":3,"day":null,"tags":["new"]}
}
