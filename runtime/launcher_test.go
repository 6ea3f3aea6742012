package runtime_test

import (
	"context"
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-ingest/weir/runtime"
	"github.com/weir-ingest/weir/state"
	"github.com/weir-ingest/weir/weirtest"
)

type launchFunc func(context.Context, runtime.Batch) error

func (f launchFunc) Launch(ctx context.Context, batch runtime.Batch) error { return f(ctx, batch) }

func overTheWire[T any](t *testing.T, v T) (arrived T) {
	data, err := json.Marshal(v)
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(data, &arrived))
	return arrived
}

// essentialReports runs a task as a worker would.
func essentialReports(ctx context.Context, t *testing.T, job *runtime.Job, task runtime.Task) (reports []runtime.Report) {
	require.NoError(t, job.RunTask(ctx, overTheWire(t, task), nil, func(r runtime.Report) error {
		if r.Essential() {
			reports = append(reports, overTheWire(t, r))
		}
		return nil
	}))
	return reports
}

func TestOnlyOneChainOfSegmentsIsPublished(t *testing.T) {
	sink, store := new(weirtest.Sink), state.Memory()
	replaceASlowWorker := launchFunc(func(ctx context.Context, batch runtime.Batch) error {
		slow := essentialReports(ctx, t, batch.Job, batch.Tasks[0])
		second := essentialReports(ctx, t, batch.Job, batch.Tasks[0].After(slow[1]))
		for _, reports := range [][]runtime.Report{slow[:2], slow[:2], second[:1], slow[2:], second[1:]} {
			for _, r := range reports {
				batch.Report(r)
			}
		}
		return nil
	})
	src := &spans{units: []span{{"", 1, 5, 0}}}
	receipt := succeed(t, build(t, weirtest.NewJob(src).State(store).To(sink, sink).Launcher(replaceASlowWorker).Config(runtime.Config{SegmentBytes: 1})))
	assert.Equal(t, idRange(1, 5), idsIn(sink))
	assert.EqualValues(t, 5, receipt.Read)
	assert.Equal(t, []int{1, 2}, []int{src.reads[2], src.reads[3]})
	assert.Empty(t, spoolFiles(store))
}

func TestAGapInTheChainFailsTheTask(t *testing.T) {
	sink := new(weirtest.Sink)
	loseTheSecond := launchFunc(func(ctx context.Context, batch runtime.Batch) error {
		for i, r := range essentialReports(ctx, t, batch.Job, batch.Tasks[0]) {
			if i != 1 {
				batch.Report(r)
			}
		}
		return nil
	})
	config := runtime.Config{Commit: runtime.CommitPartial, SegmentBytes: 1}
	_, err := build(t, weirtest.NewJob(weirtest.NewSource(items(1, 4)...)).To(sink, sink).Launcher(loseTheSecond).Config(config)).Run(t.Context())
	require.ErrorContains(t, err, "without a task's result")
	assert.Equal(t, []int64{1}, idsIn(sink))
}
