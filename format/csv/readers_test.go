package csv_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-ingest/weir/format"
	"github.com/weir-ingest/weir/format/csv"
	"github.com/weir-ingest/weir/internal/formattest"
	"github.com/weir-ingest/weir/internal/testenv"
)

func inputFile(t testing.TB, path string) format.Input {
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return format.InputOf(path, data)
}

func TestCSVSpectrum(t *testing.T) {
	paths, err := filepath.Glob(filepath.Join(testenv.Shared(t, "data/csv-spectrum"), "*.csv"))
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	for _, path := range paths {
		want, err := os.ReadFile(strings.TrimSuffix(path, "csv") + "json")
		require.NoError(t, err)
		r := decode(t, csv.Decoder{TextColumns: []string{"*"}}, inputFile(t, path))
		assert.JSONEq(t, string(want), "["+strings.Join(r.Lines(), ",")+"]", path)
	}
}

func TestRealFilesAreReadAsDuckDBReadsThem(t *testing.T) {
	const script = `
import duckdb, json, sys
table = duckdb.read_csv(sys.argv[1], sample_size=-1)
kinds = {"BIGINT": "int64", "DOUBLE": "float64", "VARCHAR": "string", "DATE": "date"}
print(", ".join(f"{n} {kinds[str(t)]}" for n, t in zip(table.columns, table.types)))
for row in table.fetchall():
    print(json.dumps(dict(zip(table.columns, row)), default=str, separators=(",", ":"), ensure_ascii=False))`
	for name, rows := range map[string]int{
		"real/birdstrikes.csv":                                      10_000,
		"real/seattle-weather.csv":                                  1461,
		"parquet-testing/delta_encoding_optional_column_expect.csv": 100,
	} {
		t.Run(name, func(t *testing.T) {
			path := testenv.Shared(t, "data/"+name)
			r := decode(t, csv.Decoder{}, inputFile(t, path))
			require.Len(t, r.Records, rows)
			want := strings.Split(testenv.Python(t, script, path), "\n")
			require.Len(t, want, rows+1)
			assert.Equal(t, want[0], r.Schema.String())
			for i, line := range r.Lines() {
				require.Equal(t, want[i+1], line)
			}
		})
	}
}

func TestEveryTypeIsWrittenAndReadBack(t *testing.T) {
	schema, records := formattest.AllTypes()
	file, err := formattest.Encode(csv.Encoder{}, schema, records)
	require.NoError(t, err)
	r := decode(t, csv.Decoder{KeepEmptyRows: true}, declared(string(file), schema.Fields()...))
	require.Empty(t, r.Rejects)
	assert.Equal(t, (&formattest.Result{Records: records}).Lines(), r.Lines())

	path := filepath.Join(t.TempDir(), "all.csv")
	require.NoError(t, os.WriteFile(path, file, 0o600))
	var got [][]*string
	require.NoError(t, json.Unmarshal([]byte(testenv.Python(t, `
import duckdb, json, sys
print(json.dumps(duckdb.sql("""
    select text, i64, wide, epoch_us(instant::timestamptz)::text, day::date::text, place::json->>'$.zips[0]', hex(from_base64(blob))
    from read_csv(?, header=true, all_varchar=true, allow_quoted_nulls=false)""", params=[sys.argv[1]]).fetchall()))`, path)), &got))
	assert.Equal(t, [][]*string{
		{new("Ünï, \"q\"\n世界"), new("7205759403792793601"), new("-98765432109876543210.000000000000000007"), new("253402300799000000"), new("1500-03-01"), new("150"), new("00FF80")},
		{new(""), new("0"), new("0.000000000000000000"), new("0"), new("1970-01-01"), nil, new("")},
		make([]*string, 7),
	}, got)
}
