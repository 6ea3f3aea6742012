package runtime_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-ingest/weir/converter"
	"github.com/weir-ingest/weir/fork"
	"github.com/weir-ingest/weir/publisher"
	"github.com/weir-ingest/weir/qualitycheck"
	"github.com/weir-ingest/weir/record"
	"github.com/weir-ingest/weir/runtime"
	"github.com/weir-ingest/weir/state"
	"github.com/weir-ingest/weir/weirtest"
	"github.com/weir-ingest/weir/writer"
)

// checkedSpool is a writer that calls check on each row.
func checkedSpool(check func(record.Record) error) writer.DataWriterBuilder {
	return writer.Spool(func(context.Context, writer.Target) (func(record.Record) error, error) { return check, nil })
}

func TestBuildReportsEveryProblem(t *testing.T) {
	_, err := runtime.NewJob("j").
		CheckRows(qualitycheck.NotNull("a"), qualitycheck.Reject).
		CheckTask(qualitycheck.MinRows(1), qualitycheck.Reject).
		Fork(fork.All(), runtime.NewBranch("x"), runtime.NewBranch("x")).
		Config(runtime.Config{Commit: "most"}).
		Build()
	for _, problem := range []string{"no source", "no state", "no place for them", "not reject", "used twice", "needs a writer", `"most"`} {
		assert.ErrorContains(t, err, problem)
	}
}

func TestEachStageBalances(t *testing.T) {
	triple := converter.Func(func(context.Context, *record.Schema) (converter.Step, error) {
		return converter.Step{Convert: func(in record.Record, emit func(record.Record)) error {
			id, values := in.Values[0].Int(), make([]record.Value, 1) // reused, so it must be copied
			for i := range int64(3) {
				if id == 2 && i == 2 {
					return errBoom
				}
				values[0] = record.Int64Value(10*id + i)
				emit(record.Record{Values: values})
			}
			return nil
		}}, nil
	})
	even, odd := new(weirtest.Sink), new(weirtest.Sink)
	refuse31 := checkedSpool(func(rec record.Record) error {
		if rec.Values[0].Int() == 31 {
			return errors.New("too odd")
		}
		return nil
	})
	job := build(t, weirtest.NewJob(weirtest.NewSource(items(1, 4)...)).
		Convert(converter.Filter(func(row item) bool { return row.ID < 4 }), triple).
		Fork(fork.ByStruct(map[string]func(item) bool{
			"even": func(row item) bool { return row.ID%2 == 0 && row.ID != 32 },
			"odd":  func(row item) bool { return row.ID%2 == 1 },
		}), runtime.NewBranch("even").To(even, even), runtime.NewBranch("odd").To(refuse31, odd)))
	receipt := succeed(t, job)

	assert.Equal(t, []int64{10, 12, 30}, idsIn(even))
	assert.Equal(t, []int64{11}, idsIn(odd), "no output of the input that failed")
	var balances [][5]int64
	for _, s := range receipt.Stages {
		balances = append(balances, [5]int64{s.In, s.Passed, s.Filtered, s.Rejected, s.Out})
	}
	assert.Equal(t, [][5]int64{{4, 4, 0, 0, 4}, {4, 3, 1, 0, 3}, {3, 2, 0, 1, 6}, {6, 5, 1, 0, 5}, {3, 3, 0, 0, 3}, {2, 1, 0, 1, 1}}, balances)
	assert.Equal(t, []int64{4, 4, 2, 2}, []int64{receipt.Read, receipt.Written, receipt.Rejected, receipt.Filtered})

	rejects := rejectsOf(t, job)
	require.Len(t, rejects, 2)
	assert.Equal(t, []any{runtime.StageConvert, "", `{"id":2}`, int64(2)}, []any{rejects[0].Stage, rejects[0].Branch, string(rejects[0].Record), rejects[0].Position})
	assert.Equal(t, []any{runtime.StageWrite, "odd", `{"id":31}`, int64(3)}, []any{rejects[1].Stage, rejects[1].Branch, string(rejects[1].Record), rejects[1].Position})
}

func TestHeldBackRowsAreFlushedIntoTheirSegment(t *testing.T) {
	sum := converter.Func(func(context.Context, *record.Schema) (converter.Step, error) {
		var total int64
		return converter.Step{
			Convert: func(in record.Record, _ func(record.Record)) error { total += in.Values[0].Int(); return nil },
			Flush: func(emit func(record.Record)) error {
				emit(record.Record{Values: []record.Value{record.Int64Value(total)}})
				total = 0
				return nil
			},
		}, nil
	})
	sink := new(weirtest.Sink)
	succeed(t, build(t, weirtest.NewJob(weirtest.NewSource(items(1, 5)...)).Convert(sum).To(sink, sink).Config(runtime.Config{SegmentBytes: 2 * itemBytes()})))
	assert.Equal(t, []int64{3, 7, 5}, idsIn(sink))
}

func TestOneFailedBranchPublishesNeither(t *testing.T) {
	good, bad := new(weirtest.Sink), new(weirtest.Sink)
	broken := writer.Spool(func(context.Context, writer.Target) (func(record.Record) error, error) { return nil, errBoom })
	job := build(t, weirtest.NewJob(weirtest.NewSource(items(1, 3)...)).
		Fork(fork.All(), runtime.NewBranch("good").To(good, good), runtime.NewBranch("bad").To(broken, bad)))
	_, err := job.Run(t.Context())
	require.ErrorIs(t, err, errBoom)
	assert.ErrorContains(t, err, "branch bad")
	assert.Empty(t, idsIn(good))
	remembered, err := job.State(t.Context())
	require.NoError(t, err)
	assert.Empty(t, remembered.Watermarks)
}

func TestAPanicFailsTheTaskOnly(t *testing.T) {
	explode := converter.Filter(func(item) bool { panic("oops") })
	sink := new(weirtest.Sink)
	rows := func() *runtime.Builder { return weirtest.NewJob(weirtest.NewSource(items(1, 3)...)) }
	for name, b := range map[string]*runtime.Builder{
		"source":    weirtest.NewJob(&spans{units: []span{{"", 1, 2, 0}}, before: func(context.Context, int64) error { panic("oops") }}).To(sink, sink),
		"trunk":     rows().Convert(explode).To(sink, sink),
		"branch":    rows().Fork(fork.All(), runtime.NewBranch("b").Convert(explode).To(sink, sink)),
		"writer":    rows().To(checkedSpool(func(record.Record) error { panic("oops") }), sink),
		"publisher": rows().To(sink, publisher.Func(func(context.Context, publisher.Commit) error { panic("oops") })),
	} {
		receipt, err := build(t, b).Run(t.Context())
		assert.ErrorContains(t, err, "panic: oops", name)
		assert.Equal(t, runtime.Failed, receipt.Status, name)
	}
}

func TestASlowSinkHoldsTheSourceBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var read atomic.Int64
		src := &spans{units: []span{{"", 1, 10_000, 0}}, before: func(context.Context, int64) error { read.Add(1); return nil }}
		release := make(chan struct{})
		stuck, sink := checkedSpool(func(record.Record) error { <-release; return nil }), new(weirtest.Sink)
		job := build(t, weirtest.NewJob(src).To(stuck, sink).Config(runtime.Config{QueueBytes: 100 * (itemBytes() + 64)}))
		go func() {
			time.Sleep(time.Minute)
			assert.InDelta(t, 100, read.Load(), 5)
			close(release)
		}()
		times := succeed(t, job).Times
		assert.Len(t, idsIn(sink), 10_000)
		assert.Equal(t, runtime.Times{Wait: time.Minute, Write: time.Minute}, times)
	})
}

func TestTimeIsPutDownToItsStage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		src := &spans{units: []span{{"", 1, 10, 0}}, before: func(context.Context, int64) error { time.Sleep(time.Second); return nil }}
		sink := new(weirtest.Sink)
		times := succeed(t, build(t, weirtest.NewJob(src).To(sink, sink).
			Convert(converter.Filter(func(item) bool { time.Sleep(2 * time.Second); return true })).
			CheckRows(qualitycheck.RowFunc(func(record.Record) error { time.Sleep(3 * time.Second); return nil }), qualitycheck.Fail))).Times
		assert.Equal(t, runtime.Times{Extract: 10 * time.Second, Convert: 20 * time.Second, Check: 30 * time.Second}, times)
	})
}

func TestRateLimits(t *testing.T) {
	for _, config := range []runtime.Config{{RowsPerSecond: 100}, {BytesPerSecond: 100 * float64(itemBytes())}} {
		synctest.Test(t, func(t *testing.T) {
			sink := new(weirtest.Sink)
			src := &spans{units: []span{{"", 1, 500, 0}, {"", 501, 1000, 0}}}
			assert.InDelta(t, 10, succeed(t, build(t, weirtest.NewJob(src).To(sink, sink).Config(config))).Duration.Seconds(), 0.1)
			assert.Len(t, idsIn(sink), 1000)
		})
	}
}

func TestCancellingEndsTheRunAndLeavesNothing(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	src := &spans{units: []span{{"", 1, 1 << 60, 0}}, before: func(_ context.Context, id int64) error {
		if id == 10 {
			cancel()
		}
		return nil
	}}
	sink, store := new(weirtest.Sink), state.Memory()
	receipt, err := build(t, weirtest.NewJob(src).State(store).To(sink, sink).Config(runtime.Config{SegmentBytes: 1})).Run(ctx)
	require.ErrorIs(t, err, context.Canceled)
	assert.Equal(t, runtime.Failed, receipt.Status)
	assert.Empty(t, idsIn(sink))
	assert.Empty(t, spoolFiles(store))
}

func TestEvents(t *testing.T) {
	var kinds []runtime.EventKind
	var last runtime.Event
	sink := new(weirtest.Sink)
	receipt := succeed(t, build(t, weirtest.NewJob(&spans{units: []span{{"", 1, 3, 77}}}).To(sink, sink).OnEvent(func(e runtime.Event) {
		if last = e; e.Kind != runtime.TaskProgress {
			kinds = append(kinds, e.Kind)
		}
	})))
	assert.Equal(t, []runtime.EventKind{
		runtime.RunStarted, runtime.RunPlanned, runtime.TaskStarted, runtime.SegmentSealed, runtime.TaskFinished,
		runtime.CommitStarted, runtime.Committed, runtime.RunFinished,
	}, kinds)
	assert.Equal(t, &receipt, last.Receipt)
	assert.Equal(t, []int64{77, 77, 3, 3}, []int64{last.Total.Size, last.Total.Done, last.Total.Read, last.Total.Written})
}

func TestPreviewWritesNothing(t *testing.T) {
	sink, store := new(weirtest.Sink), state.Memory()
	job := build(t, weirtest.NewJob(weirtest.NewSource(items(1, 100)...)).State(store).
		CheckRows(qualitycheck.Range("id", 2, 100), qualitycheck.Reject).To(sink, sink))
	preview, err := job.Preview(t.Context(), 3)
	require.NoError(t, err)
	assert.Len(t, preview.Units, 1)
	assert.Len(t, preview.Rejects, 1)
	require.Len(t, preview.Outputs, 1)
	assert.Equal(t, "id int64 not null", preview.Outputs[0].Schema.String())
	assert.Len(t, preview.Outputs[0].Records, 2)

	saved, err := store.Load(t.Context(), "test")
	require.NoError(t, err)
	assert.Zero(t, saved)
	assert.Empty(t, rejectsOf(t, job))
	assert.Empty(t, spoolFiles(store))
}
