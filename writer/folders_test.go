package writer_test

import (
	"encoding/json"
	"io"
	"math"
	"math/big"
	"net/url"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/weir-ingest/weir/format"
	"github.com/weir-ingest/weir/format/parquet"
	"github.com/weir-ingest/weir/internal/testenv"
	"github.com/weir-ingest/weir/record"
	"github.com/weir-ingest/weir/storage"
	"github.com/weir-ingest/weir/writer"
)

const null = "__HIVE_DEFAULT_PARTITION__"

func zone(t testing.TB, name string) *time.Location {
	loc, err := time.LoadLocation(name)
	require.NoError(t, err)
	return loc
}

func TestTimePartitions(t *testing.T) {
	instant := func(text string) record.Value {
		at, err := time.Parse(time.RFC3339Nano, text)
		require.NoError(t, err)
		return record.TimestampValue(at)
	}
	type cfg = writer.FilesConfig
	at, text := instant("2026-01-01T05:07:09Z"), record.StringValue
	berlin, kolkata, denver := zone(t, "Europe/Berlin"), zone(t, "Asia/Kolkata"), zone(t, "America/Denver")
	wide, _ := new(big.Int).SetString("-500000000000000000000", 10)
	for _, c := range []struct {
		cfg   cfg
		value record.Value
		want  string
	}{
		{cfg{Granularity: "YEAR"}, at, "ts_year=2026"},
		{cfg{Granularity: writer.Month}, at, "ts_month=2026-01"},
		{cfg{Granularity: writer.Day}, at, "ts_day=2026-01-01"},
		{cfg{Granularity: writer.Hour}, at, "ts_hour=2026-01-01-05"},
		{cfg{Granularity: writer.Hour}, instant("9999-12-31T23:59:59Z"), "ts_hour=9999-12-31-23"},
		{cfg{Granularity: writer.Hour}, instant("1500-03-01T00:00:00Z"), "ts_hour=1500-03-01-00"},
		{cfg{Granularity: writer.Hour}, instant("1969-12-31T23:59:59.999999Z"), "ts_hour=1969-12-31-23"},
		{cfg{Granularity: writer.Hour}, record.Value{}, "ts_hour=" + null},

		{cfg{Granularity: writer.Hour, Zone: kolkata}, instant("2025-12-31T18:30:00Z"), "ts_hour=2026-01-01-00"},
		{cfg{Granularity: writer.Hour, Zone: berlin}, instant("2026-10-25T00:30:00Z"), "ts_hour=2026-10-25-02"},
		{cfg{Granularity: writer.Hour, Zone: berlin}, instant("2026-10-25T01:30:00Z"), "ts_hour=2026-10-25-02"},
		{cfg{Granularity: writer.Day, Zone: denver}, record.DateValue(0), "ts_day=1970-01-01"},
		{cfg{Granularity: writer.Day, Zone: denver}, record.MicrosValue(0, false), "ts_day=1970-01-01"},
		{cfg{Granularity: writer.Day, Zone: denver}, record.MicrosValue(0, true), "ts_day=1969-12-31"},

		{cfg{Granularity: writer.Hour, EpochUnit: "SECONDS"}, record.Int32Value(7200), "ts_hour=1970-01-01-02"},
		{cfg{Granularity: writer.Hour, EpochUnit: "milliseconds"}, record.Int64Value(-1), "ts_hour=1969-12-31-23"},
		{cfg{Granularity: writer.Hour, EpochUnit: "microseconds"}, record.Int64Value(3600e6), "ts_hour=1970-01-01-01"},
		{cfg{Granularity: writer.Hour, EpochUnit: "nanoseconds"}, record.Int64Value(3600e9 - 1), "ts_hour=1970-01-01-00"},
		{cfg{Granularity: writer.Hour, EpochUnit: "seconds"}, record.Float64Value(-0.5), "ts_hour=1969-12-31-23"},
		{cfg{Granularity: writer.Hour, EpochUnit: "seconds"}, record.DecimalValue(359999, 2), "ts_hour=1970-01-01-00"},
		{cfg{Granularity: writer.Hour, EpochUnit: "seconds"}, record.BigDecimalValue(wide, 21), "ts_hour=1969-12-31-23"},
		{cfg{Granularity: writer.Hour, EpochUnit: "seconds"}, text("3600"), "ts_hour=1970-01-01-01"},
		{cfg{Granularity: writer.Hour}, text("2026-01-01T00:30:00+01:00"), "ts_hour=2025-12-31-23"},
		{cfg{Granularity: writer.Hour}, text("2026-01-01 07:00:00.123456789"), "ts_hour=2026-01-01-07"},
		{cfg{Granularity: writer.Hour}, text("2026-01-02"), "ts_hour=2026-01-02-00"},

		{cfg{Pattern: "yyyy/MM/dd/HH"}, at, "2026/01/01/05"},
		{cfg{Pattern: "YYYYMMdd/", Granularity: writer.Hour}, at, "20260101"},
		{cfg{Pattern: "'year='yy/'month='M/HH-mm-ss"}, at, "year=26/month=1/05-07-09"},
		{cfg{Pattern: "MMM/MMMM/E/EEEE/e/'o''clock'"}, at, "Jan/January/Thu/Thursday/4/o'clock"},
		{cfg{Pattern: "xxxx'W'ww/yyyy-DDD"}, instant("2027-01-03T00:00:00Z"), "2026W53/2027-003"},
		{cfg{Pattern: "'raw/year='yyyy/MM"}, record.Value{}, "raw/year=" + null + "/" + null},
		{cfg{Pattern: "yyyy", Prefix: "/hourly/", Suffix: "a/b"}, at, "hourly/2026/a/b"},
	} {
		var s sink
		field := record.Col("ts", c.value.Kind())
		field.Precision, field.Scale = 38, c.value.Scale()
		c.cfg.PartitionBy = []string{"ts"}
		s.publish(t, writer.Files(lines{}, c.cfg), column(field, c.value)...)
		assert.Equal(t, []string{"d/" + c.want}, s.folders(), "%v %v", c.value, s.reasons)
	}
}

func TestFoldersAgreeWithTheTimePackage(t *testing.T) {
	zones := []*time.Location{time.UTC, zone(t, "Australia/Lord_Howe"), zone(t, "America/St_Johns"), zone(t, "Pacific/Apia")}
	rapid.Check(t, func(rt *rapid.T) {
		loc := rapid.SampledFrom(zones).Draw(rt, "zone")
		spelling := rapid.SampledFrom([][2]string{{"yyyy-MM-dd-HH", "2006-01-02-15"}, {"yyyy/MMM", "2006/Jan"}, {"HH/mm", "15/04"}, {"E/ss", "Mon/05"}}).Draw(rt, "pattern")
		step := rapid.SampledFrom([]int64{1e6, 60e6, 256 * 3600e6}).Draw(rt, "step")
		base := rapid.Int64Range(-5e15, 5e15).Draw(rt, "base")
		want := map[string]int64{}
		var values []record.Value
		for _, offset := range rapid.SliceOfN(rapid.Int64Range(0, 100), 1, 20).Draw(rt, "offsets") {
			offset *= step
			values = append(values, record.MicrosValue(base+offset, true))
			want["d/"+time.UnixMicro(base+offset).In(loc).Format(spelling[1])]++
		}
		var s sink
		s.publish(t, writer.Files(lines{}, writer.FilesConfig{PartitionBy: []string{"ts"}, Pattern: spelling[0], Zone: loc}),
			column(record.Col("ts", record.Timestamp), values...)...)
		got := map[string]int64{}
		for i, folder := range s.folders() {
			got[folder] = s.staged[i].Records
		}
		require.Equal(rt, want, got)
	})
}

func TestAValueThatIsNoTimeIsRejected(t *testing.T) {
	for want, v := range map[string]record.Value{
		`column "ts": "soon" is not a time`:       record.StringValue("soon"),
		`column "ts": "" is not a time`:           record.StringValue(""),
		`column "ts": "2026-02-30" is not a time`: record.StringValue("2026-02-30"),
		"check writer.partition.timeUnit":         record.Int64Value(1767225600000),
		"NaN is not a time":                       record.Float64Value(math.NaN()),
	} {
		var s sink
		s.publish(t, writer.Files(lines{}, writer.FilesConfig{PartitionBy: []string{"ts"}, Granularity: writer.Day, EpochUnit: "seconds"}),
			column(record.Col("ts", v.Kind()), v)...)
		assert.Empty(t, s.staged)
		require.Len(t, s.reasons, 1)
		assert.Contains(t, s.reasons[0], want)
	}
}

func TestATimeInAStructAndFurtherValues(t *testing.T) {
	head := record.Field{Name: "head", Type: record.Type{Kind: record.Struct, Nullable: true, Fields: []record.Field{record.Col("Flight Date", record.Date)}}}
	schema := record.MustSchema(record.Col("a", record.String), record.Col("b", record.String), head)
	text := record.StringValue
	var s sink
	s.publish(t, writer.Files(lines{}, writer.FilesConfig{PartitionBy: []string{"head.flight date", "b", "a"}, Granularity: writer.Year}),
		record.New(schema, text("xy"), text("z"), record.StructValue(record.DateValue(7305))),
		record.New(schema, text("y"), text("zx"), record.StructValue(record.DateValue(7305))),
		record.New(schema, text(""), record.Value{}, record.Value{}))
	assert.Equal(t, []string{
		"d/head.Flight Date_year=1990/b=z/a=xy", "d/head.Flight Date_year=1990/b=zx/a=y", "d/head.Flight Date_year=" + null + "/b=" + null + "/a=",
	}, s.folders())
}

func TestAValueTooLongForAFolderIsRejected(t *testing.T) {
	s := sink{fs: storage.Local(t.TempDir())}
	longest := strings.Repeat("x", 255-len("k="))
	s.publish(t, writer.Files(lines{}, writer.FilesConfig{PartitionBy: []string{"k"}}), pairs(longest, "1", longest+"x", "2", strings.Repeat("/", 100), "3")...)
	assert.Equal(t, []string{"d/k=" + longest}, s.folders())
	require.Len(t, s.reasons, 2)
	assert.Contains(t, s.reasons[0], `column "k": the value is too long for a folder`)
}

func TestAnyTextNamesOneFolderThatDecodesToIt(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		text := rapid.StringN(0, 20, -1).Draw(rt, "text")
		var s sink
		s.publish(t, writer.Files(lines{}, writer.FilesConfig{PartitionBy: []string{"k"}}), pairs(text, "1")...)
		folder, ok := strings.CutPrefix(s.folders()[0], "d/k=")
		require.True(rt, ok && !strings.ContainsAny(folder, `/\=`), folder)
		decoded, err := url.PathUnescape(folder)
		require.NoError(rt, err)
		require.Equal(rt, text, decoded)
	})
}

func TestOtherReadersTakeEachValueFromItsFolder(t *testing.T) {
	texts := []string{"n/s", "n%2Fs", "a=b", "..", ".", "", " ", "NULL", "null", null, "a+b c ", `q"\*?[#`, "tab\tline\n", "Zürich 世界"}
	schema := record.MustSchema(record.Col("id", record.Int64), record.Col("the key", record.String))
	records, want := []record.Record{record.New(schema, record.Int64Value(-1), record.Value{})}, []*string{nil}
	for i := range texts {
		records, want = append(records, record.New(schema, record.Int64Value(int64(i)), record.StringValue(texts[i]))), append(want, &texts[i])
	}
	root := t.TempDir()
	s := sink{fs: storage.Local(root)}
	s.publish(t, writer.Files(parquet.Encoder{}, writer.FilesConfig{PartitionBy: []string{"the key"}}), records...)
	var got []*string
	require.NoError(t, json.Unmarshal([]byte(testenv.Python(t, `
import duckdb, json, sys
rows = duckdb.execute('select "the key" from read_parquet(?, hive_partitioning=true) order by id', [sys.argv[1] + "/d/*/*.parquet"]).fetchall()
print(json.dumps([r[0] for r in rows]))`, root)), &got))
	assert.Equal(t, want, got)
}

func TestShuffledRowsGiveOneFileADay(t *testing.T) {
	const rows, days = 100_000, 4000
	var s sink
	s.publish(t, writer.Files(lines{}, writer.FilesConfig{PartitionBy: []string{"ts"}, Granularity: writer.Day, MemoryBytes: 8 << 20}), events(rows, days*24)...)
	assert.Len(t, s.staged, days)
	seen := map[int]bool{}
	for name, text := range s.files() {
		last := -1
		for line := range strings.Lines(text) {
			var row struct {
				ID int
				TS string
			}
			require.NoError(t, json.Unmarshal([]byte(line), &row))
			if !strings.HasPrefix(name, "d/ts_day="+row.TS[:10]+"/") || row.ID <= last {
				t.Fatalf("%s is out of place in %s", line, name)
			}
			last, seen[row.ID] = row.ID, true
		}
	}
	assert.Len(t, seen, rows)
}

// nowhere is a format that writes nothing.
type nowhere struct{}

func (nowhere) Extension() string                                          { return "" }
func (nowhere) NewWriter(io.Writer, *record.Schema) (format.Writer, error) { return nowhere{}, nil }
func (nowhere) Write(record.Record) error                                  { return nil }
func (nowhere) Close() error                                               { return nil }

func TestRowsOfKnownPartitionsAllocateNothing(t *testing.T) {
	records := events(1000, 24)
	cfg := writer.FilesConfig{PartitionBy: []string{"ts", "zone"}, Granularity: writer.Hour, Zone: zone(t, "Europe/Berlin"), ChangeColumn: "op"}
	w, err := writer.Files(nowhere{}, cfg).Build(t.Context(), new(sink).target(records[0].Schema))
	require.NoError(t, err)
	defer w.Close()
	assert.Zero(t, testing.AllocsPerRun(5, func() { err = w.Write(t.Context(), records) }))
	assert.NoError(t, err)
}

func BenchmarkFiles(b *testing.B) {
	for _, c := range []struct {
		name  string
		enc   format.Encoder
		hours int
	}{{"routing", nowhere{}, 24}, {"parquet", parquet.Encoder{}, 24}, {"parquet-spilling", parquet.Encoder{}, 4000}} {
		b.Run(c.name, func(b *testing.B) {
			records := events(400_000, c.hours)
			b.ReportAllocs()
			for b.Loop() {
				new(sink).publish(b, writer.Files(c.enc, writer.FilesConfig{PartitionBy: []string{"ts"}, Granularity: writer.Hour}), records...)
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*len(records)), "ns/row")
		})
	}
}
