package runtime_test

import (
	"context"
	"io"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-ingest/weir/fork"
	"github.com/weir-ingest/weir/format/json"
	"github.com/weir-ingest/weir/publisher"
	"github.com/weir-ingest/weir/qualitycheck"
	"github.com/weir-ingest/weir/runtime"
	"github.com/weir-ingest/weir/state"
	"github.com/weir-ingest/weir/storage"
	"github.com/weir-ingest/weir/weirtest"
	"github.com/weir-ingest/weir/writer"
)

func spoolFiles(store *state.FileStore) []string {
	names := slices.Collect(maps.Keys(store.FS().(*storage.Memory).Files()))
	return slices.DeleteFunc(names, func(name string) bool { return !strings.HasSuffix(name, ".spool") })
}

// lockless is a store whose lock has always just expired.
type lockless struct{ *state.FileStore }

func (lockless) Lock(ctx context.Context, job string) (io.Closer, error) {
	return state.Memory().Lock(ctx, job)
}

func TestOneRunAtATime(t *testing.T) {
	sink, src := new(weirtest.Sink), &spans{units: []span{{"", 1, 1, 0}}}
	job := build(t, weirtest.NewJob(src).To(sink, sink))
	src.before = func(ctx context.Context, _ int64) error {
		_, err := job.Run(ctx)
		assert.ErrorIs(t, err, storage.ErrLocked)
		return nil
	}
	succeed(t, job)
	assert.Equal(t, []int64{1}, idsIn(sink))
}

func TestARunThatLostItsLockCannotCommit(t *testing.T) {
	for name, rival := range map[string][]span{"the rival commits": {{"", 1, 3, 0}}, "the rival only takes over": nil} {
		t.Run(name, func(t *testing.T) {
			sink, store := new(weirtest.Sink), lockless{state.Memory()}
			second := build(t, weirtest.NewJob(&spans{units: rival}).State(store).To(sink, sink))
			src := &spans{units: []span{{"", 1, 3, 0}}, before: func(ctx context.Context, id int64) (err error) {
				if id == 1 {
					_, err = second.Run(ctx)
				}
				return err
			}}
			_, err := build(t, weirtest.NewJob(src).State(store).To(sink, sink)).Run(t.Context())
			require.ErrorIs(t, err, runtime.ErrSuperseded)
			assert.Len(t, idsIn(sink), 3*len(rival))
		})
	}
}

func TestLostStateIsARefusal(t *testing.T) {
	src, out := weirtest.NewSource(items(1, 2)...), new(storage.Memory)
	withNewState := func() *runtime.Job {
		return build(t, weirtest.NewJob(src).To(writer.Files(json.Encoder{}, writer.FilesConfig{}), publisher.Directory(out)))
	}
	succeed(t, withNewState())
	job := withNewState()
	_, err := job.Run(t.Context())
	require.ErrorIs(t, err, publisher.ErrMarker)
	assert.ErrorContains(t, err, "weir state reset")
	assert.Len(t, linesIn(out, ""), 2)

	require.NoError(t, job.Reset(t.Context()))
	succeed(t, job)
	assert.Len(t, linesIn(out, ""), 4)
}

func TestAnEmptiedSinkIsARefusalEvenWithNothingNew(t *testing.T) {
	src, store, first, emptied := weirtest.NewSource(items(1, 2)...), state.Memory(), new(weirtest.Sink), new(weirtest.Sink)
	succeed(t, build(t, weirtest.NewJob(src).State(store).To(first, first)))
	job := build(t, weirtest.NewJob(src).State(store).To(emptied, emptied))
	_, err := job.Run(t.Context())
	require.ErrorIs(t, err, publisher.ErrMarker)

	require.NoError(t, job.AcceptMarkers(t.Context()))
	src.Add(item{3})
	succeed(t, job)
	assert.Equal(t, []int64{3}, idsIn(emptied))
}

func TestEmptiedRejectsAreAWarning(t *testing.T) {
	src, store, sink := weirtest.NewSource(items(1, 2)...), state.Memory(), new(weirtest.Sink)
	withNewRejects := func() *runtime.Job {
		return build(t, weirtest.NewJob(src).State(store).CheckRows(qualitycheck.Range("id", 1, 1), qualitycheck.Reject).To(sink, sink))
	}
	succeed(t, withNewRejects())
	src.Add(item{3})
	job := withNewRejects()
	assert.Len(t, succeed(t, job).Warnings, 1)
	assert.Len(t, rejectsOf(t, job), 1)
	assert.Empty(t, succeed(t, job).Warnings)
}

func TestResetOfOneDataset(t *testing.T) {
	sink := new(weirtest.Sink)
	job := build(t, weirtest.NewJob(&spans{units: []span{{"a", 1, 2, 0}, {"b", 3, 4, 0}}}).To(sink, sink))
	succeed(t, job)
	require.ErrorContains(t, job.Reset(t.Context(), "c"), `no dataset "c"; it has ["a" "b"]`)
	require.NoError(t, job.Reset(t.Context(), "b"))
	succeed(t, job)
	assert.Equal(t, []int64{1, 2, 3, 4, 3, 4}, idsIn(sink))
}

// flaky is a sink whose Publish fails while err is set.
type flaky struct {
	weirtest.Sink
	err error
}

func (f *flaky) Publish(ctx context.Context, commit publisher.Commit) error {
	if f.err != nil {
		return f.err
	}
	return f.Sink.Publish(ctx, commit)
}

// stuck leaves a commit pending, with the sink of the first or the second branch down.
func stuck(t *testing.T, down int) (*runtime.Job, *[2]flaky) {
	var sinks [2]flaky
	sinks[down].err = errBoom
	job := build(t, weirtest.NewJob(weirtest.NewSource(items(1, 3)...)).
		Fork(fork.All(), runtime.NewBranch("first").To(&sinks[0], &sinks[0]), runtime.NewBranch("second").To(&sinks[1], &sinks[1])))
	_, err := job.Run(t.Context())
	require.ErrorContains(t, err, "weir state abandon")
	return job, &sinks
}

func TestAPendingCommitIsFinishedByTheNextRun(t *testing.T) {
	job, sinks := stuck(t, 1)
	remembered, err := job.State(t.Context())
	require.NoError(t, err)
	assert.Equal(t, map[string]int64{"first": 3, "second": 3}, remembered.PendingRecords)
	require.ErrorIs(t, job.Reset(t.Context()), errBoom)

	sinks[1].err = nil
	receipt := succeed(t, job)
	assert.Equal(t, []int64{6, 0}, []int64{receipt.Recovered, receipt.Read})
	assert.Equal(t, idRange(1, 3), idsIn(&sinks[0].Sink))
	assert.Equal(t, idRange(1, 3), idsIn(&sinks[1].Sink))
}

func TestAbandon(t *testing.T) {
	for down, wantSecond := range [][]int64{idRange(1, 3), nil} {
		job, sinks := stuck(t, down)
		lost, err := job.Abandon(t.Context(), []string{"first", "second"}[down])
		require.NoError(t, err)
		assert.EqualValues(t, 3-len(wantSecond), lost)
		sinks[down].err = nil
		succeed(t, job)
		assert.Equal(t, idRange(1, 3), idsIn(&sinks[0].Sink))
		assert.Equal(t, wantSecond, idsIn(&sinks[1].Sink))
		_, err = job.Abandon(t.Context())
		assert.ErrorContains(t, err, "no commit is pending")
	}
}

// listening is a source that notes the watermarks that it is told of.
type listening struct {
	spans
	told []string
}

func (l *listening) Committed(_ context.Context, now state.Snapshot) error {
	l.told = append(l.told, string(now.Watermarks["from-1"].Value))
	return nil
}

func TestTheSourceHearsOnlyOfFinishedCommits(t *testing.T) {
	src, sink := &listening{spans: spans{units: []span{{"", 1, 3, 0}}}}, &flaky{err: errBoom}
	job := build(t, weirtest.NewJob(src).To(sink, sink))
	_, err := job.Run(t.Context())
	require.ErrorIs(t, err, errBoom)
	assert.Equal(t, []string{""}, src.told)
	sink.err = nil
	succeed(t, job)
	assert.Equal(t, []string{"", "3"}, src.told)
}

// late is a store whose writes, from the given one on, time out and have not arrived yet.
type late struct {
	*state.FileStore
	from, writes int
	inFlight     state.Saved
}

func (l *late) Swap(ctx context.Context, job string, change state.Saved) (string, error) {
	if l.writes++; l.writes < l.from {
		return l.FileStore.Swap(ctx, job, change)
	}
	l.inFlight = change
	return "", errBoom
}

func TestACommitPointThatArrivesLateIsHonoured(t *testing.T) {
	src, store, out := weirtest.NewSource(items(1, 3)...), &late{FileStore: state.Memory(), from: 2}, new(storage.Memory)
	to := func(b *runtime.Builder) *runtime.Job {
		return build(t, b.To(writer.Files(json.Encoder{}, writer.FilesConfig{}), publisher.Directory(out)))
	}
	_, err := to(weirtest.NewJob(src).State(store)).Run(t.Context())
	require.ErrorIs(t, err, errBoom)
	_, err = store.FileStore.Swap(t.Context(), "test", store.inFlight)
	require.NoError(t, err)
	assert.EqualValues(t, 3, succeed(t, to(weirtest.NewJob(src).State(store.FileStore))).Recovered)
	assert.Len(t, linesIn(out, ""), 3)
}

func TestJobsThatShareAPlaceLeaveEachOthersStagingAlone(t *testing.T) {
	out := new(storage.Memory)
	named := func(name string, src *spans) *runtime.Job {
		return build(t, runtime.NewJob(name).Source(src).State(state.Memory()).Config(runtime.Config{SegmentBytes: 1}).
			To(writer.Files(json.Encoder{}, writer.FilesConfig{}), publisher.Directory(out)))
	}
	other := named("other", &spans{units: []span{{"", 1, 1, 0}}})
	succeed(t, named("one", &spans{units: []span{{"", 1, 2, 0}}, before: func(ctx context.Context, _ int64) error {
		_, err := other.Run(ctx)
		return err
	}}))
	assert.Len(t, linesIn(out, ""), 3)
}
