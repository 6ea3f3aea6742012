package avro_test

import (
	"fmt"
	"math/big"
	"slices"
	"testing"
	"time"

	"github.com/linkedin/goavro/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/weir-ingest/weir/format"
	"github.com/weir-ingest/weir/format/avro"
	"github.com/weir-ingest/weir/record"
)

// sample is a random type, with a way to draw one value as Weir and goavro hold it.
type sample struct {
	typ    record.Type
	branch string // goavro's name for it in a union
	draw   func(*rapid.T) (record.Value, any)
}

func leaf[T any](kind record.Kind, branch string, gen *rapid.Generator[T], value func(T) record.Value) sample {
	return sample{record.Type{Kind: kind}, branch, func(t *rapid.T) (record.Value, any) {
		x := gen.Draw(t, branch)
		return value(x), x
	}}
}

func drawType(t *rapid.T, path string, depth int) sample {
	s := rapid.SampledFrom([]sample{
		leaf(record.Bool, "boolean", rapid.Bool(), record.BoolValue),
		leaf(record.Int32, "int", rapid.Int32(), record.Int32Value),
		leaf(record.Int64, "long", rapid.Int64(), record.Int64Value),
		leaf(record.Float32, "float", rapid.Float32(), record.Float32Value),
		leaf(record.Float64, "double", rapid.Float64(), record.Float64Value),
		leaf(record.String, "string", rapid.String(), record.StringValue),
		leaf(record.Bytes, "bytes", rapid.SliceOf(rapid.Byte()), record.BytesValue),
	}).Draw(t, "leaf")
	if depth > 0 {
		switch rapid.IntRange(0, 4).Draw(t, "shape") {
		case 1:
			s = listOf(drawType(t, path, depth-1))
		case 2:
			s = mapOf(drawType(t, path, depth-1))
		case 3:
			s = drawStruct(t, path, depth-1)
		}
	}
	if rapid.Bool().Draw(t, "required") {
		return s
	}
	present := s.draw
	s.typ.Nullable = true
	s.draw = func(t *rapid.T) (record.Value, any) {
		if rapid.Bool().Draw(t, "null") {
			return record.Value{}, nil
		}
		v, native := present(t)
		return v, goavro.Union(s.branch, native)
	}
	return s
}

func listOf(elem sample) sample {
	return sample{record.Type{Kind: record.List, Elem: &elem.typ}, "array", func(t *rapid.T) (record.Value, any) {
		n := rapid.IntRange(0, 4).Draw(t, "length")
		values, natives := make([]record.Value, n), make([]any, n)
		for i := range n {
			values[i], natives[i] = elem.draw(t)
		}
		return record.ListValue(values...), natives
	}}
}

// mapOf draws one entry at most, because goavro writes entries in random order.
func mapOf(elem sample) sample {
	return sample{record.Type{Kind: record.Map, Key: &record.Type{Kind: record.String}, Elem: &elem.typ}, "map", func(t *rapid.T) (record.Value, any) {
		if rapid.Bool().Draw(t, "empty") {
			return record.MapValue(), map[string]any{}
		}
		key := rapid.String().Draw(t, "key")
		v, native := elem.draw(t)
		return record.MapValue(record.StringValue(key), v), map[string]any{key: native}
	}}
}

func drawStruct(t *rapid.T, path string, depth int) sample {
	members := make([]sample, rapid.IntRange(1, 5).Draw(t, "fields"))
	fields := make([]record.Field, len(members))
	for i := range members {
		name := fmt.Sprint("f", i)
		members[i] = drawType(t, path+"."+name+"_record", depth)
		fields[i] = record.Field{Name: name, Type: members[i].typ}
	}
	return sample{record.Type{Kind: record.Struct, Fields: fields}, path, func(t *rapid.T) (record.Value, any) {
		values, natives := make([]record.Value, len(members)), map[string]any{}
		for i, m := range members {
			values[i], natives[fields[i].Name] = m.draw(t)
		}
		return record.StructValue(values...), natives
	}}
}

func codecsOf(t require.TestingT, s *record.Schema) (*avro.RowDecoder, *goavro.Codec) {
	text, err := avro.FormatSchema(s)
	require.NoError(t, err)
	ours, err := avro.NewRowDecoder(text, format.Limits{})
	require.NoError(t, err)
	require.True(t, s.Equal(ours.Schema()), "%v", ours.Schema())
	theirs, err := goavro.NewCodec(text)
	require.NoError(t, err)
	return ours, theirs
}

func agree(t *rapid.T, rec record.Record, native any) {
	ours, theirs := codecsOf(t, rec.Schema)
	want, err := theirs.BinaryFromNative([]byte{}, native)
	require.NoError(t, err)
	got, err := avro.AppendRow([]byte{}, rec)
	require.NoError(t, err)
	require.Equal(t, want, got)

	back, err := ours.Decode(want, new(record.Arena))
	require.NoError(t, err)
	require.True(t, slices.EqualFunc(rec.Values, back.Values, record.Value.Equal), "%v\n%v", rec, back)

	_, err = ours.Decode(want[:rapid.IntRange(0, len(want)-1).Draw(t, "cut")], new(record.Arena))
	require.ErrorContains(t, err, "cut short")
}

func TestRowsAgreeWithGoavro(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := drawStruct(t, "Row", 3)
		v, native := s.draw(t)
		agree(t, record.New(record.MustSchema(s.typ.Fields...), v.Values()...), native)
	})
}

// Whole decimals and times after 1970 are those that goavro does not round.
func TestLogicalTypesAgreeWithGoavro(t *testing.T) {
	s := record.MustSchema(
		record.Field{Name: "n", Type: record.Type{Kind: record.Decimal, Precision: 76}},
		record.Field{Name: "day", Type: record.Type{Kind: record.Date}},
		record.Field{Name: "at", Type: record.Type{Kind: record.Timestamp, Zoned: true}})
	rapid.Check(t, func(t *rapid.T) {
		n := new(big.Int).SetBytes(rapid.SliceOfN(rapid.Byte(), 0, 31).Draw(t, "digits"))
		if rapid.Bool().Draw(t, "negative") {
			n.Neg(n)
		}
		at := time.UnixMicro(rapid.Int64Range(0, 9e15).Draw(t, "micros")).UTC()
		agree(t, record.New(s, record.BigDecimalValue(n, 0), record.DateOf(at), record.TimestampValue(at)),
			map[string]any{"n": new(big.Rat).SetInt(n), "day": at, "at": at})
	})
}

func decodeRow(t *testing.T, typ string, data []byte) (record.Record, error) {
	d, err := avro.NewRowDecoder(oneField(typ), format.Limits{})
	require.NoError(t, err)
	return d.Decode(data, new(record.Arena))
}

func TestArraysInSeveralBlocks(t *testing.T) {
	rec, err := decodeRow(t, `{"type":"array","items":"long"}`, slices.Concat(long(1), long(7), long(-2), long(2), long(8), long(9), long(1), long(10), long(0)))
	require.NoError(t, err)
	assert.JSONEq(t, `{"f":[7,8,9,10]}`, rec.String())
}

func TestMapsWithOtherKeys(t *testing.T) {
	s := record.MustSchema(record.Field{Name: "m", Type: record.Type{Kind: record.Map, Key: &record.Type{Kind: record.Int32}, Elem: &record.Type{Kind: record.Bool}}})
	rapid.Check(t, func(t *rapid.T) {
		key := rapid.Int32().Draw(t, "key")
		agree(t, record.New(s, record.MapValue(record.Int32Value(key), record.BoolValue(true))),
			map[string]any{"m": []any{map[string]any{"key": key, "value": true}}})
	})
}

func TestValuesThatTheirTypeCannotHold(t *testing.T) {
	for _, c := range []struct {
		typ  string
		data []byte
		want string
	}{
		{`"int"`, long(1 << 31), "not a 32-bit integer"},
		{`"boolean"`, []byte{2}, "not a boolean"},
		{`"long"`, []byte{2, 2}, "1 bytes follow"},
		{`"string"`, long(-1), "negative"},
		{`{"type":"int","logicalType":"time-millis"}`, long(86_400_000), "not a time of day"},
		{`{"type":"long","logicalType":"timestamp-millis"}`, long(1 << 62), "beyond the range"},
		{`{"type":"bytes","logicalType":"decimal","precision":2}`, sized([]byte{100}), "more than 2 digits"},
		{`{"type":"string","logicalType":"uuid"}`, sized([]byte("f1000000+0000-4000-8000-000000000009")), "not a uuid"},
		{`{"type":"string","logicalType":"json"}`, sized([]byte("{")), "not a json"},
		{`{"type":"enum","name":"E","symbols":["A"]}`, long(1), "outside an enum"},
	} {
		_, err := decodeRow(t, c.typ, c.data)
		assert.ErrorContains(t, err, c.want)
	}
}

func event() record.Record {
	tags := record.Type{Kind: record.List, Elem: &record.Type{Kind: record.String}}
	s := record.MustSchema(record.Col("id", record.UUID), record.Col("ts", record.Timestamp), record.Col("user", record.Int64),
		record.Col("session", record.String), record.Col("url", record.String), record.Col("referrer", record.String),
		record.Col("country", record.String), record.Col("status", record.Int32), record.Col("ms", record.Float64), record.Col("bot", record.Bool),
		record.Field{Name: "price", Type: record.Type{Kind: record.Decimal, Precision: 9, Scale: 2}}, record.Field{Name: "tags", Type: tags})
	text := record.StringValue
	return record.New(s, record.UUIDValue(&[16]byte{1, 2, 3}), record.MicrosValue(1767225600123456, true), record.Int64Value(123456),
		text("5f2b9c0e7a1d4e36"), text("https://shop.example/products/12345?ref=home"), record.Value{},
		text("NO"), record.Int32Value(200), record.Float64Value(12.5), record.BoolValue(false), record.DecimalValue(1999, 2), record.ListValue(text("a"), text("b")))
}

func TestRowsAllocateNothing(t *testing.T) {
	rec := event()
	ours, _ := codecsOf(t, rec.Schema)
	var row []byte
	var arena record.Arena
	var encodeErr, decodeErr error
	assert.Zero(t, testing.AllocsPerRun(100, func() {
		arena.Reset()
		row, encodeErr = avro.AppendRow(row[:0], rec)
		_, decodeErr = ours.Decode(row, &arena)
	}))
	assert.NoError(t, encodeErr)
	assert.NoError(t, decodeErr)
}

func BenchmarkRow(b *testing.B) {
	rec := event()
	ours, theirs := codecsOf(b, rec.Schema)
	row, err := avro.AppendRow(nil, rec)
	require.NoError(b, err)
	var arena record.Arena
	var buf []byte
	run := func(name string, op func() error) {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if err := op(); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
	run("encode", func() (err error) { buf, err = avro.AppendRow(buf[:0], rec); return err })
	run("decode", func() error { arena.Reset(); _, err := ours.Decode(row, &arena); return err })
	run("decode with goavro", func() error { _, _, err := theirs.NativeFromBinary(row); return err })
}
