// Package formattest has what the tests of formats and sinks share.
package formattest

import (
	"bytes"
	"context"
	"fmt"
	"math"
	"math/big"
	"slices"
	"time"

	"github.com/weir-ingest/weir/format"
	"github.com/weir-ingest/weir/record"
)

// Result is what a decoder read.
type Result struct {
	Schema  *record.Schema // the last one that was proposed or emitted
	Records []record.Record
	Rejects []format.BadRow
	widened bool
}

// Emit implements format.Output.
func (r *Result) Emit(rec record.Record) error {
	if !rec.Schema.Holds(rec.Values) { // the runtime takes some decoders' word for it
		panic(fmt.Sprintf("the decoder emitted %v, which is not a row of %v", rec, rec.Schema))
	}
	r.Schema, r.Records = rec.Schema, append(r.Records, rec.Clone())
	return nil
}

// Reject implements format.Output.
func (r *Result) Reject(row format.BadRow) error {
	row.Raw, row.Prefix = slices.Clone(row.Raw), slices.Clone(row.Prefix)
	r.Rejects = append(r.Rejects, row)
	return nil
}

// Widen implements format.Output. It accepts every proposal.
func (r *Result) Widen(proposed *record.Schema) error {
	r.Schema, r.widened = proposed, true
	return nil
}

// Lines returns the records as JSON.
func (r *Result) Lines() []string {
	lines := make([]string, len(r.Records))
	for i, rec := range r.Records {
		lines[i] = rec.String()
	}
	return lines
}

// Decode reads an input as a job's first run does: again and again, until the
// inferred schema holds every row.
func Decode(ctx context.Context, dec format.Decoder, in format.Input) (*Result, error) {
	for {
		r := &Result{Schema: in.Schema}
		if err := dec.Decode(ctx, in, r); err != nil || !r.widened || r.Schema.Equal(in.Schema) {
			return r, err
		}
		in.Schema = r.Schema
	}
}

// Encode returns a file of the records.
func Encode(enc format.Encoder, schema *record.Schema, records []record.Record) ([]byte, error) {
	var file bytes.Buffer
	w, err := enc.NewWriter(&file, schema)
	if err != nil {
		return nil, err
	}
	for _, rec := range records {
		if err := w.Write(rec); err != nil {
			return nil, err
		}
	}
	err = w.Close()
	return file.Bytes(), err
}

// AllTypes returns three records of a schema with every kind: awkward values,
// zero values, and NULLs.
func AllTypes() (*record.Schema, []record.Record) {
	typed := func(name string, t record.Type) record.Field {
		t.Nullable = true
		return record.Field{Name: name, Type: t}
	}
	integer := &record.Type{Kind: record.Int64, Nullable: true}
	wide, _ := new(big.Int).SetString("-98765432109876543210000000000000000007", 10)
	columns := []struct {
		field         record.Field
		awkward, zero record.Value
	}{
		{record.Col("nothing", record.Null), record.Value{}, record.Value{}},
		{record.Col("flag", record.Bool), record.BoolValue(true), record.BoolValue(false)},
		{record.Col("i32", record.Int32), record.Int32Value(math.MinInt32), record.Int32Value(0)},
		{record.Col("i64", record.Int64), record.Int64Value(7205759403792793601), record.Int64Value(0)},
		{record.Col("f32", record.Float32), record.Float32Value(0.1), record.Float32Value(0)},
		{record.Col("f64", record.Float64), record.Float64Value(-4294.5), record.Float64Value(0)},
		{typed("price", record.Type{Kind: record.Decimal, Precision: 9, Scale: 2}), record.DecimalValue(-129, 2), record.DecimalValue(0, 2)},
		{typed("whole", record.Type{Kind: record.Decimal, Precision: 18}), record.DecimalValue(731, 0), record.DecimalValue(0, 0)},
		{typed("wide", record.Type{Kind: record.Decimal, Precision: 38, Scale: 18}), record.BigDecimalValue(wide, 18), record.DecimalValue(0, 18)},
		{record.Col("text", record.String), record.StringValue("Ünï, \"q\"\n世界"), record.StringValue("")},
		{record.Col("blob", record.Bytes), record.BytesValue([]byte{0, 0xff, 0x80}), record.BytesValue(nil)},
		{record.Col("day", record.Date), record.DateOf(time.Date(1500, 3, 1, 0, 0, 0, 0, time.UTC)), record.DateValue(0)},
		{record.Col("clock", record.Time), record.TimeValue(24*time.Hour - time.Microsecond), record.TimeValue(0)},
		{record.Col("instant", record.Timestamp), record.TimestampValue(time.Date(9999, 12, 31, 23, 59, 59, 0, time.UTC)), record.MicrosValue(0, true)},
		{typed("wall", record.Type{Kind: record.Timestamp}), record.MicrosValue(-1_800_000_001, false), record.MicrosValue(0, false)},
		{typed("fine", record.Type{Kind: record.Timestamp, Zoned: true, Nanos: true}), record.NanosValue(1767225600123456789, true), record.NanosValue(0, true)},
		{record.Col("id", record.UUID), record.UUIDValue(&[16]byte{0: 0xf1, 6: 0x40, 8: 0x80, 15: 9}), record.UUIDValue(new([16]byte))},
		{record.Col("doc", record.JSON), record.JSONValue([]byte(`{"n":12345678901234567890}`)), record.JSONValue([]byte(`{}`))},
		{typed("items", record.Type{Kind: record.List, Elem: integer}), record.ListValue(record.Int64Value(1), record.Value{}), record.ListValue()},
		{typed("tags", record.Type{Kind: record.Map, Key: &record.Type{Kind: record.String}, Elem: integer}),
			record.MapValue(record.StringValue("a"), record.Int64Value(1), record.StringValue("b"), record.Value{}), record.MapValue()},
		{typed("place", record.Type{Kind: record.Struct, Fields: []record.Field{record.Col("city", record.String), typed("zips", record.Type{Kind: record.List, Elem: integer})}}),
			record.StructValue(record.StringValue("Oslo"), record.ListValue(record.Int64Value(150))), record.StructValue(record.Value{}, record.Value{})},
	}
	var fields []record.Field
	var awkward, zero []record.Value
	for _, c := range columns {
		fields, awkward, zero = append(fields, c.field), append(awkward, c.awkward), append(zero, c.zero)
	}
	s := record.MustSchema(fields...)
	return s, []record.Record{record.New(s, awkward...), record.New(s, zero...), record.New(s, make([]record.Value, len(fields))...)}
}
