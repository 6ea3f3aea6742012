package avro_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-ingest/weir/format/avro"
	"github.com/weir-ingest/weir/internal/testenv"
	"github.com/weir-ingest/weir/record"
)

func TestFastavroWritesWhatWeDoNot(t *testing.T) {
	path := filepath.Join(t.TempDir(), "f.avro")
	testenv.Python(t, `
import sys, fastavro
from datetime import *
from decimal import Decimal
fields = {
    'suit': (dict(type='enum', name='Suit', symbols=['CLUB', 'HEART']), 'HEART'),
    'again': (['my-app.Suit', 'null'], 'CLUB'),
    'hash': (dict(type='fixed', name='other.Hash', size=2), b'hi'),
    'either': (['null', 'long', 'string', 'other.Hash'], 'x'),
    'neither': (['long', 'null', 'string'], None),
    'price': (dict(type='fixed', name='Price', size=16, logicalType='decimal', precision=30, scale=2), Decimal('-1.29')),
    'a': (dict(type='bytes', logicalType='decimal', precision=3), Decimal(731)),
    'b': (dict(type='bytes', logicalType='decimal', precision=4), Decimal(-128)),
    'at': (dict(type='long', logicalType='timestamp-millis'), datetime(1969, 12, 31, 23, 30, tzinfo=timezone.utc)),
    'wall': (dict(type='long', logicalType='local-timestamp-millis'), datetime(2026, 1, 2, 3, 4, 5, 6000)),
    'clock': (dict(type='int', logicalType='time-millis'), time(1, 2, 3, 4000)),
    'net kg': (dict(type='int', logicalType='weight'), 5),
}
schema = dict(type='record', name='R', namespace='my-app', fields=[dict(name=k, type=v[0]) for k, v in fields.items()])
with open(sys.argv[1], 'wb') as f:
    fastavro.writer(f, schema, [{k: v[1] for k, v in fields.items()}])
`, path)
	file, err := os.ReadFile(path)
	require.NoError(t, err)
	got, err := decode(t, file)
	require.NoError(t, err)
	assert.Equal(t, []string{`{"suit":"HEART","again":"CLUB","hash":"aGk=","either":{"long":null,"string":"x","Hash":null},"neither":null,` +
		`"price":-1.29,"a":731,"b":-128,"at":"1969-12-31T23:30:00Z","wall":"2026-01-02T03:04:05.006","clock":"01:02:03.004","net kg":5}`}, got.Lines())
}

func oneField(typ string) string {
	return `{"type":"record","name":"R","fields":[{"name":"f","type":` + typ + `}]}`
}

func TestTypes(t *testing.T) {
	for typ, want := range map[string]string{
		`["string"]`:      "string not null",
		`["null"]`:        "null",
		`{"type":"long"}`: "int64 not null",
		`["int","long"]`:  "struct<int int32, long int64> not null",
		`[{"type":"enum","name":"a.E","symbols":["A"]},{"type":"enum","name":"b.E","symbols":["A"]}]`: "struct<a.E string, b.E string> not null",
		`{"type":"fixed","name":"U","size":16,"logicalType":"uuid"}`:                                  "uuid not null",
		`{"type":"string","logicalType":"date"}`:                                                      "string not null",
		`[{"type":"long","logicalType":"timestamp-millis"},"null"],"default":0`:                       "timestamptz",
	} {
		s, err := avro.ParseSchema(oneField(typ))
		require.NoError(t, err, typ)
		assert.Equal(t, "f "+want, s.String())
	}
}

func TestRefusedSchemas(t *testing.T) {
	// Each record has two fields of the one before: 2^30 columns in a few kilobytes.
	doubling := `"int"`
	for i, previous := 0, `"int"`; i < 30; i++ {
		doubling = fmt.Sprintf(`{"type":"record","name":"T%d","fields":[{"name":"a","type":%s},{"name":"b","type":%s}]}`, i, doubling, previous)
		previous = fmt.Sprintf(`"T%d"`, i)
	}
	for schema, want := range map[string]string{
		`{"type":`:               "not JSON",
		oneField(`"integer"`):    `column "f": unknown type "integer"`,
		oneField(`["null","R"]`): `column "f": the type R is recursive`,
		oneField(`{"type":"bytes","logicalType":"decimal","precision":77}`): "precision must be 1 to 76",
		oneField(`["int","int"]`):                                "ought to be unique",
		oneField(`{"type":"enum","name":"E","symbols":["a b"]}`): "symbol",
		oneField(`{"type":"array"}`):                             `"items" is missing`,
		doubling:                                                 "limit of 10000 columns",
		strings.Repeat(`{"type":"array","items":`, 200) + `"int"` + strings.Repeat("}", 200): "limit of 100",
	} {
		_, err := avro.ParseSchema(schema)
		assert.ErrorContains(t, err, want)
	}
}

func TestForbiddenNamesComeBack(t *testing.T) {
	var fields []record.Field
	for _, name := range []string{"net-kg", "net kg", "net_kg", "9th", "id", "Id", "größe", "a.b", "long"} {
		inner := []record.Field{record.Col(name, record.Int32)}
		fields = append(fields, record.Field{Name: name, Type: record.Type{Kind: record.Struct, Fields: inner}})
	}
	want := record.MustSchema(fields...)
	text, err := avro.FormatSchema(want)
	require.NoError(t, err)
	got, err := avro.ParseSchema(text)
	require.NoError(t, err)
	assert.True(t, want.Equal(got), "%v", got)
	assert.Equal(t, "net_x2Dkg net_x20kg net_kg _9th id Id gr_xF6_xDFe a_x2Eb long", testenv.Python(t,
		`import sys, json, fastavro; print(*(f['name'] for f in fastavro.parse_schema(json.loads(sys.argv[1]))['fields']))`, text))
}

func TestNamesThatWouldClashAreRefused(t *testing.T) {
	_, err := avro.FormatSchema(record.MustSchema(record.Col("9th", record.Int32), record.Col("_9th", record.Int32)))
	assert.ErrorContains(t, err, `the columns "9th" and "_9th"`)
}

func FuzzParseSchema(f *testing.F) {
	f.Add(oneField(`["null",{"type":"map","values":{"type":"fixed","name":"a.F","size":4,"logicalType":"decimal","precision":5}},"a.F"]`))
	f.Add(oneField(`{"type":"array","items":{"type":"enum","name":"E","namespace":"n","symbols":["A"]}}`))
	f.Fuzz(func(t *testing.T, text string) {
		s, err := avro.ParseSchema(text)
		if err != nil {
			return
		}
		if text, err = avro.FormatSchema(s); err != nil {
			require.ErrorContains(t, err, "rename one")
			return
		}
		back, err := avro.ParseSchema(text)
		require.NoError(t, err)
		require.True(t, s.Equal(back), "%v\n%v", s, back)
	})
}
