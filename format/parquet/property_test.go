package parquet_test

import (
	"bytes"
	"fmt"
	"math"
	"math/big"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/weir-ingest/weir/format"
	"github.com/weir-ingest/weir/format/parquet"
	"github.com/weir-ingest/weir/internal/formattest"
	"github.com/weir-ingest/weir/record"
)

func drawType(t *rapid.T, depth int) record.Type {
	typ := record.Type{Nullable: rapid.Bool().Draw(t, "nullable")}
	if typ.Kind = record.Kind(rapid.IntRange(0, int(record.JSON)).Draw(t, "kind")); depth > 0 && rapid.Bool().Draw(t, "nested") {
		typ.Kind = rapid.SampledFrom([]record.Kind{record.List, record.Map, record.Struct}).Draw(t, "kind")
	}
	switch typ.Kind {
	case record.Null:
		typ.Nullable = true
	case record.Decimal:
		typ.Precision = rapid.IntRange(1, record.MaxPrecision).Draw(t, "precision")
		typ.Scale = rapid.IntRange(0, typ.Precision).Draw(t, "scale")
	case record.Time, record.Timestamp:
		typ.Nanos, typ.Zoned = rapid.Bool().Draw(t, "nanos"), typ.Kind == record.Timestamp && rapid.Bool().Draw(t, "zoned")
	case record.Map:
		typ.Key = &record.Type{Kind: rapid.SampledFrom([]record.Kind{record.String, record.Int32}).Draw(t, "key")}
		fallthrough
	case record.List:
		typ.Elem = new(drawType(t, depth-1))
	case record.Struct:
		typ.Fields = drawFields(t, 0, depth-1)
	}
	return typ
}

func drawFields(t *rapid.T, least, depth int) (fields []record.Field) {
	for i := range rapid.IntRange(least, 3).Draw(t, "fields") {
		fields = append(fields, record.Field{Name: fmt.Sprint("f", i), Type: drawType(t, depth)})
	}
	return fields
}

func drawValue(t *rapid.T, typ record.Type) record.Value {
	if typ.Kind == record.Null || typ.Nullable && rapid.IntRange(0, 3).Draw(t, "null") == 0 {
		return record.Value{}
	}
	n := rapid.Int64().Draw(t, "n")
	f := []float64{math.NaN(), math.Inf(-1), math.Copysign(0, -1), float64(n) / 7}[min(uint64(n)%8, 3)]
	var items []record.Value
	switch typ.Kind {
	case record.Bool:
		return record.BoolValue(n%2 == 0)
	case record.Int32:
		return record.Int32Value(int32(n))
	case record.Float32:
		return record.Float32Value(float32(f))
	case record.Float64:
		return record.Float64Value(f)
	case record.Decimal:
		digits, _ := new(big.Int).SetString(rapid.StringMatching(fmt.Sprintf(`-?([0-9]{1,%[1]d}|9{%[1]d})`, typ.Precision)).Draw(t, "digits"), 10)
		return record.BigDecimalValue(digits, typ.Scale)
	case record.String:
		return record.StringValue(rapid.StringN(0, 5, -1).Draw(t, "text"))
	case record.Bytes:
		return record.BytesValue(rapid.SliceOfN(rapid.Byte(), 0, 5).Draw(t, "bytes"))
	case record.Date:
		return record.DateValue(int32(n))
	case record.Time:
		d := time.Duration(uint64(n) % uint64(24*time.Hour))
		if !typ.Nanos {
			d = d.Truncate(time.Microsecond)
		}
		return record.TimeValue(d)
	case record.Timestamp:
		if typ.Nanos {
			return record.NanosValue(n, typ.Zoned)
		}
		return record.MicrosValue(n, typ.Zoned)
	case record.UUID:
		return record.UUIDValue(&[16]byte{0: byte(n), 15: byte(n >> 8)})
	case record.JSON:
		return record.JSONValue(fmt.Appendf(nil, "[%d]", n))
	case record.List:
		for range uint64(n) % 4 {
			items = append(items, drawValue(t, *typ.Elem))
		}
		return record.ListValue(items...)
	case record.Map:
		for range uint64(n) % 4 {
			items = append(items, drawValue(t, *typ.Key), drawValue(t, *typ.Elem))
		}
		return record.MapValue(items...)
	case record.Struct:
		for _, member := range typ.Fields {
			items = append(items, drawValue(t, member.Type))
		}
		return record.StructValue(items...)
	}
	return record.Int64Value(n)
}

func TestAnyRecordsComeBack(t *testing.T) {
	ctx := t.Context()
	rapid.Check(t, func(t *rapid.T) {
		schema := record.MustSchema(drawFields(t, 1, 3)...)
		var distinct []record.Record
		for range rapid.IntRange(1, 20).Draw(t, "distinct") {
			distinct = append(distinct, record.New(schema, drawValue(t, schema.Type()).Values()...))
		}
		var records []record.Record
		for _, i := range rapid.SliceOfN(rapid.IntRange(0, len(distinct)-1), 1, 40).Draw(t, "runs") {
			for range rapid.IntRange(1, 20).Draw(t, "run") {
				records = append(records, distinct[i])
			}
		}
		var file bytes.Buffer
		w, err := parquet.Encoder{
			PageBytes:     rapid.SampledFrom([]int64{0, 1, 200}).Draw(t, "page"),
			RowGroupBytes: rapid.SampledFrom([]int64{0, 3000}).Draw(t, "group"),
		}.NewWriter(&file, schema)
		require.NoError(t, err)
		for rest := valuesOf(records); len(rest) > 0; {
			n, err := w.(*parquet.Writer).Batching(w)(rest[:min(len(rest), rapid.IntRange(1, 100).Draw(t, "at once"))])
			require.NoError(t, err)
			rest = rest[n:]
		}
		require.NoError(t, w.Close())
		require.Zero(t, w.(format.Buffering).Buffered())

		in := format.InputOf("a", file.Bytes())
		in.Skip = rapid.Int64Range(0, int64(len(records)-1)).Draw(t, "skip")
		got, err := formattest.Decode(ctx, parquet.Decoder{}, in)
		require.NoError(t, err)
		require.Equal(t, schema.String(), got.Schema.String())
		requireRecords(t, records[in.Skip:], got.Records)
		require.Equal(t, record.Origin{Source: "a", Position: in.Skip + 1}, got.Records[0].Origin)

		for _, m := range w.(*parquet.Writer).Metrics().Columns {
			var values []record.Value
			for _, rec := range records {
				values = append(values, entries(schema.Type(), record.StructValue(rec.Values...), m.Path)...)
			}
			requireMetrics(t, values, m)
		}
	})
}

// entries lists what v adds to the column at the path: NULL where the path breaks off.
func entries(typ record.Type, v record.Value, path []string) (all []record.Value) {
	items := v.Values()
	switch {
	case len(path) == 0:
		return []record.Value{v}
	case len(items) == 0:
		return []record.Value{{}}
	case typ.Kind == record.Struct:
		i := path[0][1] - '0'
		return entries(typ.Fields[i].Type, items[i], path[1:])
	}
	for i, item := range items {
		if path[0] == "key" && i%2 == 0 {
			all = append(all, item)
		} else if path[0] == "element" || path[0] == "value" && i%2 == 1 {
			all = append(all, entries(*typ.Elem, item, path[1:])...)
		}
	}
	return all
}

func requireMetrics(t *rapid.T, values []record.Value, m parquet.ColumnMetrics) {
	var nulls, nans int64
	var least, most record.Value
	for _, v := range values {
		if v.IsNull() {
			nulls++
			continue
		} else if math.IsNaN(v.Float()) {
			nans++
			continue
		}
		if order, _ := record.Compare(v, least); order < 0 || least.IsNull() {
			least = v
		}
		if order, _ := record.Compare(v, most); order > 0 || most.IsNull() {
			most = v
		}
	}
	name := strings.Join(m.Path, ".")
	require.Equal(t, []int64{int64(len(values)), nulls, nans}, []int64{m.Values, m.Nulls, m.NaNs}, name)
	for _, pair := range [][2]record.Value{{least, m.Min}, {most, m.Max}} {
		order, ok := record.Compare(pair[0], pair[1])
		require.True(t, ok && order == 0 || pair[0].IsNull() && pair[1].IsNull(), "%s: want %v, got %v", name, pair[0], pair[1])
	}
}
