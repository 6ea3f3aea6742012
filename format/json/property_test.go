package json_test

import (
	"bytes"
	stdjson "encoding/json"
	"fmt"
	"math/big"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/weir-ingest/weir/format"
	"github.com/weir-ingest/weir/format/json"
	"github.com/weir-ingest/weir/internal/formattest"
	"github.com/weir-ingest/weir/internal/testenv"
	"github.com/weir-ingest/weir/record"
)

// standard reads the values in text with the standard library, which is the judge here.
func standard(t require.TestingT, text []byte) (values []any) {
	dec := stdjson.NewDecoder(bytes.NewReader(text))
	for dec.UseNumber(); dec.More(); {
		var v any
		require.NoError(t, dec.Decode(&v))
		values = append(values, v)
	}
	return values
}

// requireSame checks that a value is what the standard library read.
func requireSame(t require.TestingT, want any, typ *record.Type, got record.Value) {
	switch got.Kind() {
	case record.Null:
		require.Nil(t, want)
	case record.JSON:
		require.Equal(t, want, standard(t, got.Bytes())[0])
	case record.Struct:
		members, kept := want.(map[string]any), 0
		for i, f := range typ.Fields {
			member, ok := members[f.Name]
			if !ok && f.Name == "_" {
				member, ok = members[""]
			}
			if requireSame(t, member, &f.Type, got.Values()[i]); ok {
				kept++
			}
		}
		require.Len(t, members, kept)
	case record.List:
		require.Len(t, want, len(got.Values()))
		for i, elem := range got.Values() {
			requireSame(t, want.([]any)[i], typ.Elem, elem)
		}
	case record.Int64, record.Float64, record.Decimal:
		if special, ok := want.(string); ok {
			require.Equal(t, special, got.String())
			return
		}
		spelled := string(want.(stdjson.Number))
		if f, _ := want.(stdjson.Number).Float64(); got.Kind() == record.Float64 {
			require.Equal(t, f, got.Float())
			if len(spelled) > 16 || f == 0 { // a float has several spellings of 16 or 17 digits
				return
			}
		}
		a, _ := new(big.Rat).SetString(spelled)
		b, _ := new(big.Rat).SetString(got.String())
		require.Zero(t, a.Cmp(b), "%v became %v", want, got)
	case record.Date, record.Time, record.Timestamp:
		require.IsType(t, "", want)
		if at, err := time.Parse(time.RFC3339, want.(string)); err == nil {
			require.True(t, at.Equal(got.Time()))
		}
	default:
		require.Equal(t, fmt.Sprint(want), got.String())
	}
}

func requireRows(t require.TestingT, want []any, r *formattest.Result) {
	require.Len(t, r.Records, len(want))
	for i, rec := range r.Records {
		typ := rec.Schema.Type()
		require.True(t, typ.Holds(record.StructValue(rec.Values...)), "%v does not hold %v", typ, rec)
		requireSame(t, want[i], &typ, record.StructValue(rec.Values...))
	}
}

func objects(depth int) *rapid.Generator[string] {
	quote := func(s string) string {
		quoted, _ := stdjson.Marshal(s)
		return string(quoted)
	}
	values := []*rapid.Generator[string]{
		rapid.StringMatching(`-?(0|[1-9][0-9]{0,21})(\.[0-9]{1,20})?([eE][+-]?[0-9]{1,2})?`),
		rapid.Map(rapid.Float64(), func(f float64) string { return fmt.Sprint(f) }),
		rapid.Map(rapid.Int64(), func(n int64) string { return fmt.Sprint(n) }),
		rapid.StringMatching(`null|true|false|"(15|20)26-01-3[01](T08:00:00(\.[0-9]{1,10})?(Z|\+05:30)?)?"`),
		rapid.Map(rapid.String(), quote),
	}
	if depth > 0 {
		values = append(values, objects(depth-1))
	}
	values = append(values, rapid.Map(rapid.SliceOfN(rapid.OneOf(values...), 0, 4), func(elems []string) string {
		return "[" + strings.Join(elems, ",") + "]"
	}))
	return rapid.Custom(func(t *rapid.T) string {
		var members []string
		for _, key := range rapid.SliceOfDistinct(rapid.SampledFrom([]string{"a", "ab", "A", `"`, "<é"}), rapid.ID).Draw(t, "keys") {
			members = append(members, quote(key)+":"+rapid.OneOf(values...).Draw(t, "value"))
		}
		return "{" + strings.Join(members, ",") + "}"
	})
}

// Padding moves the rows across the end of the decoder's 64 KiB window.
func padding(t *rapid.T) string {
	return strings.Repeat(" ", 64<<10-rapid.IntRange(0, 400).Draw(t, "cut"))
}

func TestEveryLayoutKeepsEveryValue(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rows := rapid.SliceOfN(objects(2), 1, 6).Draw(t, "rows")
		var pretty bytes.Buffer
		for _, row := range rows {
			require.NoError(t, stdjson.Indent(&pretty, []byte(row), "", "\t"))
		}
		lines, array := strings.Join(rows, "\n"), "["+strings.Join(rows, ",")+"]"
		var first []string
		for _, c := range [][2]string{{"", lines}, {"", pretty.String()}, {"", array}, {"p", `{"o":` + array + `,"p":` + array + "}"}} {
			r, err := formattest.Decode(t.Context(), json.Decoder{Path: c[0]}, input(padding(t)+c[1]))
			require.NoError(t, err)
			requireRows(t, standard(t, []byte(lines)), r)
			if first == nil {
				first = r.Lines()
			}
			require.Equal(t, first, r.Lines())
		}
	})
}

func TestLinesCutShortAreTheOnlyRejects(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rows := rapid.SliceOfN(objects(1), 3, 8).Draw(t, "rows")
		i := rapid.IntRange(0, len(rows)-1).Draw(t, "line")
		want := standard(t, []byte(strings.Join(rows[:i], "")+strings.Join(rows[i+1:], "")))
		rows[i] = rows[i][:rapid.IntRange(1, len(rows[i])-1).Draw(t, "length")]
		r, err := formattest.Decode(t.Context(), json.Decoder{}, input(padding(t)+strings.Join(rows, "\n")))
		require.NoError(t, err)
		requireRows(t, want, r)
		require.Len(t, r.Rejects, 1)
		require.Equal(t, rows[i], string(r.Rejects[0].Raw))
		require.EqualValues(t, i+1, r.Rejects[0].Origin.Position)
	})
}

func TestPublicData(t *testing.T) {
	root := testenv.Shared(t, "data")
	files, err := filepath.Glob(filepath.Join(root, "*", "*.json"))
	require.NoError(t, err)
	require.NotEmpty(t, files)
	for _, name := range files {
		t.Run(filepath.Base(name), func(t *testing.T) {
			file, err := os.ReadFile(name)
			require.NoError(t, err)
			want := standard(t, file)
			if array, ok := want[0].([]any); ok {
				want = array
			}
			requireRows(t, want, decode(t, json.Decoder{}, format.InputOf(name, file)))
			if filepath.Base(name) == "earthquakes.json" {
				r := decode(t, json.Decoder{Path: "features"}, format.InputOf(name, file))
				require.Len(t, r.Records, 1707)
				requireRows(t, want[0].(map[string]any)["features"].([]any), r)
			}
		})
	}
}

// FuzzMessage reads a message into the schema of an earlier one, which is the way
// to the one-pass binder.
func FuzzMessage(f *testing.F) {
	const row = `{"a":-1,"b":[1.5,null],"c":{"d":"x\n\u00e9 0123456789","e":true},"f":[1,{}],"t":"2026-01-01T00:00:00Z"}`
	f.Add([]byte(row), []byte(row))
	f.Add([]byte(`{"a":1}`), []byte(`{ "a" : 1e-2 , "":"\ud83d\ude00" }`))
	f.Fuzz(func(t *testing.T, earlier, message []byte) {
		dec, in := json.Decoder{Layout: json.Single}, format.InputOf("in", append([]byte(" "), message...))
		in.Schema = decode(t, dec, format.InputOf("in", earlier)).Schema
		r := decode(t, dec, in)
		require.Equal(t, 1, len(r.Records)+len(r.Rejects))
		if len(r.Records) == 1 {
			require.True(t, stdjson.Valid(message))
			requireRows(t, standard(t, message), r)
		} else if stdjson.Valid(message) {
			require.Regexp(t, "must be a JSON object|twice|UTF-8|surrogate|limit", r.Rejects[0].Reason.Error())
		}
	})
}

// FuzzFile checks that a row is the same row, whether it is read or skipped.
func FuzzFile(f *testing.F) {
	for _, seed := range []string{"{\"a\":1}\n{\"a\":\n{\"a\":2} x\n5", "[{\"a\":[]},\n1]", "{\n\"p\":[{}]\n}{\"p\":null}", "\x1e{}\n\x1e1"} {
		f.Add(seed, uint8(1))
	}
	f.Fuzz(func(t *testing.T, file string, skip uint8) {
		for _, dec := range []json.Decoder{{}, {Layout: json.Lines}, {Path: "p"}} {
			var all, rest transcript
			in := input(file)
			errAll := dec.Decode(t.Context(), in, &all)
			in.Skip = int64(min(int(skip), len(all.rows)))
			require.Equal(t, errAll == nil, dec.Decode(t.Context(), in, &rest) == nil)
			require.Len(t, rest.rows, len(all.rows)-int(in.Skip))
			if errAll == nil && len(all.rejects.Rejects) == 0 && file != "" && strings.Contains("{[", file[:1]) && !strings.Contains(file, "\uFEFF") {
				require.NotEmpty(t, standard(t, []byte(file)))
			}
		}
	})
}
