package text_test

import (
	"context"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/weir-ingest/weir/format"
	"github.com/weir-ingest/weir/format/text"
	"github.com/weir-ingest/weir/internal/formattest"
	"github.com/weir-ingest/weir/record"
)

func input(s string) format.Input { return format.InputOf("in", []byte(s)) }

func firstColumn(r *formattest.Result) []string {
	values := []string{}
	for _, rec := range r.Records {
		values = append(values, string(rec.Values[0].Bytes()))
	}
	return values
}

func TestLines(t *testing.T) {
	long := strings.Repeat("x", 3<<20)
	for name, c := range map[string]struct {
		encoding, in string
		want         []string
	}{
		"empty":              {in: "", want: []string{}},
		"no last break":      {in: "a\nb", want: []string{"a", "b"}},
		"blank and padded":   {in: "\n a \n\n", want: []string{"", " a ", ""}},
		"CRLF":               {in: "a\r\nb\rc\r\n", want: []string{"a", "b\rc"}},
		"byte-order mark":    {in: "\xef\xbb\xbfa\n", want: []string{"a"}},
		"UTF-16":             {in: "\xff\xfe\xe9\x00\n\x00b\x00", want: []string{"é", "b"}},
		"a named encoding":   {encoding: "windows-1252", in: "\x80\n", want: []string{"€"}},
		"a line of 3 MiB":    {in: "a\n" + long + "\nb\n", want: []string{"a", long, "b"}},
		"a long last line":   {in: long, want: []string{long}},
		"a NUL is only text": {in: "a\x00\n", want: []string{"a\x00"}},
	} {
		t.Run(name, func(t *testing.T) {
			r, err := formattest.Decode(t.Context(), text.Decoder{Encoding: c.encoding}, input(c.in))
			require.NoError(t, err)
			assert.Equal(t, c.want, firstColumn(r))
			assert.Empty(t, r.Rejects)
		})
	}
}

func TestInvalidLinesAreRejectsAndCountAsRows(t *testing.T) {
	in := input("\xff1\na\ncaf\xe9\nb\n")
	in.Skip = 2
	r, err := formattest.Decode(t.Context(), text.Decoder{Column: "entry"}, in)
	require.NoError(t, err)
	assert.Equal(t, []string{`{"entry":"b"}`}, r.Lines())
	assert.Equal(t, record.Origin{Source: "in", Position: 4}, r.Records[0].Origin)
	require.Len(t, r.Rejects, 1)
	assert.Equal(t, "caf\xe9", string(r.Rejects[0].Raw))
	assert.EqualValues(t, 3, r.Rejects[0].Origin.Position)
	assert.ErrorContains(t, r.Rejects[0].Reason, "source.encoding")
}

func TestFailedReadGivesNoHalfRow(t *testing.T) {
	in := format.Input{Open: func() (io.Reader, error) {
		return io.MultiReader(strings.NewReader("whole\nhal"), iotest.ErrReader(io.ErrUnexpectedEOF)), nil
	}}
	r, err := formattest.Decode(t.Context(), text.Decoder{}, in)
	require.ErrorIs(t, err, io.ErrUnexpectedEOF)
	assert.ErrorContains(t, err, "line 2")
	assert.Equal(t, []string{"whole"}, firstColumn(r))

	r, err = formattest.Decode(t.Context(), text.WholeFile{}, in)
	require.ErrorIs(t, err, io.ErrUnexpectedEOF)
	assert.Empty(t, r.Records)
}

func TestLimitAndCancellation(t *testing.T) {
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	for _, dec := range []format.Decoder{text.Decoder{}, text.WholeFile{}} {
		for size, fits := range map[int]bool{5000: true, 5001: false, 50_000: false} {
			in := input(strings.Repeat("x", size))
			in.Limits.RecordBytes, in.Random = 5000, nil
			if _, err := formattest.Decode(t.Context(), dec, in); fits {
				assert.NoError(t, err)
			} else {
				assert.ErrorContains(t, err, "limit of 5000 bytes")
			}
		}
		_, err := formattest.Decode(cancelled, dec, input("a"))
		assert.ErrorIs(t, err, context.Canceled)
	}
}

func TestWholeFile(t *testing.T) {
	for _, content := range []string{"", "\xff\xfe\x00\r\n"} {
		in := input(content)
		r, err := formattest.Decode(t.Context(), text.WholeFile{NameColumn: "file"}, in)
		require.NoError(t, err)
		assert.Equal(t, "content bytes, file string", r.Schema.String())
		assert.Equal(t, []string{content}, firstColumn(r))
		assert.Equal(t, "in", r.Records[0].Get("file").String())

		in.Schema = r.Schema
		r, err = formattest.Decode(t.Context(), text.WholeFile{NameColumn: "file"}, in)
		require.NoError(t, err)
		assert.Same(t, in.Schema, r.Records[0].Schema)

		in.Skip = 1
		r, err = formattest.Decode(t.Context(), text.WholeFile{}, in)
		require.NoError(t, err)
		assert.Empty(t, r.Records)
	}
}

func TestEncoderRefusesOtherSchemas(t *testing.T) {
	schema := record.MustSchema(record.Col("n", record.Int64), record.Col("b", record.Bytes))
	for column, want := range map[string]string{"": "writer.text.column", "n": `"n" is int64`, "x": `no column "x"`} {
		_, err := text.Encoder{Column: column}.NewWriter(io.Discard, schema)
		assert.ErrorContains(t, err, want)
	}
	file, err := formattest.Encode(text.Encoder{Column: "b"}, schema, []record.Record{record.New(schema, record.Value{}, record.BytesValue([]byte{0xff}))})
	require.NoError(t, err)
	assert.Equal(t, "\xff\n", string(file))
}

func TestWhatIsWrittenReadsBack(t *testing.T) {
	schema := record.MustSchema(record.Col("line", record.String))
	rapid.Check(t, func(t *rapid.T) {
		var file strings.Builder
		w, err := text.Encoder{}.NewWriter(&file, schema)
		require.NoError(t, err)
		want := []string{}
		for _, line := range rapid.SliceOf(rapid.Ptr(rapid.StringOf(rapid.RuneFrom([]rune("aé \r\n\uFEFF"))), true)).Draw(t, "lines") {
			var v record.Value
			if line != nil {
				v = record.StringValue(*line)
			}
			err := w.Write(record.New(schema, v))
			if line == nil || strings.Contains(*line, "\n") || strings.HasSuffix(*line, "\r") {
				require.ErrorAs(t, err, new(*record.FieldError))
				continue
			}
			require.NoError(t, err)
			want = append(want, *line)
		}
		require.NoError(t, w.Close())
		r, err := formattest.Decode(t.Context(), text.Decoder{}, input(file.String()))
		require.NoError(t, err)
		require.Equal(t, want, firstColumn(r))
	})
}

func FuzzDecoder(f *testing.F) {
	f.Add("a\r\n\xff\n\nb")
	f.Fuzz(func(t *testing.T, s string) {
		r, err := formattest.Decode(t.Context(), text.Decoder{}, input("first\n"+s+"\n"))
		require.NoError(t, err)
		require.Equal(t, strings.Count(s, "\n")+2, len(r.Records)+len(r.Rejects))
	})
}
