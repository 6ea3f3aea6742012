package csv_test

import (
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-ingest/weir/format"
	"github.com/weir-ingest/weir/format/csv"
	"github.com/weir-ingest/weir/record"
)

// counter takes records and keeps nothing.
type counter struct{ rows int }

func (c *counter) Emit(record.Record) error     { c.rows++; return nil }
func (*counter) Reject(row format.BadRow) error { return row.Reason }
func (*counter) Widen(*record.Schema) error     { return nil }

// orders returns a file of ten columns: "plain", "quoted", or "german" with
// semicolons, decimal commas and the day first.
func orders(style string, rows int) string {
	rng := rand.New(rand.NewPCG(1, 2))
	var file strings.Builder
	write := func(cells ...string) {
		line := strings.Join(cells, map[string]string{"plain": ",", "quoted": `","`, "german": ";"}[style])
		if style == "quoted" {
			line = `"` + line + `"`
		}
		file.WriteString(line + "\n")
	}
	write("id", "at", "day", "customer", "city", "status", "qty", "price", "paid", "note")
	for i := range rows {
		at := time.Unix(1_700_000_000+rng.Int64N(1e8), 0).UTC()
		day, price := at.Format(time.DateOnly), fmt.Sprintf("%.2f", rng.Float64()*1000)
		if style == "german" {
			day, price = at.Format("02.01.2006"), strings.Replace(price, ".", ",", 1)
		}
		write(fmt.Sprint(i), at.Format(time.RFC3339), day, fmt.Sprint("customer-", rng.IntN(1e5)), pick(rng, "Oslo", "São Paulo", "San Francisco"),
			pick(rng, "open", "shipped"), fmt.Sprint(rng.IntN(50)), price, pick(rng, "true", "false"), pick(rng, "", "leave at the door"))
	}
	return file.String()
}

func TestAllocationsDoNotGrowWithRows(t *testing.T) {
	for _, style := range []string{"plain", "quoted", "german"} {
		allocations := func(rows int) float64 {
			in := input(orders(style, rows))
			return testing.AllocsPerRun(1, func() { require.NoError(t, csv.Decoder{}.Decode(t.Context(), in, &counter{})) })
		}
		assert.Less(t, allocations(10_000)-allocations(5000), 100.0, style)
	}
}

const benchmarkRows = 100_000

func BenchmarkDecode(b *testing.B) {
	for _, style := range []string{"plain", "quoted", "german"} {
		b.Run(style, func(b *testing.B) {
			in, out := input(orders(style, benchmarkRows)), &counter{}
			b.SetBytes(in.Random.Size())
			b.ReportAllocs()
			for b.Loop() {
				require.NoError(b, csv.Decoder{}.Decode(b.Context(), in, out))
			}
			b.ReportMetric(float64(out.rows)/b.Elapsed().Seconds(), "rows/s")
		})
	}
}

func BenchmarkEncode(b *testing.B) {
	r := decode(b, csv.Decoder{}, input(orders("plain", benchmarkRows)))
	b.ReportAllocs()
	for b.Loop() {
		w, err := csv.Encoder{}.NewWriter(io.Discard, r.Schema)
		require.NoError(b, err)
		for _, rec := range r.Records {
			if err := w.Write(rec); err != nil {
				b.Fatal(err)
			}
		}
		require.NoError(b, w.Close())
	}
	b.ReportMetric(float64(b.N*benchmarkRows)/b.Elapsed().Seconds(), "rows/s")
}
