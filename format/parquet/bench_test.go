package parquet_test

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weir-ingest/weir/format"
	"github.com/weir-ingest/weir/format/parquet"
	"github.com/weir-ingest/weir/record"
)

const hourMicros = 3_600_000_000

// clicks returns a function that makes web events in random order over a day. Their
// columns range from two distinct values to no repeats at all.
func clicks() (*record.Schema, func() record.Record) {
	schema := record.MustSchema(
		record.Col("ts", record.Timestamp), record.Col("id", record.Int64), record.Col("user", record.Int64),
		record.Col("session", record.String), record.Col("kind", record.String), record.Col("url", record.String),
		record.Col("referrer", record.String), record.Col("country", record.String), record.Col("agent", record.String),
		record.Col("price", record.Float64), record.Col("count", record.Int64), record.Col("bot", record.Bool))
	r := rand.New(rand.NewPCG(1, 2))
	text := func(pattern string, n int) record.Value { return record.StringValue(fmt.Sprintf(pattern, r.IntN(n))) }
	id := int64(0)
	return schema, func() record.Record {
		id++
		referrer := text("https://site%d.example.org/", 200)
		if r.IntN(3) == 0 {
			referrer = record.Value{}
		}
		return record.New(schema,
			record.MicrosValue(490_896*hourMicros+r.Int64N(24*hourMicros/1000)*1000, true), record.Int64Value(id), record.Int64Value(r.Int64N(1e6)),
			text("%016x", 1<<62), text("event%d", 6), text("https://shop.example.com/products/%d", 5000),
			referrer, text("C%d", 30), text("Mozilla/5.0 (X11; Linux x86_64) Browser/%d.0", 20),
			record.Float64Value(float64(r.IntN(100_000))/100), record.Int64Value(r.Int64N(10)), record.BoolValue(r.IntN(20) == 0))
	}
}

// writeHourly spreads rows over a file for each hour, and returns the most memory
// that the writers said they held.
func writeHourly(t testing.TB, schema *record.Schema, rows int, next func() record.Record, files func(hour int) io.Writer) (held int64) {
	var writers [24]format.Writer
	for hour := range writers {
		var err error
		writers[hour], err = parquet.Encoder{}.NewWriter(files(hour), schema)
		require.NoError(t, err)
	}
	for range rows {
		rec := next()
		if err := writers[rec.Values[0].Micros()/hourMicros%24].Write(rec); err != nil {
			t.Fatal(err)
		}
	}
	for _, w := range writers {
		held += w.(format.Buffering).Buffered()
		require.NoError(t, w.Close())
	}
	return held
}

// clickRing returns a function that gives prepared events again and again, so that
// making them is not measured. Each round moves them to other hours.
func clickRing() (*record.Schema, func() record.Record) {
	schema, next := clicks()
	var arena record.Arena
	ring, at := make([]record.Record, 1<<16), 0
	for i := range ring {
		ring[i] = next()
		ring[i].Values = arena.CloneValues(ring[i].Values)
	}
	return schema, func() record.Record {
		at++
		rec := ring[at%len(ring)]
		rec.Values[0] = record.MicrosValue(rec.Values[0].Micros()+hourMicros, true)
		return rec
	}
}

func BenchmarkWriteHourly(b *testing.B) {
	const rows = 1_000_000
	schema, next := clickRing()
	b.ReportAllocs()
	var held int64
	for b.Loop() {
		held = writeHourly(b, schema, rows, next, func(int) io.Writer { return io.Discard })
	}
	b.ReportMetric(float64(held)/1e6, "MB-held")
}

type discard struct{ format.Output }

func (discard) Emit(record.Record) error { return nil }

func BenchmarkDecode(b *testing.B) {
	schema, next := clickRing()
	var file bytes.Buffer
	w, err := parquet.Encoder{}.NewWriter(&file, schema)
	require.NoError(b, err)
	for range 1_000_000 {
		require.NoError(b, w.Write(next()))
	}
	require.NoError(b, w.Close())
	b.ReportAllocs()
	for b.Loop() {
		require.NoError(b, parquet.Decoder{}.Decode(b.Context(), format.InputOf("clicks", file.Bytes()), discard{}))
	}
}
