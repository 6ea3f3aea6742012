package parquet_test

import (
	"bytes"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weir-ingest/weir/format"
	"github.com/weir-ingest/weir/format/parquet"
	"github.com/weir-ingest/weir/internal/formattest"
	"github.com/weir-ingest/weir/internal/testenv"
	"github.com/weir-ingest/weir/record"
)

func save(t *testing.T, data []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "a.parquet")
	require.NoError(t, os.WriteFile(path, data, 0o600))
	return path
}

func load(t *testing.T, path string) *formattest.Result {
	t.Helper()
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return decode(t, data)
}

func TestOtherReadersSeeEveryType(t *testing.T) {
	schema, records := formattest.AllTypes()
	paths := []string{save(t, encode(t, parquet.Encoder{}, schema, records))}
	for _, codec := range []parquet.Codec{parquet.Snappy, parquet.Zstd, parquet.Gzip, parquet.LZ4, parquet.None} {
		paths = append(paths, save(t, encode(t, parquet.Encoder{Codec: codec, PageBytes: 300}, schema, slices.Repeat(records, 100))))
	}
	testenv.Python(t, `
import sys, struct, duckdb, pyarrow as pa, pyarrow.parquet as pq
from datetime import date, datetime, time
from decimal import Decimal as D
from uuid import UUID
want = dict(
    nothing=(None, None), flag=(True, False), i32=(-2**31, 0), i64=(7205759403792793601, 0),
    f32=(struct.unpack('f', struct.pack('f', 0.1))[0], 0), f64=(-4294.5, 0),
    price=(D('-1.29'), 0), whole=(731, 0), wide=(D('-98765432109876543210.000000000000000007'), 0),
    text=('Ünï, "q"\n世界', ''), blob=(b'\0\xff\x80', b''), day=(date(1500, 3, 1), date(1970, 1, 1)),
    clock=(time(23, 59, 59, 999999), time()), instant=(253402300799000000, 0),
    wall=(datetime(1969, 12, 31, 23, 29, 59, 999999), datetime(1970, 1, 1)), fine=(1767225600123456789, 0),
    id=(UUID('f1000000-0000-4000-8000-000000000009'), UUID(int=0)), doc=('{"n":12345678901234567890}', '{}'),
    items=([1, None], []), tags=({'a': 1, 'b': None}, {}),
    place=({'city': 'Oslo', 'zips': [150]}, {'city': None, 'zips': None}))
for path in sys.argv[1:]:
    table = pq.read_table(path)
    n = len(table) // 3
    assert table.column_names == list(want) and n in (1, 100)
    assert [str(table[c].type) for c in ('instant', 'wall', 'fine')] == ['timestamp[us, tz=UTC]', 'timestamp[us]', 'timestamp[ns, tz=UTC]']
    for i, (name, values) in enumerate(want.items()):
        column, counted = table[name], name in ('instant', 'fine')
        got = (column.cast(pa.int64()) if counted else column).to_pylist(maps_as_pydicts='strict')
        assert got == [*values, None] * n, (name, got[:3])
        term = {'instant': 'epoch_us(instant)', 'fine': 'epoch_ns(fine)'}.get(name, name)
        got = [v for v, in duckdb.sql(f"select {term} from '{path}'").fetchall()]
        assert got == [*values, None] * n, (name, got[:3])
        if name not in ('nothing', 'items', 'tags', 'place'):
            s = pq.read_metadata(path).row_group(0).column(i).statistics
            bounds = (s.min_raw, s.max_raw) if counted else (s.min, s.max)
            ordered = sorted(v.bytes if name == 'id' else v.encode() if name == 'doc' else v for v in values)
            assert (s.null_count, list(bounds)) == (n, ordered), (name, s)
            assert duckdb.sql(f"select count(*) from '{path}' where {name} is not null").fetchall()[0] == (2 * n,)
`, paths...)
}

func TestBoundsLeaveOutNaNAndLongText(t *testing.T) {
	schema := record.MustSchema(record.Col("mixed", record.Float64), record.Col("nan", record.Float32), record.Col("long", record.String))
	var records []record.Record
	for _, f := range []float64{math.NaN(), math.Inf(-1), 2.5, math.NaN()} {
		records = append(records, record.New(schema, record.Float64Value(f), record.Float32Value(float32(math.NaN())), record.StringValue(strings.Repeat("z", 5000))))
	}
	require.Equal(t, "[nan, -inf, 2.5, nan] -inf 2.5 False False 0 (2,)", testenv.Python(t, `
import sys, duckdb, pyarrow.parquet as pq
mixed, nan, long = (pq.read_metadata(sys.argv[1]).row_group(0).column(i).statistics for i in range(3))
print(pq.read_table(sys.argv[1])['mixed'].to_pylist(), mixed.min, mixed.max, nan.has_min_max, long.has_min_max, nan.null_count,
      duckdb.sql(f"select count(*) from '{sys.argv[1]}' where isnan(mixed)").fetchall()[0])
`, save(t, encode(t, parquet.Encoder{}, schema, records))))
}

// requireSameToPyarrow reads each file and writes it again. Pyarrow must find the same rows in both.
func requireSameToPyarrow(t *testing.T, paths []string) {
	t.Helper()
	require.NotEmpty(t, paths)
	var pairs []string
	for _, path := range paths {
		got := load(t, path)
		require.Empty(t, got.Rejects, path)
		pairs = append(pairs, path, save(t, encode(t, parquet.Encoder{}, got.Schema, got.Records)))
	}
	testenv.Python(t, `
import sys, pyarrow.parquet as pq
for theirs, ours in zip(sys.argv[1::2], sys.argv[2::2]):
    want, got = pq.read_table(theirs).to_pylist(), pq.read_table(ours).to_pylist()
    assert want == got, (theirs, len(want), len(got), next((w, g) for w, g in zip(want, got) if w != g))
`, pairs...)
}

func TestPublishedSamplesReadAsInPyarrow(t *testing.T) {
	paths, err := filepath.Glob(filepath.Join(testenv.Shared(t, "data/parquet-testing"), "*.parquet"))
	require.NoError(t, err)
	requireSameToPyarrow(t, paths)
}

func TestFilesOfOtherWritersReadAsInPyarrow(t *testing.T) {
	dir := t.TempDir()
	testenv.Python(t, `
import sys, random, duckdb, pyarrow as pa, pyarrow.parquet as pq
from decimal import Decimal
r, n = random.Random(1), 3000
def column(make, type=None): return pa.array([None if r.random() < .2 else make() for _ in range(n)], type)
def text(): return 'prefix' * r.randrange(3) + str(r.randrange(500))
table = pa.table(dict(
    i=column(lambda: r.getrandbits(64) - 2**63), s=column(text), f=column(r.random), b=column(lambda: r.random() < .5),
    x=column(lambda: r.randbytes(3), pa.binary(3)), d=column(lambda: Decimal(r.getrandbits(80) - 2**79), pa.decimal256(60)),
    l=column(lambda: [[text() for _ in range(r.randrange(4))] for _ in range(r.randrange(4))]),
    m=column(lambda: [(str(k), {'v': text()}) for k in range(r.randrange(3))], pa.map_(pa.string(), pa.struct([('v', pa.string())])))))
def write(name, **options): pq.write_table(table, f'{sys.argv[1]}/{name}.parquet', data_page_size=500, write_batch_size=50, row_group_size=2000, **options)
for codec in 'none', 'snappy', 'gzip', 'brotli', 'zstd', 'lz4':
    write(codec, compression=codec, dictionary_pagesize_limit=1000)
write('delta', data_page_version='2.0', use_dictionary=False, column_encoding={
    'i': 'DELTA_BINARY_PACKED', 's': 'DELTA_BYTE_ARRAY', 'b': 'RLE', 'l.list.element.list.element': 'DELTA_BYTE_ARRAY'})
write('split', use_dictionary=False, column_encoding={
    'i': 'BYTE_STREAM_SPLIT', 'f': 'BYTE_STREAM_SPLIT', 'x': 'BYTE_STREAM_SPLIT', 's': 'DELTA_LENGTH_BYTE_ARRAY'})
write('items', use_compliant_nested_type=False, write_page_index=True, write_page_checksum=True)
narrow = table.drop_columns('d')
for version in 'v1', 'v2':
    duckdb.sql(f"copy narrow to '{sys.argv[1]}/duckdb-{version}.parquet' (parquet_version {version})")
`, dir)
	paths, err := filepath.Glob(filepath.Join(dir, "*"))
	require.NoError(t, err)
	requireSameToPyarrow(t, append(paths, save(t, legacyLists(t))))
}

func TestTypesThatRecordsLackAreReadExactly(t *testing.T) {
	dir := t.TempDir()
	testenv.Python(t, `
import sys, struct, pyarrow as pa, pyarrow.parquet as pq
def write(name, columns, **options): pq.write_table(pa.table(columns), f'{sys.argv[1]}/{name}', **options)
write('numbers', dict(
    u8=pa.array([255], pa.uint8()), u32=pa.array([2**32 - 1], pa.uint32()), u64=pa.array([2**64 - 6], pa.uint64()), i8=pa.array([-128], pa.int8()),
    ms=pa.array([-1], pa.timestamp('ms', 'UTC')), clock=pa.array([1500], pa.time32('ms'))))
write('halves', dict(h=pa.Array.from_buffers(pa.float16(), 4, [None, pa.py_buffer(struct.pack('<4e', -1.5, 65504, 2**-24, float('inf')))])))
write('int96', dict(far=pa.array([253402300799000001], pa.timestamp('us')), fine=pa.array([-1], pa.timestamp('ns'))), use_deprecated_int96_timestamps=True)
write('unfit', dict(
    s=pa.array([b'a', b'\xff', b'c', b'd']).view(pa.string()), t=pa.array([0, 0, 2**62, 0], pa.timestamp('ms'))), write_statistics=False)
write('empty', dict(a=pa.array([], pa.int64())))
`, dir)
	got := load(t, filepath.Join(dir, "numbers"))
	require.Equal(t, "u8 int32, u32 int64, u64 decimal(20,0), i8 int32, ms timestamptz, clock time", got.Schema.String())
	require.Equal(t, []string{`{"u8":255,"u32":4294967295,"u64":18446744073709551610,"i8":-128,"ms":"1969-12-31T23:59:59.999Z","clock":"00:00:01.5"}`}, got.Lines())

	var halves []float64
	for _, rec := range load(t, filepath.Join(dir, "halves")).Records {
		halves = append(halves, rec.Values[0].Float())
	}
	require.Equal(t, []float64{-1.5, 65504, 0x1p-24, math.Inf(1)}, halves)

	got = load(t, filepath.Join(dir, "int96"))
	require.Equal(t, "far timestamp, fine timestamp_ns", got.Schema.String())
	require.Equal(t, []string{`{"far":"9999-12-31T23:59:59.000001","fine":"1969-12-31T23:59:59.999999999"}`}, got.Lines())

	got = load(t, filepath.Join(dir, "unfit"))
	require.Len(t, got.Records, 2)
	require.Len(t, got.Rejects, 2)
	require.EqualValues(t, 2, got.Rejects[0].Origin.Position)
	require.ErrorContains(t, got.Rejects[0].Reason, `column "s"`)
	require.ErrorContains(t, got.Rejects[1].Reason, `column "t"`)
	require.JSONEq(t, `{"s":"c","t":4611686018427387904}`, string(got.Rejects[1].Raw))
	replayed := decode(t, slices.Concat(got.Rejects[1].Prefix, got.Rejects[1].Raw))
	require.Empty(t, replayed.Records)
	require.Equal(t, got.Rejects[1].Raw, replayed.Rejects[0].Raw)

	require.Empty(t, load(t, filepath.Join(dir, "empty")).Records)
}

func TestFieldIDsAndOffsetsReachOtherReaders(t *testing.T) {
	all, _ := formattest.AllTypes()
	schema := record.MustSchema(all.Fields()[all.Index("items"):]...)
	ids := map[string]int32{
		"items": 1, "tags": 2, "place": 3, "items.element": 4, "tags.key": 5, "tags.value": 6,
		"place.city": 7, "place.zips": 8, "place.zips.element": 9,
	}
	var file bytes.Buffer
	w, err := parquet.Encoder{RowGroupBytes: 1, FieldID: func(path []string) (int32, bool) {
		id, ok := ids[strings.Join(path, ".")]
		return id, ok
	}}.NewWriter(&file, schema)
	require.NoError(t, err)
	for range 2 {
		require.NoError(t, w.Write(record.New(schema, make([]record.Value, 3)...)))
	}
	require.NoError(t, w.Close())

	read := map[string]int32{}
	dec := parquet.Decoder{OnFieldID: func(path []string, id int32) { read[strings.Join(path, ".")] = id }}
	require.NoError(t, dec.Decode(t.Context(), format.InputOf("a", file.Bytes()), discard{}))
	require.Equal(t, ids, read)

	m := w.(*parquet.Writer).Metrics()
	require.EqualValues(t, 2, m.Rows)
	require.EqualValues(t, file.Len(), m.Bytes)
	require.EqualValues(t, 4, m.Columns[0].FieldID)
	require.Equal(t, fmt.Sprint([]int{1, 4, 2, 5, 6, 3, 7, 8, 9}, m.RowGroups, m.Columns[0].Bytes), testenv.Python(t, `
import sys, duckdb, pyarrow.parquet as pq
ids = [i for i, in duckdb.sql(f"select field_id from parquet_schema('{sys.argv[1]}') where field_id is not null").fetchall()]
firsts = [pq.read_metadata(sys.argv[1]).row_group(i).column(0) for i in range(2)]
print(str(ids).replace(',', ''), str([c.data_page_offset for c in firsts]).replace(',', ''), sum(c.total_compressed_size for c in firsts))
`, save(t, file.Bytes())))
}

func TestFilesAreAboutAsSmallAsDuckDBs(t *testing.T) {
	schema, next := clicks()
	var file bytes.Buffer
	w, err := parquet.Encoder{}.NewWriter(&file, schema)
	require.NoError(t, err)
	for range 40_000 {
		require.NoError(t, w.Write(next()))
	}
	require.NoError(t, w.Close())
	theirs, err := strconv.Atoi(testenv.Python(t, `
import os, sys, duckdb
duckdb.sql(f"copy (from '{sys.argv[1]}') to '{sys.argv[1]}.duckdb' (format parquet, compression snappy)")
print(os.path.getsize(sys.argv[1] + '.duckdb'))
`, save(t, file.Bytes())))
	require.NoError(t, err)
	require.Less(t, file.Len(), theirs*110/100)
}
