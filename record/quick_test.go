package record_test

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/weir-ingest/weir/internal/recordgen"
	"github.com/weir-ingest/weir/record"
)

// These tests hold the package's quick paths to plain statements of the same rules.

func TestDatesAreThoseOfPackageTime(t *testing.T) {
	date := record.Col("", record.Date).Type
	for _, year := range []int{0, 1, 4, 100, 400, 1582, 1900, 1969, 1970, 2000, 2023, 2024, 2100, 9999} {
		for month := range 14 {
			for day := range 33 {
				text := fmt.Sprintf("%04d-%02d-%02d", year, month, day)
				want, wantErr := time.Parse(time.DateOnly, text)
				got, err := record.Parse(&date, []byte(text))
				require.Equal(t, wantErr == nil, err == nil, text)
				require.True(t, err != nil || want.Equal(got.Time()), text)
			}
		}
	}
}

func TestNoWrongByteInATimestampPasses(t *testing.T) {
	const good = "2024-02-19T13:45:56.123Z"
	stamp := record.Col("", record.Timestamp).Type
	for at := range len("2024-02-19T13:45:56") {
		for b := range 256 {
			text := []byte(good)
			if text[at] = byte(b); at == 10 && (b == ' ' || b == 't') {
				continue
			}
			want, wantErr := time.Parse(time.RFC3339, string(text))
			got, err := record.Parse(&stamp, text)
			require.Equal(t, wantErr == nil, err == nil, "%q", text)
			require.True(t, err != nil || want.Equal(got.Time()), "%q", text)
		}
	}
}

func TestASchemaHoldsWhatItsTypesHold(t *testing.T) {
	odd := []record.Value{
		{}, record.StringValue("\xff"), record.Int64Value(1<<53 + 1), record.Int64Value(-1<<53 - 1), record.Int32Value(math.MinInt32),
		record.NanosValue(1, true), record.NanosValue(1, false), record.MicrosValue(math.MaxInt64/1000+1, true), record.MicrosValue(math.MinInt64, false),
	}
	recordgen.Check(t, func(t *rapid.T) {
		schema := recordgen.Schema(t)
		values := recordgen.Record(t, schema).Values
		require.True(t, schema.Holds(values))
		require.False(t, schema.Holds(values[1:]))
		for i, f := range schema.Fields() {
			kept := values[i]
			for _, values[i] = range append(odd, recordgen.Value(t, recordgen.Type(t, 1))) {
				require.Equal(t, f.Holds(values[i]), schema.Holds(values), "%v and %v", f, values[i])
			}
			values[i] = kept
		}
	})
}

func TestADecimalHasAsManyDigitsAsItsSpelling(t *testing.T) {
	for power := int64(1); power > 0 && power <= 1e18; power *= 10 {
		for _, n := range []int64{power - 1, power, power + 1, -power, 1 - power, math.MinInt64, math.MaxInt64} {
			digits := len(strings.TrimPrefix(strconv.FormatInt(n, 10), "-"))
			assert.True(t, new(record.Type{Kind: record.Decimal, Precision: digits}).Holds(record.DecimalValue(n, 0)), n)
			assert.False(t, new(record.Type{Kind: record.Decimal, Precision: digits - 1}).Holds(record.DecimalValue(n, 0)), n)
		}
	}
}

func TestAnArenaCopiesTextOfEveryLength(t *testing.T) {
	letters := strings.Repeat("abcdefghijklmnopqrstuvw", 9)
	var arena record.Arena
	var copies [][]record.Value
	var size int64
	for n := range 150 {
		text := []byte(letters[:n])
		row := record.New(nil, record.TextValue(text), record.ListValue(record.BytesValue(text)), record.Int64Value(7))
		copies, size = append(copies, arena.CloneValues(row.Values)), size+row.Size()
		clear(text)
	}
	for n, values := range copies {
		require.Equal(t, letters[:n], values[0].String())
		require.Equal(t, letters[:n], string(values[1].Values()[0].Bytes()))
	}
	assert.Equal(t, size, arena.Size())
}

func TestWhatAReaderStoredStaysAsItReadsOn(t *testing.T) {
	type row struct {
		Name string
		At   *time.Time
	}
	binding, err := record.Bind[row]()
	require.NoError(t, err)
	read, err := binding.Reader(binding.Schema())
	require.NoError(t, err)
	rowAt := func(i int) row { return row{strings.Repeat(strconv.Itoa(i), i), new(time.Unix(int64(i), 0).UTC())} }
	var want, kept []row
	var reused row
	for i := range 300 {
		rec, err := binding.Record(new(rowAt(i)), nil)
		require.NoError(t, err)
		require.NoError(t, read(rec, &reused))
		want, kept = append(want, rowAt(i)), append(kept, reused)
	}
	assert.Equal(t, want, kept)
}
