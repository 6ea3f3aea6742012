package avro_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"
	"github.com/linkedin/goavro/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-ingest/weir/format"
	"github.com/weir-ingest/weir/format/avro"
	"github.com/weir-ingest/weir/internal/formattest"
	"github.com/weir-ingest/weir/internal/testenv"
	"github.com/weir-ingest/weir/record"
)

var codecs = []avro.Codec{avro.None, avro.Deflate, avro.Snappy, avro.Zstd}

func decode(t testing.TB, file []byte) (*formattest.Result, error) {
	return formattest.Decode(t.Context(), avro.Decoder{}, format.InputOf("f", file))
}

func encode(t testing.TB, codec avro.Codec, records []record.Record) []byte {
	file, err := formattest.Encode(avro.Encoder{Codec: codec}, records[0].Schema, records)
	require.NoError(t, err)
	return file
}

func sized(b []byte) []byte { return append(long(int64(len(b))), b...) }
func long(n int64) []byte   { return binary.AppendVarint(nil, n) }

// container lays out a file of one block as the specification describes it.
func container(schema, codec string, rows int64, stored []byte) []byte {
	sync := []byte("0123456789abcdef")
	return slices.Concat([]byte("Obj\x01"), long(2), sized([]byte("avro.schema")), sized([]byte(schema)),
		sized([]byte("avro.codec")), sized([]byte(codec)), long(0), sync, long(rows), sized(stored), sync)
}

func numbered(n, padding int) []record.Record {
	s := record.MustSchema(record.Col("n", record.Int64), record.Col("text", record.String))
	records := make([]record.Record, n)
	for i := range records {
		records[i] = record.New(s, record.Int64Value(int64(i+1)), record.StringValue(strings.Repeat("x", padding)))
	}
	return records
}

func TestAllTypesComeBack(t *testing.T) {
	schema, records := formattest.AllTypes()
	for _, codec := range codecs {
		got, err := decode(t, encode(t, codec, records))
		require.NoError(t, err)
		require.True(t, schema.Equal(got.Schema), "%v", got.Schema)
		require.Len(t, got.Records, len(records))
		for i, rec := range got.Records {
			assert.True(t, slices.EqualFunc(records[i].Values, rec.Values, record.Value.Equal), "%v", rec)
			assert.Equal(t, record.Origin{Source: "f", Position: int64(i + 1)}, rec.Origin)
		}
	}
}

func TestApacheSamples(t *testing.T) {
	want, err := os.ReadFile(testenv.Shared(t, "data/avro/weather.json"))
	require.NoError(t, err)
	for _, name := range []string{"weather", "weather-deflate", "weather-snappy", "weather-zstd"} {
		file, err := os.ReadFile(testenv.Shared(t, "data/avro/"+name+".avro"))
		require.NoError(t, err)
		got, err := decode(t, file)
		require.NoError(t, err)
		assert.Equal(t, strings.Fields(string(want)), got.Lines(), name)
	}
}

func TestFastavroReadsAllTypesAndWritesThemBack(t *testing.T) {
	_, records := formattest.AllTypes()
	want := (&formattest.Result{Records: records}).Lines()
	dir := t.TempDir()
	for _, codec := range codecs {
		require.NoError(t, os.WriteFile(filepath.Join(dir, string(codec)), encode(t, codec, records), 0o600))
	}
	testenv.Python(t, `
import sys, os, struct, json, fastavro
from datetime import *
from decimal import Decimal
from uuid import UUID
awkward = dict(nothing=None, flag=True, i32=-2**31, i64=7205759403792793601, f32=struct.unpack('f', struct.pack('f', .1))[0],
    f64=-4294.5, price=Decimal('-1.29'), whole=Decimal(731), wide=Decimal('-98765432109876543210.000000000000000007'),
    text='Ünï, "q"\n世界', blob=b'\0\xff\x80', day=date(1500, 3, 1), clock=time(23, 59, 59, 999999),
    instant=datetime(9999, 12, 31, 23, 59, 59, tzinfo=timezone.utc), wall=datetime(1969, 12, 31, 23, 29, 59, 999999),
    fine=1767225600123456789, id=UUID('f1000000-0000-4000-8000-000000000009'), doc='{"n":12345678901234567890}',
    items=[1, None], tags={'a': 1, 'b': None}, place={'city': 'Oslo', 'zips': [150]})
zero = dict(nothing=None, flag=False, i32=0, i64=0, f32=0, f64=0, price=0, whole=0, wide=0, text='', blob=b'',
    day=date(1970, 1, 1), clock=time(), instant=datetime(1970, 1, 1, tzinfo=timezone.utc), wall=datetime(1970, 1, 1),
    fine=0, id=UUID(int=0), doc='{}', items=[], tags={}, place={'city': None, 'zips': None})
for name, codec in dict(none='null', deflate='deflate', snappy='snappy', zstd='zstandard').items():
    path = os.path.join(sys.argv[1], name)
    reader = fastavro.reader(open(path, 'rb'))
    rows = list(reader)
    assert reader.codec == codec, reader.codec
    assert rows == [awkward, zero, dict.fromkeys(zero)], rows
    with open(path + '.back', 'wb') as f:
        fastavro.writer(f, json.loads(reader.metadata['avro.schema']), rows, codec, sync_interval=1)
`, dir)
	for _, codec := range codecs {
		file, err := os.ReadFile(filepath.Join(dir, string(codec)+".back"))
		require.NoError(t, err)
		got, err := decode(t, file)
		require.NoError(t, err)
		assert.Equal(t, want, got.Lines())
	}
}

func TestGoavroReadsOurFiles(t *testing.T) {
	s := record.MustSchema(record.Col("x", record.Float64))
	records := []record.Record{record.New(s, record.Float64Value(math.NaN())), record.New(s, record.Float64Value(math.Inf(-1)))}
	for _, codec := range []avro.Codec{"", "NULL", avro.Snappy} {
		r, err := goavro.NewOCFReader(bytes.NewReader(encode(t, codec, records)))
		require.NoError(t, err)
		var got []string
		for r.Scan() {
			row, err := r.Read()
			require.NoError(t, err)
			got = append(got, fmt.Sprint(row))
		}
		assert.Equal(t, []string{"map[x:map[double:NaN]]", "map[x:map[double:-Inf]]"}, got)
	}
}

func TestEveryCutIsAnError(t *testing.T) {
	records := numbered(20, 5)
	for _, codec := range codecs {
		file := encode(t, codec, records)
		headerEnd := bytes.Index(file, file[len(file)-16:]) + 16
		for n := range file {
			if _, err := decode(t, file[:n]); n != headerEnd { // a header alone is a file without rows
				require.ErrorContains(t, err, "cut short", "%s, %d of %d bytes", codec, n, len(file))
			}
		}
	}
}

func TestDamageIsAnError(t *testing.T) {
	wrongSync := container(`"long"`, "null", 1, long(7))
	wrongSync[len(wrongSync)-1]++
	for want, file := range map[string][]byte{
		"not an Avro container file": []byte("id,name\n"),
		"sync marker":                wrongSync,
		"more than its 1 rows":       container(`"long"`, "null", 1, []byte{2, 2}),
		"cut short":                  container(`"long"`, "null", 3, []byte{2, 2}),
		"checksum":                   container(`"long"`, "snappy", 1, append(snappy.Encode(nil, long(7)), 0, 0, 0, 0)),
		`codec "bzip2"`:              container(`"long"`, "bzip2", 1, long(7)),
		"a block of -1 rows":         container(`"long"`, "null", -1, long(7)),
		"outside a union of 2":       container(`["null","long"]`, "null", 1, long(2)),
	} {
		_, err := decode(t, file)
		assert.ErrorContains(t, err, want)
	}
}

func TestSkipCrossesBlocks(t *testing.T) {
	for _, codec := range codecs {
		in := format.InputOf("f", encode(t, codec, numbered(300, 1000)))
		for _, in.Skip = range []int64{0, 1, 65, 66, 67, 299, 300, 301} {
			got, err := formattest.Decode(t.Context(), avro.Decoder{}, in)
			require.NoError(t, err)
			require.Len(t, got.Records, max(0, 300-int(in.Skip)))
			for i, rec := range got.Records {
				require.Equal(t, in.Skip+int64(i)+1, rec.Values[0].Int())
				require.Equal(t, rec.Values[0].Int(), rec.Origin.Position)
			}
		}
	}
}

func TestLargeRowsAndTheirLimit(t *testing.T) {
	records := numbered(2, 3<<20)
	for _, codec := range codecs {
		in := format.InputOf("f", encode(t, codec, records))
		got, err := formattest.Decode(t.Context(), avro.Decoder{}, in)
		require.NoError(t, err)
		require.Len(t, got.Records, 2)
		assert.True(t, records[1].Values[1].Equal(got.Records[1].Values[1]))

		in.Limits.RecordBytes = 1 << 20
		_, err = formattest.Decode(t.Context(), avro.Decoder{}, in)
		assert.ErrorContains(t, err, `at row 1: column "text": the row is larger than the limit of 1048576 bytes`)
	}
}

func TestOneHugeBlockIsStreamed(t *testing.T) {
	in := format.InputOf("f", container(`"string"`, "null", 5000, bytes.Repeat(sized(bytes.Repeat([]byte("x"), 99)), 5000)))
	in.Limits.RecordBytes = 200
	got, err := formattest.Decode(t.Context(), avro.Decoder{}, in)
	require.NoError(t, err)
	assert.Len(t, got.Records, 5000)
}

func TestBombsAreRefusedBeforeAllocating(t *testing.T) {
	zeros := make([]byte, 32<<20)
	var deflated bytes.Buffer
	require.NoError(t, flate.StatelessDeflate(&deflated, zeros, true, nil))
	const nulls = `{"type":"array","items":"null"}`
	for name, bomb := range map[string]struct {
		file []byte
		want string
	}{
		"deflate": {container(`"long"`, "deflate", 1, deflated.Bytes()), "more than its 1 rows"},
		"zstd":    {container(`"long"`, "zstandard", 1, bytes.Repeat(zstd.EncodeTo(nil, zeros[:1<<20]), 1000)), "more than its 1 rows"},
		"snappy":  {container(`"long"`, "snappy", 1, append(binary.AppendUvarint(nil, 1<<30), 0, 0, 0, 0)), "limit"},
		"string":  {container(`"string"`, "null", 1, long(1<<40)), "limit"},
		"nulls":   {container(nulls, "null", 1, long(1<<60)), "limit"},
		"longs":   {container(`{"type":"array","items":"long"}`, "null", 1, long(2_000_000)), "cut short"},
		"rows":    {container(`"null"`, "null", 1<<60, nil), "damaged"},
		"header":  {slices.Concat([]byte("Obj\x01"), long(1), long(1<<40)), "limit"},
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := decode(t, bomb.file)
		runtime.ReadMemStats(&after)
		assert.ErrorContains(t, err, bomb.want, name)
		assert.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(8<<20), name)
	}
}

func TestABadValueIsARejectThatCanBeReplayed(t *testing.T) {
	rows := slices.Concat(sized([]byte("a")), sized([]byte("\xff")), sized([]byte("c")))
	got, err := decode(t, container(`"string"`, "zstandard", 3, zstd.EncodeTo(nil, rows)))
	require.NoError(t, err)
	assert.Equal(t, []string{`{"value":"a"}`, `{"value":"c"}`}, got.Lines())
	require.Len(t, got.Rejects, 1)
	bad := got.Rejects[0]
	assert.EqualValues(t, 2, bad.Origin.Position)
	require.ErrorContains(t, bad.Reason, `column "value": "\xff" is not UTF-8`)

	r, err := goavro.NewOCFReader(bytes.NewReader(slices.Concat(bad.Prefix, bad.Raw)))
	require.NoError(t, err)
	require.True(t, r.Scan())
	row, err := r.Read()
	require.NoError(t, err)
	assert.Equal(t, "\xff", row)
}

func TestARefusedRecordLeavesTheWriterGood(t *testing.T) {
	text := &record.Type{Kind: record.String, Nullable: true}
	s := record.MustSchema(record.Col("n", record.Int64), record.Field{Name: "m", Type: record.Type{Kind: record.Map, Key: text, Elem: text}})
	var file bytes.Buffer
	w, err := avro.Encoder{}.NewWriter(&file, s)
	require.NoError(t, err)
	var refused *record.FieldError
	require.ErrorAs(t, w.Write(record.New(s, record.Int64Value(1), record.MapValue(record.Value{}, record.Value{}))), &refused)
	assert.Equal(t, "m", refused.Field)
	require.NoError(t, w.Write(record.New(s, record.Int64Value(2), record.MapValue())))
	require.NoError(t, w.Close())
	got, err := decode(t, file.Bytes())
	require.NoError(t, err)
	assert.Equal(t, []string{`{"n":2,"m":{}}`}, got.Lines())
}

func TestCancelling(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := formattest.Decode(ctx, avro.Decoder{}, format.InputOf("f", encode(t, avro.None, numbered(1, 0))))
	assert.ErrorIs(t, err, context.Canceled)
}

func FuzzDecoder(f *testing.F) {
	_, records := formattest.AllTypes()
	for _, codec := range codecs {
		f.Add(encode(f, codec, records))
	}
	f.Add(container(`["null",{"type":"enum","name":"e","symbols":["A"]},{"type":"fixed","name":"f","size":1}]`, "null", 1, []byte{2, 0}))
	f.Fuzz(func(t *testing.T, file []byte) {
		in := format.InputOf("f", file)
		in.Limits.RecordBytes = 1 << 16
		got, _ := formattest.Decode(t.Context(), avro.Decoder{}, in)
		for _, rec := range got.Records {
			typ := rec.Schema.Type()
			require.True(t, typ.Holds(record.StructValue(rec.Values...)), "%v", rec)
		}
	})
}
