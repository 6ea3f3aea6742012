package runtime_test

import (
	"context"
	"encoding/json"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-ingest/weir/extractor"
	"github.com/weir-ingest/weir/qualitycheck"
	"github.com/weir-ingest/weir/runtime"
	"github.com/weir-ingest/weir/state"
	"github.com/weir-ingest/weir/storage"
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

// runHere is a launcher that runs its batch in this process, after a hook.
func runHere(before func(*runtime.Batch)) launchFunc {
	return func(ctx context.Context, batch runtime.Batch) error {
		before(&batch)
		for _, task := range batch.Tasks {
			err := batch.Job.RunTask(ctx, task, nil, func(r runtime.Report) error { batch.Report(r.From("far")); return nil })
			if err != nil {
				return err
			}
		}
		return nil
	}
}

func TestScratchFilesGoWithTheRun(t *testing.T) {
	sink, spool := new(weirtest.Sink), new(storage.Memory)
	var scratch string
	workers := map[string]bool{}
	launcher := runHere(func(batch *runtime.Batch) {
		scratch, batch.Tasks = batch.Scratch+".tasks", overTheWire(t, batch.Tasks)
		spool.WriteFile(scratch, []byte("{}"))
	})
	succeed(t, build(t, weirtest.NewJob(weirtest.NewSource(items(1, 4)...)).Spool(spool).To(sink, sink).Launcher(launcher).
		OnEvent(func(e runtime.Event) { workers[e.Worker] = workers[e.Worker] || e.Task > 0 })))
	assert.Equal(t, idRange(1, 4), idsIn(sink))
	assert.NotContains(t, spool.Files(), scratch)
	assert.Equal(t, map[string]bool{"": false, "far": true}, workers)
}

type sized struct {
	launchFunc
	slots int
}

func (s sized) Slots(context.Context, *runtime.Job) int { return s.slots }

// gibibyte plans 64 units of 16 MiB, which hold nothing.
type gibibyte struct{}

func (gibibyte) Plan(context.Context, state.Snapshot) (plan state.Plan, err error) {
	for i := range 64 {
		plan.Units = append(plan.Units, state.WorkUnit{Key: strconv.Itoa(i), Size: 16 << 20})
	}
	return plan, nil
}

func (gibibyte) Extractor(context.Context, state.WorkUnit) (extractor.Extractor, error) {
	return extractor.Func(func(context.Context, extractor.Output) error { return nil }), nil
}

func TestUnitsArePackedForTheLaunchersSlots(t *testing.T) {
	for slots, tasks := range map[int]int{0: 4, 16: 16, 1000: 64} {
		sink := new(weirtest.Sink)
		launcher := sized{runHere(func(*runtime.Batch) {}), slots}
		receipt := succeed(t, build(t, weirtest.NewJob(gibibyte{}).To(sink, sink).Launcher(launcher).Config(runtime.Config{Parallelism: 1})))
		assert.Equal(t, tasks, receipt.Tasks, "%d slots", slots)
	}
}

func TestDefinitionShowsWhichPartDiffers(t *testing.T) {
	define := func(change func(*runtime.Builder)) map[string]string {
		sink := new(weirtest.Sink)
		b := weirtest.NewJob(gibibyte{}).To(sink, sink).Define("code", "v1")
		change(b)
		return build(t, b).Definition()
	}
	plain := define(func(*runtime.Builder) {})
	for want, change := range map[string]func(*runtime.Builder){
		"":             func(b *runtime.Builder) { b.Config(runtime.Config{Parallelism: 99}) },
		"code":         func(b *runtime.Builder) { b.Define("code", "v2") },
		"the stages":   func(b *runtime.Builder) { b.Rejects(nil) },
		"the policies": func(b *runtime.Builder) { b.CheckTask(qualitycheck.MaxRejectRate(0.5), qualitycheck.Fail) },
	} {
		for name, digest := range define(change) {
			assert.Equal(t, name == want, digest != plain[name], "%s, after a change to %q", name, want)
		}
	}
}
