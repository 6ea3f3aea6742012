package writer_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-ingest/weir/format"
	"github.com/weir-ingest/weir/record"
	"github.com/weir-ingest/weir/state"
	"github.com/weir-ingest/weir/storage"
	"github.com/weir-ingest/weir/writer"
)

// lines writes a record as a line of JSON, and refuses the text "refused".
type lines struct{}

func (lines) Extension() string { return ".jsonl" }

func (lines) NewWriter(w io.Writer, _ *record.Schema) (format.Writer, error) {
	return &lineWriter{w: w}, nil
}

type lineWriter struct {
	w   io.Writer
	buf []byte
}

func (l *lineWriter) Write(rec record.Record) error {
	for i, v := range rec.Values {
		if string(v.Bytes()) == "refused" {
			return record.InField(rec.Schema.Fields()[i].Name, errors.New("cannot be held"))
		}
	}
	l.buf = append(rec.AppendJSON(l.buf[:0]), '\n')
	_, err := l.w.Write(l.buf)
	return err
}

func (*lineWriter) Close() error { return nil }

// sink is a writer's surroundings.
type sink struct {
	fs      storage.FS
	rejects []record.Record
	reasons []string
	staged  []state.Staged
}

func (s *sink) target(schema *record.Schema) writer.Target {
	if s.fs == nil {
		s.fs = &storage.Memory{}
	}
	return writer.Target{Dataset: "d", Name: "w", Schema: schema, Staging: s.fs, Reject: func(rec record.Record, reason error) error {
		s.rejects, s.reasons = append(s.rejects, rec.Clone()), append(s.reasons, reason.Error())
		return nil
	}}
}

// publish writes, commits and reveals the records.
func (s *sink) publish(t testing.TB, b writer.DataWriterBuilder, records ...record.Record) {
	t.Helper()
	w, err := b.Build(t.Context(), s.target(records[0].Schema))
	require.NoError(t, err)
	require.NoError(t, w.Write(t.Context(), records))
	s.staged, err = w.Commit(t.Context())
	require.NoError(t, err)
	require.NoError(t, w.Close())
	for _, file := range s.staged {
		require.NoError(t, s.fs.Reveal(t.Context(), file.File))
	}
	s.requireNoStaging(t)
}

func (s *sink) requireNoStaging(t testing.TB) {
	t.Helper()
	left, err := s.fs.ListStaged(t.Context())
	require.NoError(t, err)
	require.Empty(t, left)
}

func (s *sink) files() map[string]string {
	files := map[string]string{}
	for name, data := range s.fs.(*storage.Memory).Files() {
		files[name] = string(data)
	}
	return files
}

func (s *sink) folders() []string {
	var folders []string
	for _, file := range s.staged {
		folders = append(folders, path.Dir(file.File.Name))
	}
	return folders
}

// column returns a record for each value, of a schema with the one field.
func column(field record.Field, values ...record.Value) []record.Record {
	schema := record.MustSchema(field)
	records := make([]record.Record, len(values))
	for i, v := range values {
		records[i] = record.New(schema, v)
	}
	return records
}

func pairs(texts ...string) []record.Record {
	schema := record.MustSchema(record.Col("k", record.String), record.Col("v", record.String))
	var records []record.Record
	for pair := range slices.Chunk(texts, 2) {
		records = append(records, record.New(schema, record.StringValue(pair[0]), record.StringValue(pair[1])))
	}
	return records
}

func TestFilesAreNamedForTheirTargetAndKeepEveryColumn(t *testing.T) {
	var s sink
	s.publish(t, writer.Files(lines{}, writer.FilesConfig{PartitionBy: []string{"K"}}), pairs("a", "1", "b", "2", "a", "3")...)
	assert.Equal(t, map[string]string{
		"d/k=a/part-w-0.jsonl": `{"k":"a","v":"1"}` + "\n" + `{"k":"a","v":"3"}` + "\n",
		"d/k=b/part-w-1.jsonl": `{"k":"b","v":"2"}` + "\n",
	}, s.files())
	assert.Equal(t, "d", s.staged[0].Dataset)
	assert.Equal(t, []int64{2, 1}, []int64{s.staged[0].Records, s.staged[1].Records})
}

func TestADatasetCannotLeaveTheRoot(t *testing.T) {
	var s sink
	records := pairs("a", "1")
	target := s.target(records[0].Schema)
	target.Dataset = "../_weir"
	w, err := writer.Files(lines{}, writer.FilesConfig{}).Build(t.Context(), target)
	require.NoError(t, err)
	defer w.Close()
	require.NoError(t, w.Write(t.Context(), records))
	staged, err := w.Commit(t.Context())
	require.NoError(t, err)
	assert.Equal(t, "%2E.%2F_weir/part-w-0.jsonl", staged[0].File.Name)
}

func TestCompressionCoversTheWholeFile(t *testing.T) {
	var s sink
	s.publish(t, writer.Files(lines{}, writer.FilesConfig{Compression: format.Gzip{}}), pairs("a", "1")...)
	r, err := format.Gzip{}.NewReader(strings.NewReader(s.files()["d/part-w-0.jsonl.gz"]))
	require.NoError(t, err)
	text, err := io.ReadAll(r)
	require.NoError(t, err)
	assert.Equal(t, `{"k":"a","v":"1"}`+"\n", string(text))
}

func TestFilesRollBySize(t *testing.T) {
	var s sink
	const line = len(`{"k":"a","v":"1"}` + "\n")
	s.publish(t, writer.Files(lines{}, writer.FilesConfig{FileBytes: 10 * int64(line)}), slices.Repeat(pairs("a", "1"), 25)...)
	var sizes []int
	for _, name := range slices.Sorted(maps.Keys(s.files())) {
		sizes = append(sizes, len(s.files()[name])/line)
	}
	assert.Equal(t, []int{10, 10, 5}, sizes)
}

func TestValuesThatTheFormatRefusesAreRejectedDuringWrite(t *testing.T) {
	var s sink
	records := pairs("direct", "refused", "spilled", "refused", "spilled", "kept", "never", "refused")
	w, err := writer.Files(lines{}, writer.FilesConfig{PartitionBy: []string{"k"}, OpenFiles: 1}).Build(t.Context(), s.target(records[0].Schema))
	require.NoError(t, err)
	defer w.Close()
	require.NoError(t, w.Write(t.Context(), records))
	assert.Equal(t, slices.Repeat([]string{`column "v": cannot be held`}, 3), s.reasons)

	s.staged, err = w.Commit(t.Context())
	require.NoError(t, err)
	assert.Equal(t, []string{"d/k=spilled"}, s.folders(), "a file without rows is not kept")
	left, err := s.fs.ListStaged(t.Context())
	require.NoError(t, err)
	assert.Len(t, left, 1)
}

func TestAnErrorFromRejectEndsTheWrite(t *testing.T) {
	records, full := pairs("a", "refused"), errors.New("no place for rejects")
	target := new(sink).target(records[0].Schema)
	target.Reject = func(record.Record, error) error { return full }
	w, err := writer.Files(lines{}, writer.FilesConfig{}).Build(t.Context(), target)
	require.NoError(t, err)
	defer w.Close()
	assert.ErrorIs(t, w.Write(t.Context(), records), full)
}

func TestDeletesNeedAChangeColumn(t *testing.T) {
	schema := record.MustSchema(record.Col("k", record.String), record.Field{Name: "v", Type: record.Type{Kind: record.String}})
	records := []record.Record{
		{Schema: schema, Values: []record.Value{record.StringValue("a"), record.StringValue("1")}, Change: record.Update},
		{Schema: schema, Values: []record.Value{record.StringValue("a"), {}}, Change: record.Delete},
		{Schema: schema, Values: []record.Value{record.StringValue("b"), record.StringValue("refused")}},
	}
	var without, with sink
	without.publish(t, writer.Files(lines{}, writer.FilesConfig{}), records[:2]...)
	assert.Equal(t, `{"k":"a","v":"1"}`+"\n", without.files()["d/part-w-0.jsonl"])
	require.Len(t, without.reasons, 1)
	assert.Contains(t, without.reasons[0], "writer.change.column")

	with.publish(t, writer.Files(lines{}, writer.FilesConfig{ChangeColumn: "op"}), records...)
	assert.Equal(t, `{"k":"a","v":"1","op":"update"}`+"\n"+`{"k":"a","v":null,"op":"delete"}`+"\n", with.files()["d/part-w-0.jsonl"])
	require.Len(t, with.rejects, 1)
	assert.Equal(t, `{"k":"b","v":"refused"}`, with.rejects[0].String(), "a reject is the record as it came")
}

func TestBuildNamesTheKeyThatIsWrong(t *testing.T) {
	schema := record.MustSchema(record.Col("ts", record.Timestamp), record.Col("n", record.Int64), record.Col("ok", record.Bool),
		record.Field{Name: "s", Type: record.Type{Kind: record.Struct, Fields: []record.Field{record.Col("a", record.Date)}}})
	by := func(name string) []string { return []string{name} }
	for want, cfg := range map[string]writer.FilesConfig{
		`writer.partition.columns: there is no column "tz"`:   {PartitionBy: by("tz")},
		`in "s" there is no column "b"`:                       {PartitionBy: by("s.b")},
		`column "s" is a struct`:                              {PartitionBy: by("s")},
		`column "ok" is a bool`:                               {PartitionBy: by("ok"), Granularity: writer.Day},
		"set writer.partition.timeUnit":                       {PartitionBy: by("n"), Granularity: writer.Day},
		`writer.partition.timeUnit: "days"`:                   {PartitionBy: by("n"), Granularity: writer.Day, EpochUnit: "days"},
		"writer.partition.columns: name the column":           {Granularity: writer.Day},
		`writer.partition.granularity: "week"`:                {PartitionBy: by("ts"), Granularity: "week"},
		"put plain text in single quotes":                     {PartitionBy: by("ts"), Pattern: "year=yyyy"},
		"the month is MM":                                     {PartitionBy: by("ts"), Pattern: "yyyy/mm/dd"},
		"the day of the month is dd":                          {PartitionBy: by("ts"), Pattern: "YYYY/MM/DD"},
		"not closed":                                          {PartitionBy: by("ts"), Pattern: "'y=yyyy"},
		"no part of a time":                                   {PartitionBy: by("ts"), Pattern: "'all'"},
		`writer.partition.pattern: "../0001"`:                 {PartitionBy: by("ts"), Pattern: "../yyyy"},
		"writer.partition.prefix":                             {Prefix: "../up"},
		"writer.partition.suffix":                             {Suffix: `a\b`},
		`writer.change.column: column "n": the name is used `: {ChangeColumn: "n"},
		"cannot be negative":                                  {OpenFiles: -1},
	} {
		_, err := writer.Files(lines{}, cfg).Build(t.Context(), new(sink).target(schema))
		assert.ErrorContains(t, err, want)
	}
	_, err := writer.Files(lines{}, writer.FilesConfig{}).Build(t.Context(), writer.Target{Dataset: "d", Schema: schema})
	assert.ErrorContains(t, err, "publisher.Directory")
}

func TestCloseDiscardsWhatWasNotCommitted(t *testing.T) {
	s := sink{fs: storage.Local(t.TempDir())}
	spillDir := t.TempDir()
	records := slices.Repeat(pairs("a", "1", "b", "2"), 20)
	cfg := writer.FilesConfig{PartitionBy: []string{"k"}, FileBytes: 150, OpenFiles: 1, MemoryBytes: 100, SpillDir: spillDir}
	w, err := writer.Files(lines{}, cfg).Build(t.Context(), s.target(records[0].Schema))
	require.NoError(t, err)
	require.NoError(t, w.Write(t.Context(), records))
	begun, err := s.fs.ListStaged(t.Context())
	require.NoError(t, err)
	require.Len(t, begun, 3, "two full files and an open one")
	require.NoError(t, w.Close())
	s.requireNoStaging(t)
	spills, err := os.ReadDir(spillDir)
	require.NoError(t, err)
	assert.Empty(t, spills)
}

func TestCommitStopsWhenCancelled(t *testing.T) {
	var s sink
	records := pairs("a", "1")
	w, err := writer.Files(lines{}, writer.FilesConfig{}).Build(t.Context(), s.target(records[0].Schema))
	require.NoError(t, err)
	require.NoError(t, w.Write(t.Context(), records))
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err = w.Commit(ctx)
	require.ErrorIs(t, err, context.Canceled)
	require.NoError(t, w.Close())
	s.requireNoStaging(t)
}

// events returns rows in random order over a number of hours.
func events(n, hours int) []record.Record {
	schema := record.MustSchema(record.Col("id", record.Int64), record.Col("ts", record.Timestamp), record.Col("zone", record.String), record.Col("text", record.String))
	random := rand.New(rand.NewPCG(1, 2))
	records := make([]record.Record, n)
	for i := range records {
		records[i] = record.New(schema, record.Int64Value(int64(i)), record.MicrosValue(random.Int64N(int64(hours)*3600e6), true),
			record.StringValue([]string{"east", "west"}[i%2]), record.StringValue(fmt.Sprintf("%032x", random.Uint64())))
	}
	return records
}
