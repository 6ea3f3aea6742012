package parquet_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	arrow "github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/schema"
	"github.com/stretchr/testify/require"

	"github.com/weir-ingest/weir/format"
	"github.com/weir-ingest/weir/format/parquet"
	"github.com/weir-ingest/weir/internal/formattest"
	"github.com/weir-ingest/weir/record"
)

// legacyLists returns one row with the numbers 1 and 2 in each older spelling of a list.
func legacyLists(t *testing.T) []byte {
	required, repeated := arrow.Repetitions.Required, arrow.Repetitions.Repeated
	group := func(name string, r arrow.Repetition, converted schema.ConvertedType, field schema.Node) schema.Node {
		return schema.Must(schema.NewGroupNodeConverted(name, r, schema.FieldList{field}, converted, -1))
	}
	list, none := schema.ConvertedTypes.List, schema.ConvertedTypes.None
	number := func(name string, r arrow.Repetition) schema.Node { return schema.NewInt32Node(name, r, -1) }
	fields := schema.FieldList{
		number("bare", repeated),
		group("two", required, list, number("element", repeated)),
		group("avro", required, list, group("array", repeated, none, number("n", required))),
		group("thrift", required, list, group("thrift_tuple", repeated, none, number("n", required))),
		group("hive", required, list, group("bag", repeated, none, number("array_element", required))),
		group("groups", repeated, none, number("n", required)),
		group("lists", required, list, group("array", repeated, list, number("array", repeated))),
	}
	var data bytes.Buffer
	w := file.NewParquetWriter(&data, schema.MustGroup(schema.NewGroupNode("schema", required, fields, -1)))
	rows, err := w.AppendRowGroupChecked()
	require.NoError(t, err)
	for range fields {
		column, err := rows.NextColumn()
		require.NoError(t, err)
		level := column.Descr().MaxDefinitionLevel()
		_, err = column.(*file.Int32ColumnChunkWriter).WriteBatch([]int32{1, 2}, []int16{level, level}, []int16{0, 1})
		require.NoError(t, err)
	}
	require.NoError(t, w.Close())
	return data.Bytes()
}

func TestOlderSpellingsOfLists(t *testing.T) {
	require.Equal(t, []string{
		`{"bare":[1,2],"two":[1,2],"avro":[{"n":1},{"n":2}],"thrift":[{"n":1},{"n":2}],"hive":[1,2],"groups":[{"n":1},{"n":2}],"lists":[[1],[2]]}`,
	}, decode(t, legacyLists(t)).Lines())
}

func TestOnlyChosenColumnsAreRead(t *testing.T) {
	for want, names := range map[string][]string{`{"two":[1,2],"hive":[1,2]}`: {"hive", "two"}, `{"bare":[1,2]}`: nil} {
		decoder := parquet.Decoder{Only: func(name string) bool { return slices.Contains(names, name) }}
		got, err := formattest.Decode(t.Context(), decoder, format.InputOf("a", legacyLists(t)))
		require.NoError(t, err)
		require.Equal(t, []string{want}, got.Lines())
	}
}

func allTypesFile(t testing.TB, codec parquet.Codec) []byte {
	schema, records := formattest.AllTypes()
	return encode(t, parquet.Encoder{Codec: codec}, schema, slices.Repeat(records, 4))
}

func TestAFileCutShortIsAnError(t *testing.T) {
	data := allTypesFile(t, parquet.Snappy)
	for n := range data {
		err := parquet.Decoder{}.Decode(t.Context(), format.InputOf("a", data[:n]), discard{})
		require.ErrorContains(t, err, "cut short", n)
	}
}

func TestALostPageIsAnError(t *testing.T) {
	data := allTypesFile(t, parquet.Snappy)
	clear(data[200:400])
	_, err := formattest.Decode(t.Context(), parquet.Decoder{}, format.InputOf("a", data))
	require.ErrorContains(t, err, "row 1: column")
	require.ErrorContains(t, err, "damaged")
}

// requireErrorOrValidRows allows any outcome but a panic, or a record that its schema does not hold.
func requireErrorOrValidRows(t *testing.T, data []byte) (failed bool) {
	in := format.InputOf("a", data)
	in.Limits.RecordBytes = 1 << 20
	out := &validRows{t: t}
	return parquet.Decoder{}.Decode(t.Context(), in, out) != nil
}

type validRows struct {
	format.Output
	t    *testing.T
	rows int
}

func (v *validRows) Emit(rec record.Record) error {
	require.True(v.t, new(rec.Schema.Type()).Holds(record.StructValue(rec.Values...)))
	return v.Reject(format.BadRow{})
}

func (v *validRows) Reject(format.BadRow) error {
	if v.rows++; v.rows > 10_000 {
		return errors.New("enough")
	}
	return nil
}

func TestDamageNeverPanics(t *testing.T) {
	r, failures := rand.New(rand.NewPCG(3, 4)), 0
	for _, codec := range []parquet.Codec{parquet.None, parquet.Snappy} {
		whole := allTypesFile(t, codec)
		for range 150 {
			data := bytes.Clone(whole)
			for range 1 + r.IntN(3) {
				data[r.IntN(len(data))] = byte(r.Uint32())
			}
			if requireErrorOrValidRows(t, data) {
				failures++
			}
		}
	}
	require.Greater(t, failures, 50)
}

func FuzzDecode(f *testing.F) {
	f.Add(allTypesFile(f, parquet.None))
	f.Add(allTypesFile(f, parquet.Snappy))
	f.Fuzz(func(t *testing.T, data []byte) { requireErrorOrValidRows(t, data) })
}

func TestLimitsAreNamed(t *testing.T) {
	schema := record.MustSchema(record.Col("text", record.String))
	large := encode(t, parquet.Encoder{}, schema, []record.Record{record.New(schema, record.StringValue(strings.Repeat("a", 5<<20)))})
	require.Len(t, decode(t, large).Records[0].Values[0].Bytes(), 5<<20)
	for _, c := range []struct {
		data   []byte
		limits format.Limits
		want   string
	}{
		{allTypesFile(t, ""), format.Limits{Columns: 22}, "limit of 22 columns"},
		{allTypesFile(t, ""), format.Limits{Depth: 2}, `"place" is nested more deeply than the limit of 2`},
		{large, format.Limits{RecordBytes: 2 << 20}, "limit of 2097152 bytes"},
		{large, format.Limits{RecordBytes: 1 << 20}, "limit 4194304"},
	} {
		in := format.InputOf("a", c.data)
		in.Limits = c.limits
		require.ErrorContains(t, parquet.Decoder{}.Decode(t.Context(), in, discard{}), c.want)
	}
}

func TestAPageMayNotOutgrowItsHeader(t *testing.T) {
	schema := record.MustSchema(record.Field{Name: "blob", Type: record.Type{Kind: record.Bytes}})
	records := []record.Record{record.New(schema, record.BytesValue(make([]byte, 1<<20-4)))}
	for _, codec := range []parquet.Codec{parquet.Snappy, parquet.Zstd, parquet.Gzip} {
		// The first page header gives the size, 1 MiB, which becomes 1 in as many bytes.
		data := bytes.Replace(encode(t, parquet.Encoder{Codec: codec}, schema, records), binary.AppendVarint(nil, 1<<20), []byte{0x82, 0x80, 0x80, 0}, 1)
		require.ErrorContains(t, parquet.Decoder{}.Decode(t.Context(), format.InputOf("a", data), discard{}), "larger than its header says", codec)
	}
}

func TestAHugeCountOfFieldsIsRefused(t *testing.T) {
	schema := record.MustSchema(record.Col("n", record.Int64))
	// In the footer, the root's name is followed by its count of fields.
	huge := binary.AppendVarint([]byte("schema\x15"), math.MaxInt32)
	data := bytes.Replace(encode(t, parquet.Encoder{}, schema, nil), []byte("schema\x15\x02"), huge, 1)
	length := data[len(data)-8:]
	binary.LittleEndian.PutUint32(length, binary.LittleEndian.Uint32(length)+4)
	require.ErrorContains(t, parquet.Decoder{}.Decode(t.Context(), format.InputOf("a", data), discard{}), "counts more fields")
}

func TestInputWithoutRandomAccess(t *testing.T) {
	temp := t.TempDir()
	t.Setenv("TMPDIR", temp)
	data := allTypesFile(t, "")
	in := format.InputOf("a", data)
	in.Random = nil
	got, err := formattest.Decode(t.Context(), parquet.Decoder{}, in)
	require.NoError(t, err)
	requireRecords(t, decode(t, data).Records, got.Records)

	in.Open = func() (io.Reader, error) {
		return io.MultiReader(bytes.NewReader(data), iotest.ErrReader(io.ErrUnexpectedEOF)), nil
	}
	require.ErrorIs(t, parquet.Decoder{}.Decode(t.Context(), in, discard{}), io.ErrUnexpectedEOF)
	left, err := os.ReadDir(temp)
	require.NoError(t, err)
	require.Empty(t, left)
}

var errLost = errors.New("connection lost")

// lostBefore fails to read what lies before an offset.
type lostBefore struct {
	io.ReaderAt
	offset int64
}

func (l lostBefore) ReadAt(p []byte, offset int64) (int, error) {
	if offset < l.offset {
		return 0, errLost
	}
	return l.ReaderAt.ReadAt(p, offset)
}

type refusing struct{ format.Output }

func (refusing) Emit(record.Record) error { return errLost }

func TestErrorsOfOthersKeepTheirIdentity(t *testing.T) {
	data := allTypesFile(t, "")
	for _, offset := range []int{100, len(data)} {
		in := format.Input{Random: io.NewSectionReader(lostBefore{bytes.NewReader(data), int64(offset)}, 0, int64(len(data)))}
		require.ErrorIs(t, parquet.Decoder{}.Decode(t.Context(), in, discard{}), errLost)
	}
	require.ErrorIs(t, parquet.Decoder{}.Decode(t.Context(), format.InputOf("a", data), refusing{}), errLost)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	require.ErrorIs(t, parquet.Decoder{}.Decode(ctx, format.InputOf("a", data), discard{}), context.Canceled)
}

func TestSkippedRowGroupsAreNotRead(t *testing.T) {
	schema, records := formattest.AllTypes()
	data := encode(t, parquet.Encoder{RowGroupBytes: 1}, schema, records)
	in := format.Input{Skip: 1, Random: io.NewSectionReader(lostBefore{bytes.NewReader(data), 100}, 0, int64(len(data)))}
	got, err := formattest.Decode(t.Context(), parquet.Decoder{}, in)
	require.NoError(t, err)
	requireRecords(t, records[1:], got.Records)
}
