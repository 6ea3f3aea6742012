package json_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-ingest/weir/format"
	"github.com/weir-ingest/weir/format/json"
	"github.com/weir-ingest/weir/internal/formattest"
	"github.com/weir-ingest/weir/record"
)

func input(s string) format.Input { return format.InputOf("in", []byte(s)) }

func decode(t testing.TB, dec json.Decoder, in format.Input) *formattest.Result {
	t.Helper()
	r, err := formattest.Decode(t.Context(), dec, in)
	require.NoError(t, err)
	return r
}

// transcript notes each row in order, as "line:record" or "line!raw".
type transcript struct {
	rows    []string
	rejects formattest.Result
}

func (o *transcript) Widen(*record.Schema) error { return nil }

func (o *transcript) Emit(rec record.Record) error {
	o.rows = append(o.rows, fmt.Sprintf("%d:%v", rec.Origin.Position, rec))
	return nil
}

func (o *transcript) Reject(row format.BadRow) error {
	o.rows = append(o.rows, fmt.Sprintf("%d!%s", row.Origin.Position, row.Raw))
	return o.rejects.Reject(row)
}

func TestLayouts(t *testing.T) {
	const one, two = `{"a":1}`, `{"a":2}`
	lines, single, items := json.Decoder{Layout: json.Lines}, json.Decoder{Layout: json.Single}, json.Decoder{Path: "items"}
	for name, c := range map[string]struct {
		dec  json.Decoder
		in   string
		want []string
	}{
		"empty":                   {in: " \n"},
		"empty array":             {in: "[ ]"},
		"lines":                   {in: one + "\r\n\n " + two + " ", want: []string{"1:" + one, "3:" + two}},
		"concatenated":            {in: one + two + " " + one, want: []string{"1:" + one, "1:" + two, "1:" + one}},
		"pretty":                  {in: "{\n \"a\" : 1\n}\n{\n \"a\": 2\n}\n", want: []string{"1:" + one, "4:" + two}},
		"array":                   {in: "[\n" + one + ",\n7, " + two + "\n]\n", want: []string{"2:" + one, "3!7", "3:" + two}},
		"arrays":                  {in: "[" + one + "]\n[" + two + "]", want: []string{"1:" + one, "2:" + two}},
		"sequence":                {in: "\x1e" + one + "\n\x1e{\n\x1e" + two + "\n", want: []string{"1:" + one, "2!{", "3:" + two}},
		"byte-order marks":        {in: "\xef\xbb\xbf" + one + "\n\xef\xbb\xbf" + two, want: []string{"1:" + one, "2:" + two}},
		"UTF-16":                  {in: "\xfe\xff\x00{\x00\"\x00\xe9\x00\"\x00:\x001\x00}", want: []string{`1:{"é":1}`}},
		"named encoding":          {dec: json.Decoder{Encoding: "windows-1252"}, in: "{\"\x80\":1}\n{\xe9", want: []string{`1:{"€":1}`, "2!{é"}},
		"unnamed encoding":        {in: "{\"a\":\"\xe9\"}\n" + two, want: []string{"1!{\"a\":\"\xe9\"}", "2:" + two}},
		"first line cut short":    {in: "{\"a\":\r\n" + one + "\n" + two, want: []string{`1!{"a":`, "2:" + one, "3:" + two}},
		"first line cut in list":  {in: "{\"a\":[\n" + one, want: []string{`1!{"a":[`, "2:" + one}},
		"first line lacks start":  {in: "\":1}\n" + two, want: []string{`1!":1}`, "2:" + two}},
		"first line is a title":   {in: "Export\nof today\n" + two, want: []string{"1!Export", "2!of today", "3:" + two}},
		"first line is a log":     {in: "[INFO] up\n" + two, want: []string{"1![INFO] up", "2:" + two}},
		"only line is malformed":  {in: `{"a":01}`, want: []string{`1!{"a":01}`}},
		"last line cut short":     {in: one + "\n{\"a\":2", want: []string{"1:" + one, `2!{"a":2`}},
		"text after a row":        {in: one + "\n" + two + " x\n" + one, want: []string{"1:" + one, "2!" + two + " x", "3:" + one}},
		"break within a string":   {in: one + "\n{\"a\":\"x\n\"}\n" + two, want: []string{"1:" + one, `2!{"a":"x`, `3!"}`, "4:" + two}},
		"rows that are no object": {in: "null\n\"x\"\n[" + one + "]\n" + two, want: []string{"1!null", `2!"x"`, "3![" + one + "]", "4:" + two}},
		"lines only":              {dec: lines, in: "[\n{\"a\":\n1}\n", want: []string{"1![", `2!{"a":`, "3!1}"}},
		"path":                    {dec: items, in: `{"x":[{"items":1},"]"],"items":[` + one + "],\n\"y\":-1e3}\n{\"items\":" + two + "}", want: []string{"1:" + one, "3:" + two}},
		"path with a bad row":     {dec: items, in: `{"items":[{"a":1,"a":1},[]]}`, want: []string{`1!{"a":1,"a":1}`, "1![]"}},
		"path to null":            {dec: items, in: `{"items":null}`},
		"path with dots":          {dec: json.Decoder{Path: "d.o.data.rows"}, in: `{"d":{"o.data":{"r\u006fws":[` + one + `]}}}`, want: []string{"1:" + one}},
		"single":                  {dec: single, in: " {\n\"a\":1}\n", want: []string{"1:" + one}},
		"single but two":          {dec: single, in: one + "\n" + two + "\n", want: []string{"1!" + one + "\n" + two + "\n"}},
		"single but empty":        {dec: single, want: []string{"1!"}},
		"single but an array":     {dec: single, in: "[" + one + "]", want: []string{"1![" + one + "]"}},
		"single but binary":       {dec: single, in: "\xff\xfe\x00\xd8 ", want: []string{"1!\xff\xfe\x00\xd8 "}},
		"single with a path":      {dec: json.Decoder{Layout: json.Single, Path: "p"}, in: `{"p":[3,` + two + `]}`, want: []string{"1!3", "1:" + two}},
		"single broken at path":   {dec: json.Decoder{Layout: json.Single, Path: "p"}, in: `{"p":[` + two, want: []string{`1!{"p":[` + two}},
		"single without its path": {dec: json.Decoder{Layout: json.Single, Path: "p"}, in: one, want: []string{"1!" + one}},
	} {
		t.Run(name, func(t *testing.T) {
			var all transcript
			require.NoError(t, c.dec.Decode(t.Context(), input(c.in), &all))
			require.Equal(t, c.want, all.rows)

			for skip := range len(c.want) + 1 {
				in, rest := input(c.in), transcript{rows: []string{}}
				in.Skip = int64(skip)
				require.NoError(t, c.dec.Decode(t.Context(), in, &rest))
				assert.Equal(t, append([]string{}, c.want[skip:]...), rest.rows, "skip %d", skip)
			}
			for _, row := range all.rejects.Rejects {
				replayed := decode(t, c.dec, format.InputOf("in", slices.Concat(row.Prefix, row.Raw)))
				assert.Empty(t, replayed.Records)
				require.Len(t, replayed.Rejects, 1)
				assert.Equal(t, string(row.Raw), string(replayed.Rejects[0].Raw))
			}
		})
	}
}

func TestBrokenInputIsAnError(t *testing.T) {
	for _, c := range []struct{ path, in, want string }{
		{"", "[\n{\"a\":1},\n{\"a\":", "line 3: not valid JSON: unexpected end"},
		{"", "[\n{\"a\":1}\n", "line 3: not valid JSON: expected ',' or ']', but the text is cut short"},
		{"", "[\n{\"a\":1}\n{\"a\":2}\n]", "line 3: not valid JSON: expected ',' or ']'"},
		{"", "[{\"a\":1},\n]", "line 2: not valid JSON: remove the comma"},
		{"", `[{"a":1, }]`, "remove the comma"},
		{"", "// mine\n[]", "JSON has no comments"},
		{"", "[{\n\"a\":\ntru}]", "line 3: not valid JSON: invalid character"},
		{"", `[{"a":NaN}]`, "JSON has no NaN"},
		{"", `[{"a":1}] x`, "expected nothing after the array"},
		{"", "{\n \"a\": [\n  {\"b\":1}\n ],\n}\n", "line 5: not valid JSON"},
		{"", "{\n \"a\": 1\n}\n{\n \"a\": 2\n \"b\": 3\n}\n", "line 6: not valid JSON"},
		{"", "{\"items\":[\n{\"a\":1},\n{\"a\":2},\n{\"a\":3}\n", "unexpected end"},
		{"", "<html>\n<p>Sign in</p>\n</html>", `near "<html>"; if each line is a row, set source.json.layout=lines`},
		{"", "[\x00{\x00}\x00]\x00", "source.encoding"},
		{"items", "<html>", `found "<html>"`},
		{"items", `[{"a":1}]`, "is an array"},
		{"data.items", `{"n":1,"data":{"Items":[]}}`, `has the keys ["n" "data.Items"]; check source.records.path`},
		{"items", `{"items":"none"}`, "no array or object"},
		{"items", `{"items":[],"next":{"a" 1}}`, "expected ':'"},
		{"items", `{"items":[{"a":1}]`, "cut short"},
	} {
		_, err := formattest.Decode(t.Context(), json.Decoder{Path: c.path}, input(c.in))
		assert.ErrorContains(t, err, c.want, c.in)
	}
	for want, dec := range map[string]json.Decoder{
		"source.json.layout": {Layout: "array"}, "drop one": {Layout: json.Lines, Path: "a"}, "source.encoding": {Encoding: "klingon"},
	} {
		assert.ErrorContains(t, dec.Decode(t.Context(), input("{}"), printer{}), want)
	}
}

func TestFailedReadIsAnErrorAndNoReject(t *testing.T) {
	const file = "{\"a\":[{\"b\":12}]}\n{\"a\":[{\"b\":345}]}\n"
	for _, dec := range []json.Decoder{{}, {Path: "a"}, {Layout: json.Single}} {
		for n := range len(file) + 1 {
			r, err := formattest.Decode(t.Context(), dec, format.Input{Open: func() (io.Reader, error) {
				return io.MultiReader(iotest.OneByteReader(strings.NewReader(file[:n])), iotest.ErrReader(io.ErrUnexpectedEOF)), nil
			}})
			require.ErrorIs(t, err, io.ErrUnexpectedEOF, "%+v at %d", dec, n)
			require.Empty(t, r.Rejects)
		}
	}
}

type failing struct{ err error }

func (f failing) Emit(record.Record) error   { return f.err }
func (f failing) Reject(format.BadRow) error { return f.err }
func (f failing) Widen(*record.Schema) error { return nil }

func TestOutputErrorsAndCancellationEndTheCall(t *testing.T) {
	full := errors.New("full")
	for _, in := range []string{"{}", "{", "[{}]", "[1]", "\x1e{}"} {
		assert.ErrorIs(t, json.Decoder{}.Decode(t.Context(), input(in), failing{full}), full)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	assert.ErrorIs(t, json.Decoder{}.Decode(ctx, input("{}"), failing{full}), context.Canceled)
}

func TestLongLine(t *testing.T) {
	long := strings.Repeat("é", 3<<19)
	r := decode(t, json.Decoder{}, input(`{"a":"x"}`+"\n"+`{"a":"`+long+`"}`+"\n"+`{"a":"y"}`))
	require.Len(t, r.Records, 3)
	assert.True(t, long == r.Records[1].Get("a").String())
}

// With rows limited to 100 bytes, these inputs can be read only as streams.
func TestEveryLayoutIsStreamed(t *testing.T) {
	const n = 20_000
	rows := slices.Repeat([]string{`{"a":"0123456789"}`}, n)
	array := "[" + strings.Join(rows, ",") + "]"
	for _, c := range []struct{ path, in string }{
		{"", strings.Join(rows, "")}, {"", array}, {"rows", `{"other":` + array + `,"rows":` + array + "}"},
	} {
		in := input(c.in)
		in.Limits.RecordBytes = 100
		var out counter
		require.NoError(t, json.Decoder{Path: c.path}.Decode(t.Context(), in, &out))
		assert.Equal(t, n, out.rows)
	}
}

func TestSizeAndDepthLimits(t *testing.T) {
	for _, size := range []int{101, 1 << 20} {
		row := `{"a":"` + strings.Repeat("x", size-len(`{"a":""}`)) + `"}`
		for _, file := range []string{row, `{"a":""}` + "\n" + row, "[" + row + "]", "{}\n" + row[1:] + "xx"} {
			for _, dec := range []json.Decoder{{}, {Layout: json.Single}} {
				in := input(file)
				in.Limits.RecordBytes = 100
				_, err := formattest.Decode(t.Context(), dec, in)
				assert.ErrorContains(t, err, "limit of 100 bytes")
			}
		}
	}
	nest := func(depth int) string {
		return `{"a":` + strings.Repeat("[", depth-1) + strings.Repeat("]", depth-1) + "}\n"
	}
	r := decode(t, json.Decoder{}, input(nest(101)+nest(100)+nest(1_000_000)))
	assert.Len(t, r.Records, 1)
	require.Len(t, r.Rejects, 2)
	assert.ErrorContains(t, r.Rejects[1].Reason, "limit of 100;")
	_, err := formattest.Decode(t.Context(), json.Decoder{Path: "b"}, input(nest(1_000_000)))
	assert.ErrorContains(t, err, "limit of 100;")
}
