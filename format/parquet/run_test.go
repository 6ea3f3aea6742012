package parquet_test

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-ingest/weir/format/parquet"
	"github.com/weir-ingest/weir/record"
)

func valuesOf(records []record.Record) (rows [][]record.Value) {
	for _, rec := range records {
		rows = append(rows, rec.Values)
	}
	return rows
}

// longColumns has columns of many pages, which take each way that a page can be encoded.
func longColumns() (*record.Schema, []record.Record) {
	r := rand.New(rand.NewPCG(1, 2))
	columns := []struct {
		record.Field
		at func(i int) record.Value
	}{
		{record.Col("rising", record.Int64), func(i int) record.Value { return record.Int64Value(int64(i)*3 - 9000) }},
		{record.Col("of each width", record.Int64), func(int) record.Value { return record.Int64Value(r.Int64N(1 << (8 + r.IntN(25)))) }},
		{record.Col("seldom huge", record.Int64), func(i int) record.Value { return record.Int64Value(int64(i) << (40 * (i % 100 / 99))) }},
		{record.Col("random", record.Int64), func(int) record.Value { return record.Int64Value(int64(r.Uint64())) }},
		{record.Col("int32", record.Int32), func(i int) record.Value { return record.Int32Value(int32(500 - i)) }},
		{record.Col("float", record.Float64), func(int) record.Value { return record.Float64Value(r.NormFloat64()) }},
		{record.Col("few", record.String), func(int) record.Value { return record.StringValue(strings.Repeat("é", r.IntN(20))) }},
		{record.Col("few, then too many", record.String), func(i int) record.Value { return record.StringValue(fmt.Sprintf("%040d", max(i, 9000)-i%3)) }},
		{record.Col("one prefix", record.String), func(int) record.Value { return record.StringValue(fmt.Sprint("shop/items/", r.IntN(1e6))) }},
	}
	var fields []record.Field
	for _, c := range columns {
		fields = append(fields, c.Field)
	}
	schema, records := record.MustSchema(fields...), make([]record.Record, 40_000)
	for i := range records {
		records[i] = record.New(schema, make([]record.Value, len(columns))...)
		for j, c := range columns {
			if i < 20_000 || r.IntN(50) > 0 {
				records[i].Values[j] = c.at(i)
			}
		}
	}
	return schema, records
}

func writeRuns(t *testing.T, schema *record.Schema, records []record.Record) ([]byte, parquet.Metrics) {
	t.Helper()
	var file bytes.Buffer
	w, err := parquet.Encoder{}.NewWriter(&file, schema)
	require.NoError(t, err)
	for rest := valuesOf(records); len(rest) > 0; {
		n, err := w.(*parquet.Writer).Batching(w)(rest)
		require.NoError(t, err)
		rest = rest[n:]
	}
	require.NoError(t, w.Close())
	return file.Bytes(), w.(*parquet.Writer).Metrics()
}

func TestLongColumnsComeBackWithTheirBounds(t *testing.T) {
	schema, records := longColumns()
	data, metrics := writeRuns(t, schema, records)
	requireRecords(t, records, decode(t, data).Records)
	assert.True(t, bytes.Equal(data, encode(t, parquet.Encoder{}, schema, records)), "row by row gives the same file")
	for j, m := range metrics.Columns {
		var values []record.Value
		for _, rec := range records {
			if !rec.Values[j].IsNull() {
				values = append(values, rec.Values[j])
			}
		}
		order := func(a, b record.Value) int { n, _ := record.Compare(a, b); return n }
		assert.Equal(t, slices.MinFunc(values, order).String(), m.Min.String(), m.Path)
		assert.Equal(t, slices.MaxFunc(values, order).String(), m.Max.String(), m.Path)
		assert.Equal(t, len(records)-len(values), int(m.Nulls), m.Path)
	}
}

func TestLongColumnsReadAsInPyarrow(t *testing.T) {
	schema, records := longColumns()
	data, _ := writeRuns(t, schema, records)
	requireSameToPyarrow(t, []string{save(t, data)})
}

func TestARunEndsBeforeARefusedRow(t *testing.T) {
	schema := record.MustSchema(record.Col("a", record.Float64), record.Field{Name: "b", Type: record.Type{Kind: record.Int64}})
	good, bad := []record.Value{record.Float64Value(math.Pi), record.Int64Value(1)}, []record.Value{record.Float64Value(1), {}}
	var file bytes.Buffer
	w, err := parquet.Encoder{}.NewWriter(&file, schema)
	require.NoError(t, err)
	n, err := w.(*parquet.Writer).Batching(w)([][]record.Value{good, good, bad, good})
	assert.Equal(t, 2, n)
	assert.ErrorContains(t, err, `column "b": it is NULL`)
	require.NoError(t, w.Close())
	requireRecords(t, []record.Record{record.New(schema, good...), record.New(schema, good...)}, decode(t, file.Bytes()).Records)
}

func TestIntegersThatComeToRepeatTakeLittleRoom(t *testing.T) {
	schema := record.MustSchema(record.Col("n", record.Int64))
	records := make([]record.Record, 200_000)
	for i := range records {
		records[i] = record.New(schema, record.Int64Value(int64(min(i, 9000))))
	}
	data, _ := writeRuns(t, schema, records)
	assert.Less(t, len(data), len(records), "under a byte each")
}
