package runtime_test

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/weir-ingest/weir/converter"
	"github.com/weir-ingest/weir/extractor"
	"github.com/weir-ingest/weir/fault"
	"github.com/weir-ingest/weir/fork"
	"github.com/weir-ingest/weir/qualitycheck"
	"github.com/weir-ingest/weir/record"
	"github.com/weir-ingest/weir/runtime"
	"github.com/weir-ingest/weir/source"
	"github.com/weir-ingest/weir/state"
	"github.com/weir-ingest/weir/weirtest"
)

func TestCommitPolicies(t *testing.T) {
	for policy, want := range map[runtime.CommitPolicy][]int64{
		runtime.CommitFull:       nil,
		runtime.CommitSuccessful: slices.Concat(idRange(1, 10), idRange(21, 30)),
		runtime.CommitPartial:    slices.Concat(idRange(1, 14), idRange(21, 30)),
	} {
		for _, size := range []int64{0, 10} { // a task for each unit, and one pack
			t.Run(fmt.Sprint(policy, size), func(t *testing.T) {
				src := &spans{units: []span{{"a", 1, 10, size}, {"a", 11, 20, size}, {"a", 21, 30, size}, {"b", 31, 32, size}}, before: failAt(15, -1, errBoom)}
				sink := new(weirtest.Sink)
				job := build(t, weirtest.NewJob(src).To(sink, sink).Config(runtime.Config{Commit: policy}))

				receipt, err := job.Run(t.Context())
				require.ErrorIs(t, err, errBoom)
				assert.ErrorContains(t, err, "a: from-11: boom")
				assert.Equal(t, want, idsIn(sink, "a"))
				assert.Equal(t, idRange(31, 32), idsIn(sink, "b"), "another dataset is not held back")
				assert.Equal(t, runtime.Partial, receipt.Status)
				assert.EqualValues(t, len(want)+2, receipt.Written)

				src.before = nil
				succeed(t, job)
				assert.ElementsMatch(t, idRange(1, 32), idsIn(sink))
				if policy != runtime.CommitFull {
					stoppedAt := map[runtime.CommitPolicy]string{runtime.CommitSuccessful: "10", runtime.CommitPartial: "14"}[policy]
					assert.Equal(t, []state.WorkUnit{{Key: "from-11", Dataset: "a", Size: size, Start: []byte(stoppedAt), End: []byte("20")}}, src.prev.Unfinished)
				}
				assert.Zero(t, succeed(t, job).Commits)
				assert.Empty(t, src.prev.Unfinished)
			})
		}
	}
}

func TestReplacingIsAllOrNothing(t *testing.T) {
	src := &spans{units: []span{{"", 1, 3, 0}}, replace: []string{""}}
	sink := new(weirtest.Sink)
	job := build(t, weirtest.NewJob(src).To(sink, sink).Config(runtime.Config{Commit: runtime.CommitPartial, SegmentBytes: 1}))
	succeed(t, job)

	src.units, src.before = []span{{"", 11, 12, 0}, {"", 13, 14, 0}, {"", 15, 16, 0}}, failAt(14, 1, errBoom)
	receipt, err := job.Run(t.Context())
	require.ErrorIs(t, err, errBoom)
	assert.Equal(t, runtime.Failed, receipt.Status)
	assert.Equal(t, idRange(1, 3), idsIn(sink))

	succeed(t, job)
	assert.Equal(t, idRange(11, 16), idsIn(sink))

	src.units = nil
	assert.True(t, succeed(t, job).Datasets[0].Replaced)
	assert.Empty(t, idsIn(sink))
}

func TestDatasetsThatShareAUnitCommitTogether(t *testing.T) {
	toShared := converter.Func(func(_ context.Context, in *record.Schema) (converter.Step, error) {
		shared := in.WithDataset("shared")
		return converter.Step{Convert: func(rec record.Record, emit func(record.Record)) error {
			if rec.Values[0].Int() < 10 {
				rec.Schema = shared
			}
			emit(rec)
			return nil
		}}, nil
	})
	src := &spans{units: []span{{"a", 1, 2, 0}, {"shared", 11, 12, 0}, {"c", 21, 22, 0}}, before: failAt(12, 1, errBoom)}
	sink := new(weirtest.Sink)
	job := build(t, weirtest.NewJob(src).Convert(toShared).To(sink, sink))
	_, err := job.Run(t.Context())
	require.ErrorIs(t, err, errBoom)
	assert.Equal(t, idRange(21, 22), idsIn(sink))
	succeed(t, job)
	assert.Equal(t, []int64{1, 2, 11, 12}, idsIn(sink, "shared"))
}

func TestARetryResumesAfterTheLastSealedSegment(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		src := &spans{units: []span{{"", 1, 10, 0}}, before: failAt(7, 3, fault.Transient(errBoom))}
		sink := new(weirtest.Sink)
		job := build(t, weirtest.NewJob(src).To(sink, sink).Config(runtime.Config{SegmentBytes: 4 * itemBytes()}))
		began := time.Now()
		receipt := succeed(t, job)
		assert.Equal(t, idRange(1, 10), idsIn(sink))
		assert.Equal(t, 3, receipt.Retries)
		assert.EqualValues(t, 10, receipt.Read)
		assert.Equal(t, []int{1, 4, 1}, []int{src.reads[4], src.reads[5], src.reads[7]})
		assert.InDelta(t, 6.125, time.Since(began).Seconds(), 0.875, "1, 2 and 4 s, less a quarter at most")
	})
}

func TestRetriesEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for retries, want := range map[int]int{-1: 0, 0: 3, 5: 5} {
			src := &spans{units: []span{{"", 1, 3, 0}}, before: failAt(2, -1, fault.Transient(errBoom))}
			sink := new(weirtest.Sink)
			receipt, err := build(t, weirtest.NewJob(src).To(sink, sink).Config(runtime.Config{Retries: retries})).Run(t.Context())
			require.ErrorIs(t, err, errBoom)
			assert.Equal(t, want, receipt.Retries)
			assert.Equal(t, []runtime.Failure{{Stage: runtime.StageExtract, Dataset: "test", Unit: "from-1", Message: "from-1: boom", Transient: true}}, receipt.Errors)
		}
	})
}

func TestSmallUnitsShareWriters(t *testing.T) {
	src := new(spans)
	for id := range int64(1000) {
		src.units = append(src.units, span{"", id + 1, id + 1, 100})
	}
	sink := new(weirtest.Sink)
	receipt := succeed(t, build(t, weirtest.NewJob(src).To(sink, sink).Config(runtime.Config{Parallelism: 2})))
	assert.Equal(t, idRange(1, 1000), idsIn(sink))
	assert.Equal(t, []int{1000, 2, 2}, []int{receipt.Units, receipt.Tasks, receipt.Files})
}

func TestTaskAndRunPolicies(t *testing.T) {
	three := []span{{"", 1, 3, 0}}
	for name, c := range map[string]struct {
		add  func(*runtime.Builder) *runtime.Builder
		want string
	}{
		"task": {func(b *runtime.Builder) *runtime.Builder {
			return b.CheckTask(qualitycheck.MinRows(4), qualitycheck.Fail)
		}, "min-rows"},
		"run": {func(b *runtime.Builder) *runtime.Builder {
			return b.CheckRun(qualitycheck.MinRows(4), qualitycheck.Fail)
		}, "the run: min-rows"},
		"row": {func(b *runtime.Builder) *runtime.Builder {
			return b.CheckRows(qualitycheck.Range("id", 1, 2), qualitycheck.Fail)
		}, `{"id":3}`},
	} {
		t.Run(name, func(t *testing.T) {
			sink := new(weirtest.Sink)
			config := runtime.Config{Commit: runtime.CommitPartial, SegmentBytes: 1 << 20}
			_, err := build(t, c.add(weirtest.NewJob(&spans{units: three})).To(sink, sink).Config(config)).Run(t.Context())
			require.ErrorContains(t, err, c.want)
			assert.Empty(t, idsIn(sink))
		})
	}

	sink := new(weirtest.Sink)
	var seen qualitycheck.Stats
	receipt := succeed(t, build(t, weirtest.NewJob(&spans{units: three}).To(sink, sink).
		CheckRows(qualitycheck.Range("id", 1, 2), qualitycheck.Warn).
		CheckTask(qualitycheck.TaskFunc(func(_ context.Context, stats qualitycheck.Stats) error { seen = stats; return errBoom }), qualitycheck.Warn)))
	assert.Equal(t, qualitycheck.Stats{Dataset: "test", Read: 3, Written: 3, Filled: map[string]int64{"id": 3}, Final: true}, seen)
	assert.Len(t, receipt.Warnings, 2)
	assert.Equal(t, idRange(1, 3), idsIn(sink))

	sink = new(weirtest.Sink)
	_, err := build(t, weirtest.NewJob(weirtest.NewSource[item]()).To(sink, sink).CheckTask(qualitycheck.MinRows(1), qualitycheck.Fail)).Run(t.Context())
	assert.ErrorContains(t, err, "min-rows", "an empty task is judged too")
}

func TestAFailedPolicyWithholdsSealedSegments(t *testing.T) {
	sink := new(weirtest.Sink)
	config := runtime.Config{Commit: runtime.CommitSuccessful, SegmentBytes: 1}
	_, err := build(t, weirtest.NewJob(weirtest.NewSource(items(1, 5)...)).To(sink, sink).Config(config).
		CheckTask(qualitycheck.MinRows(6), qualitycheck.Fail)).Run(t.Context())
	require.Error(t, err)
	assert.Empty(t, idsIn(sink))
}

func TestRowsAfterTheLastWatermarkAreAnError(t *testing.T) {
	src := source.Func(func(_ context.Context, _ []byte, out extractor.Output) error {
		emit, _ := extractor.Structs[item](out)
		_, _, _ = emit(item{1}), out.Advance([]byte("1")), emit(item{2})
		return nil
	})
	sink := new(weirtest.Sink)
	_, err := build(t, weirtest.NewJob(src).To(sink, sink)).Run(t.Context())
	require.ErrorContains(t, err, "after its last Advance")
	assert.Empty(t, idsIn(sink))
}

func TestAnySettingsAndFailuresGiveEachRowOnce(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		src, last := new(spans), int64(0)
		for range rapid.IntRange(1, 6).Draw(rt, "units") {
			n := rapid.Int64Range(1, 8).Draw(rt, "rows")
			src.units = append(src.units, span{rapid.SampledFrom([]string{"a", "b"}).Draw(rt, "dataset"), last + 1, last + n, rapid.Int64Range(0, 1).Draw(rt, "size")})
			last += n
		}
		sink, store := new(weirtest.Sink), state.Memory()
		for run := range 4 {
			mark := rapid.SampledFrom([]func(error) error{fault.Transient, fault.Fatal}).Draw(rt, "mark")
			inSource := failAt(rapid.Int64Range(0, last).Draw(rt, "source"), rapid.IntRange(-1, 2).Draw(rt, "times"), mark(errBoom))
			inBranch := failAt(rapid.Int64Range(0, last).Draw(rt, "branch"), rapid.IntRange(-1, 2).Draw(rt, "times"), mark(errBoom))
			if src.before = inSource; run == 3 {
				src.before, inBranch = nil, failAt(0, 0, nil)
			}
			before := len(idsIn(sink))
			job, err := weirtest.NewJob(src).State(store).
				Fork(fork.All(), runtime.NewBranch("only").To(sink, sink).
					CheckRows(qualitycheck.StructFunc(func(row item) error { return inBranch(t.Context(), row.ID) }), qualitycheck.Fail)).
				Config(runtime.Config{
					Commit:       rapid.SampledFrom([]runtime.CommitPolicy{"full", "successful", "partial"}).Draw(rt, "policy"),
					SegmentBytes: rapid.SampledFrom([]int64{1, 3 * itemBytes(), 0}).Draw(rt, "segment"),
					QueueBytes:   rapid.SampledFrom([]int64{1, 0}).Draw(rt, "queue"),
					Backoff:      1,
				}).Build()
			require.NoError(rt, err)
			receipt, _ := job.Run(t.Context())
			require.EqualValues(rt, len(idsIn(sink))-before, receipt.Written)
		}
		require.ElementsMatch(rt, idRange(1, last), idsIn(sink))
	})
}
