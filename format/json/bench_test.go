package json_test

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-ingest/weir/format"
	"github.com/weir-ingest/weir/format/json"
	"github.com/weir-ingest/weir/internal/formattest"
	"github.com/weir-ingest/weir/record"
)

// clicks returns events of 12 columns and about 290 bytes, 1% of them without a time.
func clicks(rows int) []byte {
	rnd := rand.New(rand.NewPCG(1, 2))
	var file []byte
	for i := range rows {
		file = fmt.Appendf(file, `{"event_id":%d,`, 1_000_000_000+i)
		if at := time.UnixMilli(1767225600000 + rnd.Int64N(86_400_000)).UTC(); i%100 != 99 {
			file = fmt.Appendf(file, `"ts":%q,`, at.Format("2006-01-02T15:04:05.000Z"))
		}
		file = fmt.Appendf(file, `"user_id":%d,"session":"%016x","event":%q,"url":"https://shop.example/products/%d?ref=home",`,
			rnd.IntN(1e6), rnd.Uint64(), []string{"view", "click", "purchase"}[rnd.IntN(3)], rnd.IntN(1e5))
		file = fmt.Appendf(file, `"agent":"Mozilla/5.0 (X11; Linux x86_64)","country":%q,"price":%.2f,"score":%.6f,"quantity":%d,"mobile":%t}`+"\n",
			[]string{"DE", "US", "JP"}[rnd.IntN(3)], rnd.Float64()*500, rnd.Float64(), rnd.IntN(10), rnd.IntN(2) == 0)
	}
	return file
}

// counter is an Output that keeps nothing.
type counter struct{ rows int }

func (c *counter) Emit(record.Record) error       { c.rows++; return nil }
func (c *counter) Reject(row format.BadRow) error { return row.Reason }
func (c *counter) Widen(*record.Schema) error     { return nil }

func clicksInput(t testing.TB, rows int) (format.Input, *formattest.Result) {
	r, err := formattest.Decode(t.Context(), json.Decoder{}, format.InputOf("clicks", clicks(200)))
	require.NoError(t, err)
	in := format.InputOf("clicks", clicks(rows))
	in.Schema = r.Schema
	return in, r
}

func TestNestedRowsAreNotAllocated(t *testing.T) {
	const rows = 10_000
	in := format.InputOf("a", bytes.Repeat([]byte(`{"tags":["a","b"],"items":[{"n":1,"sizes":[2,3]}]}`+"\n"), rows))
	var out counter
	allocs := testing.AllocsPerRun(2, func() { require.NoError(t, json.Decoder{}.Decode(t.Context(), in, &out)) })
	assert.Equal(t, 3*rows, out.rows)
	assert.Less(t, allocs/rows, 0.1)
}

func TestRowsAreNotAllocated(t *testing.T) {
	const rows = 10_000
	in, _ := clicksInput(t, rows)
	var out counter
	allocs := testing.AllocsPerRun(2, func() { require.NoError(t, json.Decoder{}.Decode(t.Context(), in, &out)) })
	assert.Equal(t, 3*rows, out.rows)
	assert.Less(t, allocs/rows, 0.02)
}

func BenchmarkDecode(b *testing.B) {
	const rows = 20_000
	in, _ := clicksInput(b, rows)
	b.SetBytes(in.Random.Size())
	b.ReportAllocs()
	var out counter
	for b.Loop() {
		require.NoError(b, json.Decoder{}.Decode(b.Context(), in, &out))
	}
	b.ReportMetric(float64(b.Elapsed())/float64(out.rows), "ns/row")
}

func BenchmarkDecodeMessage(b *testing.B) {
	sample, _ := clicksInput(b, 1)
	messages := bytes.Split(clicks(1000), []byte("\n"))
	b.ReportAllocs()
	var out counter
	for b.Loop() {
		in := format.InputOf("clicks", messages[out.rows%1000])
		in.Schema = sample.Schema
		if err := (json.Decoder{Layout: json.Single}).Decode(b.Context(), in, &out); err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkEncode(b *testing.B) {
	_, sample := clicksInput(b, 1)
	w, err := json.Encoder{}.NewWriter(io.Discard, sample.Schema)
	require.NoError(b, err)
	b.ReportAllocs()
	for i := 0; b.Loop(); i++ {
		if err := w.Write(sample.Records[i%len(sample.Records)]); err != nil {
			b.Fatal(err)
		}
	}
}
