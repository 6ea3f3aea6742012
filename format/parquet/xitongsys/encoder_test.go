package xitongsys_test

import (
	"errors"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weir-ingest/weir/format"
	"github.com/weir-ingest/weir/format/parquet/xitongsys"
	"github.com/weir-ingest/weir/internal/formattest"
	"github.com/weir-ingest/weir/internal/testenv"
	"github.com/weir-ingest/weir/record"
)

type place struct {
	City *string `parquet:"name=city, type=BYTE_ARRAY, convertedtype=UTF8"`
}

type order struct {
	ID     int64            `parquet:"name=id, type=INT64"`
	Note   *string          `parquet:"name=note, type=BYTE_ARRAY, convertedtype=UTF8, encoding=PLAIN_DICTIONARY"`
	Qty    *int32           `parquet:"name=qty, type=INT32, encoding=DELTA_BINARY_PACKED"`
	Weight float64          `parquet:"name=weight, type=DOUBLE"`
	Cents  int64            `parquet:"name=price, type=INT64, convertedtype=DECIMAL, precision=12, scale=2"`
	Day    int32            `parquet:"name=day, type=INT32, convertedtype=DATE"`
	Mask   int32            `parquet:"name=mask, type=INT32, convertedtype=UINT_32"`
	Paid   bool             `parquet:"name=paid, type=BOOLEAN"`
	Never  *string          `parquet:"name=never, type=BYTE_ARRAY, convertedtype=UTF8, encoding=PLAIN_DICTIONARY"`
	Quiet  int32            `parquet:"name=quiet, type=INT32, encoding=PLAIN_DICTIONARY, omitstats=true"`
	Sizes  []int32          `parquet:"name=sizes, type=LIST, valuetype=INT32"`
	Old    []int32          `parquet:"name=old, type=INT32, repetitiontype=REPEATED"`
	Tags   map[string]int32 `parquet:"name=tags, type=MAP, keytype=BYTE_ARRAY, keyconvertedtype=UTF8, valuetype=INT32"`
	Place  *place           `parquet:"name=place"`
	Region string
}

func records[T any](t *testing.T, rows ...T) (*record.Schema, []record.Record) {
	binding, err := record.Bind[T]()
	require.NoError(t, err)
	var all []record.Record
	for i := range rows {
		rec, err := binding.Record(&rows[i], nil)
		require.NoError(t, err)
		all = append(all, rec)
	}
	return binding.Schema(), all
}

func TestOtherReadersSeeValuesAndStatistics(t *testing.T) {
	three := []order{
		{ID: 1, Weight: math.NaN(), Cents: -129, Day: -1, Mask: -1},
		{
			ID: 2, Note: new(""), Qty: new(int32(math.MinInt32)), Weight: 2.5, Cents: 731, Mask: 1, Paid: true,
			Sizes: []int32{1, 2}, Old: []int32{3}, Tags: map[string]int32{"a": 4}, Place: &place{new("Oslo")},
		},
		{ID: 3, Note: new("é"), Qty: new(int32(math.MaxInt32)), Mask: 2, Place: &place{}},
	}
	var paths []string
	for _, c := range []struct {
		encoder xitongsys.Encoder[order]
		copies  int
	}{
		{xitongsys.Encoder[order]{}, 1},
		{xitongsys.Encoder[order]{Codec: "zstd", RowGroupBytes: 100_000}, 2000},
		{xitongsys.Encoder[order]{Codec: "gzip", RowGroupBytes: 1}, 1},
		{xitongsys.Encoder[order]{Codec: "none"}, 2000},
	} {
		schema, all := records(t, slices.Repeat(three, c.copies)...)
		data, err := formattest.Encode(c.encoder, schema, all)
		require.NoError(t, err)
		paths = append(paths, filepath.Join(t.TempDir(), "a.parquet"))
		require.NoError(t, os.WriteFile(paths[len(paths)-1], data, 0o600))
	}
	testenv.Python(t, `
import sys, duckdb, pyarrow.parquet as pq
from datetime import date
from decimal import Decimal as D
epoch = date(1970, 1, 1)
want = [
    (1, None, None, float('nan'), D('-1.29'), date(1969, 12, 31), 2**32 - 1, False, None, 0, [], [], {}, None),
    (2, '', -2**31, 2.5, D('7.31'), epoch, 1, True, None, 0, [1, 2], [3], {'a': 4}, {'city': 'Oslo'}),
    (3, 'é', 2**31 - 1, 0.0, D('0.00'), epoch, 2, False, None, 0, [], [], {}, {'city': None})]
for path, copies in zip(sys.argv[1:], (1, 2000, 1, 2000)):
    assert repr(duckdb.sql(f"from '{path}'").fetchall()) == repr(want * copies), path
    rows = pq.read_table(path).to_pylist(maps_as_pydicts='strict')
    assert repr([tuple(r.values()) for r in rows]) == repr(want * copies), path
    for condition, n in ('note is not null', 2), ('note is null', 1), ('qty is null', 1), ('qty > 0', 1), ('mask > 2', 1), ('never is null', 3):
        assert duckdb.sql(f"select count(*) from '{path}' where {condition}").fetchall()[0] == (n * copies,), condition
    file = pq.ParquetFile(path)
    for g in range(file.num_row_groups):
        group, table = file.metadata.row_group(g), file.read_row_group(g)
        assert group.column(9).statistics is None
        for i in range(9):
            s, values = group.column(i).statistics, table[i].to_pylist()
            ordered = [v for v in values if v is not None and v == v]
            assert s.null_count == values.count(None), (path, i)
            assert (s.min, s.max) == (min(ordered), max(ordered)) if ordered else not s.has_min_max, (path, i, s)
            assert not group.column(i).has_column_index
assert pq.read_metadata(sys.argv[2]).num_row_groups > 1
`, paths...)
}

func refusal[T any](t *testing.T) error {
	schema, _ := records[T](t)
	_, err := xitongsys.Encoder[T]{}.NewWriter(io.Discard, schema)
	return err
}

func TestTagsThatWouldChangeValuesAreRefused(t *testing.T) {
	require.ErrorContains(t, refusal[struct {
		N int64 `parquet:"name=n, type=INT32"`
	}](t), "field N: type=INT32 does not hold every int64")
	require.ErrorContains(t, refusal[struct {
		N int32 `parquet:"name=n, type=INT32, repetitiontype=OPTIONAL"`
	}](t), "field N: repetitiontype=OPTIONAL would lose")
	require.ErrorContains(t, refusal[struct {
		At string `parquet:"name=at, type=INT96"`
	}](t), "field At: this type=INT96 needs binary data")
	require.ErrorContains(t, refusal[struct {
		M int32
		N int32 `json:"-" parquet:"name=n, type=INT32"`
	}](t), "no record fills it")
	require.ErrorContains(t, refusal[struct{ N int32 }](t), "no field with a parquet tag")
}

func TestAColumnWithoutAFieldIsRefused(t *testing.T) {
	schema := record.MustSchema(record.Field{Name: "place", Type: record.Type{Kind: record.Struct, Fields: []record.Field{record.Col("zip", record.String)}}})
	_, err := xitongsys.Encoder[struct {
		Place place `parquet:"name=place"`
	}]{}.NewWriter(io.Discard, schema)
	require.ErrorContains(t, err, `column "place.zip": the struct has no field for it`)
}

func TestFlushFreesMemoryAndABadRowIsRefusedAlone(t *testing.T) {
	type row struct {
		N int32 `parquet:"name=n, type=INT32, encoding=PLAIN_DICTIONARY"`
	}
	schema := record.MustSchema(record.Col("n", record.Int64))
	w, err := xitongsys.Encoder[row]{}.NewWriter(io.Discard, schema)
	require.NoError(t, err)
	var unfit *record.FieldError
	require.ErrorAs(t, w.Write(record.New(schema, record.Int64Value(1<<40))), &unfit)
	require.NoError(t, w.Write(record.New(schema, record.Int64Value(1))))
	buffering := w.(format.Buffering)
	require.Positive(t, buffering.Buffered())
	require.NoError(t, buffering.Flush())
	require.Zero(t, buffering.Buffered())
	require.NoError(t, w.Close())
}

func TestAFailedWriteIsReported(t *testing.T) {
	full := errors.New("disk full")
	r, broken := io.Pipe()
	r.CloseWithError(full)
	schema, _ := records[place](t)
	_, err := xitongsys.Encoder[place]{}.NewWriter(broken, schema)
	require.ErrorIs(t, err, full)
}
