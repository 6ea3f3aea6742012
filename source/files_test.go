package source_test

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-ingest/weir/extractor"
	"github.com/weir-ingest/weir/format"
	"github.com/weir-ingest/weir/format/csv"
	jsonformat "github.com/weir-ingest/weir/format/json"
	"github.com/weir-ingest/weir/format/parquet"
	"github.com/weir-ingest/weir/format/text"
	"github.com/weir-ingest/weir/format/zstd"
	"github.com/weir-ingest/weir/internal/formattest"
	"github.com/weir-ingest/weir/record"
	"github.com/weir-ingest/weir/source"
	"github.com/weir-ingest/weir/state"
	"github.com/weir-ingest/weir/storage"
)

// output is an extractor.Output that keeps what it is given.
type output struct {
	formattest.Result
	marks    [][]byte
	marked   []int // the rows before each mark
	warnings []string
	progress int64
	onEmit   func() error
}

func (o *output) Emit(rec record.Record) error {
	if o.onEmit != nil {
		if err := o.onEmit(); err != nil {
			return err
		}
	}
	return o.Result.Emit(rec)
}

func (o *output) Advance(mark []byte) error {
	o.marks, o.marked = append(o.marks, append([]byte(nil), mark...)), append(o.marked, len(o.Records)+len(o.Rejects))
	return nil
}

func (o *output) Schema() *record.Schema { return o.Result.Schema }
func (o *output) Progress(done int64)    { o.progress = done }
func (o *output) Warn(message string)    { o.warnings = append(o.warnings, message) }

// rows returns the last column of each record.
func (o *output) rows() []string {
	var rows []string
	for _, rec := range o.Records {
		rows = append(rows, rec.Values[len(rec.Values)-1].String())
	}
	return rows
}

// job runs a file source as the runtime does, over files in memory unless it has a root.
type job struct {
	storage.Memory
	root  storage.Reader
	cfg   source.FilesConfig
	marks map[string]state.Watermark
}

func (j *job) put(name, content string) { j.WriteFile(name, []byte(content)) }
func (j *job) add(name, content string) { j.put(name, string(j.Files()[name])+content) }

func (j *job) source() source.Source {
	cfg := j.cfg
	cfg.Compressions = []format.Compression{zstd.Compression{}}
	cfg.Decoders = map[string]format.Decoder{
		".txt": text.Decoder{}, "CSV": csv.Decoder{}, ".jsonl": jsonformat.Decoder{}, ".parquet": parquet.Decoder{}, ".bin": text.WholeFile{},
	}
	if j.root == nil {
		j.root = &j.Memory
	}
	return source.Files(j.root, cfg)
}

func (j *job) plan(ctx context.Context) (state.Plan, error) {
	return j.source().Plan(ctx, state.Snapshot{Watermarks: j.marks})
}

func (j *job) planned(t *testing.T) []string {
	t.Helper()
	plan, err := j.plan(t.Context())
	require.NoError(t, err)
	var keys []string
	for _, unit := range plan.Units {
		keys = append(keys, unit.Key)
	}
	return keys
}

func (j *job) extract(ctx context.Context, unit state.WorkUnit, out *output) error {
	e, err := j.source().Extractor(ctx, unit)
	if err != nil {
		return err
	}
	return e.Extract(ctx, out)
}

// try runs the job, and keeps the watermarks if it succeeds.
func (j *job) try(ctx context.Context, out *output) error {
	plan, err := j.plan(ctx)
	if err != nil {
		return err
	}
	marks := map[string]state.Watermark{}
	maps.Copy(marks, j.marks)
	maps.Copy(marks, plan.Set)
	maps.DeleteFunc(marks, func(_ string, w state.Watermark) bool { return w.Value == nil })
	for _, unit := range plan.Units {
		before := len(out.marks)
		if err := j.extract(ctx, unit, out); err != nil {
			return err
		}
		if len(out.marks) > before {
			marks[unit.Key] = state.Watermark{Dataset: unit.Dataset, Value: out.marks[len(out.marks)-1]}
		}
	}
	stored, _ := json.Marshal(marks)
	j.marks = nil
	return json.Unmarshal(stored, &j.marks)
}

func (j *job) run(t *testing.T) *output {
	t.Helper()
	var out output
	require.NoError(t, j.try(t.Context(), &out))
	return &out
}

func (j *job) failure(t *testing.T) error { return j.try(t.Context(), new(output)) }

func TestPlanHasOneUnitAFileInOrder(t *testing.T) {
	declared := record.MustSchema(record.Col("n", record.Int64))
	j := job{cfg: source.FilesConfig{Dataset: "orders", Schema: declared}}
	j.put("b/z.csv", "n\n0042\n")
	j.put("a.csv", "n\n1\n")
	plan, err := j.plan(t.Context())
	require.NoError(t, err)
	for i := range plan.Units {
		plan.Units[i].End = nil
	}
	assert.Equal(t, state.Plan{
		Units:   []state.WorkUnit{{Key: "a.csv", Dataset: "orders", Size: 4}, {Key: "b/z.csv", Dataset: "orders", Size: 7}},
		Schemas: map[string]*record.Schema{"orders": declared},
		Sample:  true,
	}, plan)

	out := output{Result: formattest.Result{Schema: declared}}
	require.NoError(t, j.try(t.Context(), &out))
	assert.Equal(t, []string{"1", "42"}, out.rows())
	assert.Equal(t, record.Origin{Source: "b/z.csv", Position: 2}, out.Records[1].Origin)
	assert.EqualValues(t, 7, out.progress)
}

func TestWhatIsNoInputIsSkipped(t *testing.T) {
	j := job{cfg: source.FilesConfig{TempSuffixes: []string{".Wip"}}}
	for _, name := range []string{
		".a.csv", ".git/a.csv", "_SUCCESS", "d/_metadata", "d/_temporary/0/a.csv", "a.csv.tmp", "a.csv.PART", "a.csv._COPYING_",
		"a.csv~", "a.csv.wip", "a.csv.done", "~$a.csv", "Thumbs.db",
		"_a.csv", "_id=1/a.csv", "__HIVE_DEFAULT_PARTITION__/a.csv",
	} {
		j.put(name, "x")
	}
	j.put("empty.csv.gz", "")
	j.put("empty.xyz", "")
	assert.Equal(t, []string{"__HIVE_DEFAULT_PARTITION__/a.csv", "_a.csv", "_id=1/a.csv"}, j.planned(t))
}

func TestGlobs(t *testing.T) {
	type list = []string
	for _, c := range []struct{ include, exclude, want list }{
		{list{"*.csv"}, nil, list{"2026/01/c.csv", "2026/b.CSV", "a.csv", "old/2026/e.csv"}},
		{list{"/*.csv"}, nil, list{"a.csv"}},
		{list{"./2026/*.csv"}, nil, list{"2026/b.CSV"}},
		{list{"2026/**/*.csv"}, nil, list{"2026/01/c.csv", "2026/b.CSV"}},
		{list{"**/0?/*", "[a-b].txt"}, nil, list{"2026/01/c.csv", "2026/01/d.txt"}},
		{list{"*.csv"}, list{"old/", "c.*"}, list{"2026/b.CSV", "a.csv"}},
		{nil, list{"2026"}, list{"a.csv"}},
		{nil, list{"2026/**"}, list{"a.csv", "old/2026/e.csv"}},
	} {
		j := job{cfg: source.FilesConfig{Include: c.include, Exclude: c.exclude}}
		for _, name := range (list{"a.csv", "2026/b.CSV", "2026/01/c.csv", "2026/01/d.txt", "old/2026/e.csv"}) {
			j.put(name, "x")
		}
		assert.Equal(t, c.want, j.planned(t), "%q without %q", c.include, c.exclude)
	}
	for _, bad := range (list{"[a", "*.{csv,txt}"}) {
		assert.ErrorContains(t, (&job{cfg: source.FilesConfig{Exclude: list{bad}}}).failure(t), "source.filebased.exclude")
	}
}

func TestAnUnknownExtensionNamesTheFileAndTheKeys(t *testing.T) {
	var j job
	for i := range 7 {
		j.put(fmt.Sprintf("in/%d.dat.gz", i), "x")
	}
	err := j.failure(t)
	for _, want := range []string{"in/0.dat.gz, ", "and 2 more", "source.format", "source.filebased.exclude"} {
		assert.ErrorContains(t, err, want)
	}
	j.cfg.Decoder = text.Decoder{}
	assert.Len(t, j.planned(t), 7)
}

func TestAMissingRootOrDecoderIsAnError(t *testing.T) {
	j := job{root: storage.Local(filepath.Join(t.TempDir(), "typo"))}
	assert.ErrorIs(t, j.failure(t), os.ErrNotExist)
	assert.ErrorContains(t, j.failure(t), "typo")
	_, err := source.Files(&j.Memory, source.FilesConfig{}).Plan(t.Context(), state.Snapshot{})
	assert.ErrorContains(t, err, "needs a Decoder")
}

func TestANewFileWithAnOldTimeIsReadOnce(t *testing.T) {
	dir := t.TempDir()
	j := job{root: storage.Local(dir)}
	for _, year := range []int{2020, 1960} {
		name, at := filepath.Join(dir, fmt.Sprint(year, ".txt")), time.Date(year, 1, 1, 0, 0, 0, 0, time.UTC)
		require.NoError(t, os.WriteFile(name, fmt.Appendln(nil, year), 0o600))
		require.NoError(t, os.Chtimes(name, at, at))
		assert.Equal(t, []string{fmt.Sprint(year)}, j.run(t).rows())
	}
	assert.Empty(t, j.planned(t))
}

func TestANameThatIsNotUTF8IsRemembered(t *testing.T) {
	var j job
	j.put("caf\xe9.txt", "a\n")
	assert.Equal(t, []string{"a"}, j.run(t).rows())
	assert.Empty(t, j.planned(t))
}

func TestMinimumAge(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		j := job{cfg: source.FilesConfig{MinAge: time.Minute}}
		j.put("a.txt", "a\n")
		time.Sleep(59 * time.Second)
		assert.Empty(t, j.planned(t))
		time.Sleep(time.Second)
		assert.Equal(t, []string{"a.txt"}, j.planned(t))
	})
}

func TestDoneMarkers(t *testing.T) {
	var j job
	for _, name := range []string{"a.txt", "a.txt.ok", "b.txt", "b.ok", "c.txt", "x/d.txt", "x/y/e.txt", "z/f.txt"} {
		j.put(name, "x")
	}
	j.cfg = source.FilesConfig{DoneSuffix: ".ok"}
	assert.Equal(t, []string{"a.txt", "b.txt"}, j.planned(t))
	j.put("x/READY", "x")
	j.cfg = source.FilesConfig{DoneFile: "READY"}
	assert.Equal(t, []string{"x/d.txt", "x/y/e.txt"}, j.planned(t))
	assert.Empty(t, j.run(t).warnings, "a file that is done needs no last line break")
}

func TestASnapshotReadsEverythingAndReplaces(t *testing.T) {
	j := job{cfg: source.FilesConfig{Snapshot: true}}
	plan, err := j.plan(t.Context())
	require.NoError(t, err)
	assert.Equal(t, []string{""}, plan.Replace, "also without files")
	j.put("a.txt", "a\n")
	j.put("b.txt", "b\n")
	j.run(t)
	j.put("b.txt", "B\n")
	assert.Equal(t, []string{"a", "B"}, j.run(t).rows())

	j.cfg.DoneFile = "_SUCCESS"
	assert.ErrorContains(t, j.failure(t), "a snapshot without it would drop its rows")
}

func TestFilesThatAreGoneAreForgottenOnRequest(t *testing.T) {
	var j job
	for _, name := range []string{"gone.txt", "excluded.txt", "below/a.txt"} {
		j.put(name, "x\n")
	}
	j.run(t)
	require.NoError(t, j.Remove(t.Context(), "gone.txt"))
	j.run(t)
	assert.Len(t, j.marks, 3)

	j.cfg = source.FilesConfig{ForgetGone: true, TopOnly: true, Exclude: []string{"excluded.*"}}
	j.put("below/new.txt", "x\n")
	assert.Empty(t, j.run(t).rows())
	assert.Len(t, j.marks, 2)
	assert.NotContains(t, j.marks, "gone.txt")
}

func TestReplayUsesTheFilesDecoderAndPrefix(t *testing.T) {
	j := job{cfg: source.FilesConfig{Schema: record.MustSchema(record.Col("id", record.Int64), record.Col("n", record.Int64))}}
	j.WriteFile("a.csv.gz", compress(t, format.Gzip{}, "id,n\n1,2\n2,12x\n"))
	out := output{Result: formattest.Result{Schema: j.cfg.Schema}}
	require.NoError(t, j.try(t.Context(), &out))
	require.Len(t, out.Rejects, 1)

	j.cfg.Schema = record.MustSchema(record.Col("id", record.Int64), record.Col("n", record.String))
	again := output{Result: formattest.Result{Schema: j.cfg.Schema}}
	require.NoError(t, j.source().(source.Replayer).Replay(t.Context(), "", out.Rejects[0], &again))
	assert.Equal(t, []string{`{"id":2,"n":"12x"}`}, again.Lines())
}

func TestFuncReadsFromItsWatermark(t *testing.T) {
	src := source.Func(func(_ context.Context, since []byte, out extractor.Output) error {
		return out.Advance(append(since, '+'))
	})
	marks := map[string]state.Watermark{}
	for _, want := range []string{"+", "++"} {
		plan, err := src.Plan(t.Context(), state.Snapshot{Watermarks: marks})
		require.NoError(t, err)
		e, err := src.Extractor(t.Context(), plan.Units[0])
		require.NoError(t, err)
		var out output
		require.NoError(t, e.Extract(t.Context(), &out))
		assert.Equal(t, want, string(out.marks[0]))
		marks[plan.Units[0].Key] = state.Watermark{Value: out.marks[0]}
	}
}

// BenchmarkPlan compares planning over files that were all read with listing them.
func BenchmarkPlan(b *testing.B) {
	dir := b.TempDir()
	for i := range 100_000 {
		folder := filepath.Join(dir, fmt.Sprint(i/1000))
		require.NoError(b, os.MkdirAll(folder, 0o700))
		require.NoError(b, os.WriteFile(filepath.Join(folder, fmt.Sprint(i, ".txt")), []byte("x\n"), 0o600))
	}
	j := job{root: storage.Local(dir)}
	require.NoError(b, j.try(b.Context(), new(output)))
	b.Run("list", func(b *testing.B) {
		for b.Loop() {
			require.NoError(b, j.root.List(b.Context(), ".", true, func(storage.Info) error { return nil }))
		}
	})
	b.Run("plan", func(b *testing.B) {
		for b.Loop() {
			plan, err := j.plan(b.Context())
			require.NoError(b, err)
			require.Empty(b, plan.Units)
		}
	})
}
