package runtime_test

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-ingest/weir/fault"
	"github.com/weir-ingest/weir/publisher"
	"github.com/weir-ingest/weir/runtime"
	"github.com/weir-ingest/weir/state"
	"github.com/weir-ingest/weir/storage"
	"github.com/weir-ingest/weir/weirtest"
)

// start runs a continuous job, and returns a function that stops it.
func start(t *testing.T, b *runtime.Builder) (job *runtime.Job, stop func() (runtime.Receipt, error)) {
	job = build(t, b.Config(runtime.Config{Continuous: true}))
	var receipt runtime.Receipt
	ended := make(chan error, 1)
	go func() {
		var err error
		receipt, err = job.Run(t.Context())
		ended <- err
	}()
	synctest.Wait()
	return job, func() (runtime.Receipt, error) { job.Stop(); err := <-ended; return receipt, err }
}

func wait(d time.Duration) { time.Sleep(d); synctest.Wait() }

func TestContinuousPicksUpRowsAndIdlesWithoutWriting(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		src, sink, store := weirtest.NewSource(items(1, 2)...), new(weirtest.Sink), state.Memory()
		job, stop := start(t, weirtest.NewJob(src).State(store).To(sink, sink))
		src.Add(item{3})
		wait(2 * time.Second)
		assert.Equal(t, idRange(1, 3), idsIn(sink))

		before, err := store.Load(t.Context(), "test")
		require.NoError(t, err)
		wait(time.Minute)
		after, err := store.Load(t.Context(), "test")
		require.NoError(t, err)
		assert.Equal(t, before.Version, after.Version)
		assert.ErrorIs(t, job.Reset(t.Context()), storage.ErrLocked)

		receipt, err := stop()
		require.NoError(t, err)
		assert.Equal(t, []int64{3, 2}, []int64{receipt.Written, int64(receipt.Commits)})
		assert.Empty(t, spoolFiles(store))
	})
}

func TestContinuousCommitsDuringALongUnitAndOnStop(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		src := &spans{units: []span{{"", 1, 1 << 60, 0}}, before: func(context.Context, int64) error { time.Sleep(70 * time.Millisecond); return nil }}
		sink := new(weirtest.Sink)
		_, stop := start(t, weirtest.NewJob(src).To(sink, sink))
		wait(21 * time.Second)
		assert.GreaterOrEqual(t, len(idsIn(sink)), 16_000/70, "all but the last 5 s")
		receipt, err := stop()
		require.NoError(t, err)
		assert.Equal(t, runtime.Succeeded, receipt.Status)
		assert.Equal(t, idRange(1, int64(len(src.reads))), idsIn(sink))
	})
}

func TestStopEndsAnExtractorThatWaits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		src := &spans{units: []span{{"", 1, 9, 0}}, before: func(ctx context.Context, id int64) error {
			if id == 4 {
				<-ctx.Done()
			}
			return ctx.Err()
		}}
		sink := new(weirtest.Sink)
		_, stop := start(t, weirtest.NewJob(src).To(sink, sink))
		_, err := stop()
		require.NoError(t, err)
		assert.Equal(t, idRange(1, 3), idsIn(sink))
	})
}

// outage is a sink that is unreachable while down is set.
type outage struct {
	weirtest.Sink
	down  atomic.Bool
	tries atomic.Int64
}

func (o *outage) Publish(ctx context.Context, commit publisher.Commit) error {
	if o.tries.Add(1); o.down.Load() {
		return fault.Transient(errBoom)
	}
	return o.Sink.Publish(ctx, commit)
}

func TestContinuousWaitsOutAnOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		src, sink := weirtest.NewSource(items(1, 2)...), new(outage)
		sink.down.Store(true)
		_, stop := start(t, weirtest.NewJob(src).To(sink, sink))
		wait(time.Hour)
		assert.Less(t, sink.tries.Load(), int64(600), "with back-off")
		src.Add(item{3})
		sink.down.Store(false)
		wait(time.Minute)
		receipt, err := stop()
		require.NoError(t, err)
		assert.Equal(t, idRange(1, 3), idsIn(&sink.Sink))
		assert.NotEmpty(t, receipt.Warnings)
	})
}

func TestContinuousEndsOnALastingFailure(t *testing.T) {
	sink := new(weirtest.Sink)
	src := &spans{units: []span{{"", 1, 3, 0}}, before: failAt(3, -1, errBoom)}
	receipt, err := build(t, weirtest.NewJob(src).To(sink, sink).Config(runtime.Config{Continuous: true})).Run(t.Context())
	require.ErrorIs(t, err, errBoom)
	assert.Equal(t, runtime.Partial, receipt.Status)
	assert.Equal(t, idRange(1, 2), idsIn(sink))
}
