package csv_test

import (
	stdcsv "encoding/csv"
	"fmt"
	"math/big"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-ingest/weir/format/csv"
	"github.com/weir-ingest/weir/internal/formattest"
	"github.com/weir-ingest/weir/record"
)

func pick[T any](rng *rand.Rand, choices ...T) T { return choices[rng.IntN(len(choices))] }

func seeds(t *testing.T, n uint64, check func(t *testing.T, rng *rand.Rand)) {
	for seed := range n {
		if !t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { check(t, rand.New(rand.NewPCG(seed, 0))) }) {
			return
		}
	}
}

// The files are long enough for rows to straddle the reader's buffers.
func TestAnyTextSurvivesWritingAndReading(t *testing.T) {
	schema := record.MustSchema(record.Col("a", record.String), record.Col("b", record.String), record.Col("c", record.String))
	seeds(t, 40, func(t *testing.T, rng *rand.Rand) {
		records := make([]record.Record, rng.IntN(1500))
		for i := range records {
			records[i] = record.New(schema, make([]record.Value, 3)...)
			for j := range 3 {
				var text string
				for range rng.IntN(5) {
					text += pick(rng, `"`, ",", ";", "\t", "|", "\r", "\n", " ", "é", "1", "word", "\uFEFF", "\x1a", `\`)
				}
				if rng.IntN(8) > 0 {
					records[i].Values[j] = record.StringValue(text)
				}
			}
		}
		delimiter := pick(rng, ",", ";", "\t", "|")
		file, err := formattest.Encode(csv.Encoder{Delimiter: delimiter}, schema, records)
		require.NoError(t, err)
		r := decode(t, csv.Decoder{KeepEmptyRows: true}, declared(string(file), schema.Fields()...))
		require.Equal(t, (&formattest.Result{Records: records}).Lines(), r.Lines())

		other := stdcsv.NewReader(strings.NewReader(string(file)))
		other.Comma = rune(delimiter[0])
		rows, err := other.ReadAll()
		require.NoError(t, err)
		require.Len(t, rows, len(records)+1)
		for i, rec := range records {
			for j, v := range rec.Values {
				if want := strings.ReplaceAll(v.String(), "\r\n", "\n"); want != rows[i+1][j] {
					t.Fatalf("encoding/csv read %q for %q", rows[i+1][j], want)
				}
			}
		}
	})
}

func TestAnyLocaleGivesTheSameValuesOrNamesAKey(t *testing.T) {
	read := 0
	seeds(t, 500, func(t *testing.T, rng *rand.Rand) {
		delimiter, end := pick(rng, ";", "\t", "|"), pick(rng, "\n", "\r\n", "\r")
		marks := pick(rng, [2]string{"", "."}, [2]string{",", "."}, [2]string{"", ","}, [2]string{".", ","}, [2]string{"\u00a0", ","})
		layout := pick(rng, time.DateOnly, "02/01/2006", "1/2/2006", "2.1.2006", "2006/01/02", "2 Jan 2006", "January 2, 2006")
		file := pick(rng, "", "\uFEFF") + pick(rng, "", "Sales"+end, "Sales, by day"+end+end) + "day" + delimiter + "amount" + end
		var want []string
		for range 1 + rng.IntN(6) {
			day := time.Date(1990, 1, rng.IntN(20_000), 0, 0, 0, 0, time.UTC)
			whole, fraction := strconv.Itoa(rng.IntN(pick(rng, 10, 1000, 100_000_000))), strconv.Itoa(1+rng.IntN(999))
			amount, _ := new(big.Rat).SetString(whole + "." + fraction)
			want = append(want, day.Format(time.DateOnly)+" "+amount.String())
			for i := len(whole) - 3; i > 0; i -= 3 {
				whole = whole[:i] + marks[0] + whole[i:]
			}
			file += day.Format(layout) + delimiter + whole + marks[1] + fraction + end
		}
		r, err := formattest.Decode(t.Context(), csv.Decoder{}, input(file))
		if err != nil {
			require.Regexp(t, `set source\.csv\.(decimal|date\.order)`, err.Error(), file)
			return
		}
		var got []string
		for _, rec := range r.Records {
			amount, _ := new(big.Rat).SetString(rec.Get("amount").String())
			got = append(got, fmt.Sprint(rec.Get("day"), " ", amount))
		}
		require.Equal(t, want, got, file)
		read++
	})
	assert.Greater(t, read, 350)
}

// checkInvariants holds for any input: values have their columns' types, Skip takes
// rows off the front and changes no others, and a reject is one row when it is replayed.
func checkInvariants(t *testing.T, file string, skip int) {
	in := input(file)
	all, err := formattest.Decode(t.Context(), csv.Decoder{}, in)
	if err != nil {
		require.Regexp(t, `line \d|source\.`, err.Error(), "%q", file)
		return
	}
	var lines []int64
	for _, rec := range all.Records {
		typ := rec.Schema.Type()
		require.True(t, typ.Holds(record.StructValue(rec.Values...)), "%q: %v", file, rec)
		lines = append(lines, rec.Origin.Position)
	}
	in.Schema = all.Schema
	for _, row := range all.Rejects {
		lines = append(lines, row.Origin.Position)
		again := replay(row)
		again.Schema = all.Schema
		r := decode(t, csv.Decoder{}, again)
		require.Len(t, r.Rejects, 1, "%q", file)
		require.Equal(t, row.Raw, r.Rejects[0].Raw, "%q", file)
	}
	if slices.Sort(lines); len(lines) == 0 {
		return
	}
	var whole, rest formattest.Result
	if (csv.Decoder{}).Decode(t.Context(), in, &whole) != nil || len(whole.Records)+len(whole.Rejects) != len(lines) {
		t.Fatalf("%q is read differently with its own schema", file)
	}
	in.Skip = int64(skip % len(lines))
	require.NoError(t, csv.Decoder{}.Decode(t.Context(), in, &rest), "%q", file)
	whole.Records = slices.DeleteFunc(whole.Records, func(rec record.Record) bool { return rec.Origin.Position < lines[in.Skip] })
	require.Equal(t, whole.Lines(), rest.Lines(), "%q", file)
}

func TestInvariantsOfRandomFiles(t *testing.T) {
	seeds(t, 2000, func(t *testing.T, rng *rand.Rand) {
		delimiter := pick(rng, ",", ";", "\t")
		file := "a" + delimiter + "b\n"
		for range rng.IntN(5) {
			for j := range pick(rng, 2, 2, 2, 2, 1, 3) {
				file += delimiter[:min(j, 1)] + pick(rng, "", `""`, " ", "x", "1", "2", "007", "1.234", `"1,234"`, `"0,5"`, "0.5", "(3)", "1e400", "NaN",
					"12345678901234567890", "true", "2024-01-31", "13/02/2024", "01/02/2024", "2024-01-31T08:00:00Z", "9:05:00", "Total", `"`, "\xff")
			}
			file += pick(rng, "\n", "\r\n", "\r")
		}
		checkInvariants(t, file, rng.IntN(5))
	})
}

func FuzzDecode(f *testing.F) {
	f.Add("a,b\n1,\"x\"\"\r\ny\"\r2\n", uint8(1))
	f.Add("\uFEFFsep=;\nTitle;\n\nn; d;\n1.234,5; 13/02/2024;\n(3); 1 Jan 2024 2:05 PM;\nTotal; ;\n", uint8(2))
	f.Add("#weir-csv column=a&column=b&delimiter=%3B&style=%2C&style=d&version=1\n1.234;01/02/2024", uint8(0))
	f.Fuzz(func(t *testing.T, file string, skip uint8) { checkInvariants(t, file, int(skip)) })
}

// FuzzCell checks that a cell is kept as it is or, if it is a number in the
// standard spelling, as that number.
func FuzzCell(f *testing.F) {
	for _, text := range []string{"0042", "-1.5e3", "0.1", "123456789012345678", "0.30000000000000004", "1,234.5", "31-Jan-2024 9:05", "\"\n"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		cell := `"` + strings.ReplaceAll(text, `"`, `""`) + `"`
		r, err := formattest.Decode(t.Context(), csv.Decoder{Delimiter: ",", Header: "true"}, input("v\n"+cell+"\n"+cell))
		if err != nil {
			require.ErrorContains(t, err, "source.csv.text.columns")
			return
		}
		for _, rec := range r.Records {
			v := rec.Values[0]
			if v.Kind() == record.String {
				require.Equal(t, text, v.String())
			} else if want, err := strconv.ParseFloat(text, 64); err == nil {
				got, _ := strconv.ParseFloat(v.String(), 64)
				require.True(t, want == got || want != want, "%q became %v", text, v)
			}
		}
	})
}
