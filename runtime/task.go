package runtime

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weir-ingest/weir/fault"
)

const (
	progressInterval = 500 * time.Millisecond
	// stopGrace is how long a stopped task may take to reach a watermark.
	stopGrace = 5 * time.Second
)

// RunTask runs a task that a Launcher was given, and passes its reports to report,
// one at a time. It touches neither the lock nor the state. The task's own failure
// is in its last report: RunTask returns an error, and sends no last report, only if
// the context ends, the task is another job's, or report refuses an essential report.
func (j *Job) RunTask(ctx context.Context, task Task, stop <-chan struct{}, report func(Report) error) error {
	spec := task.spec
	if spec.Version != taskVersion || spec.Job != j.name {
		return fmt.Errorf("job %q with task format %d was given a task of job %q in format %d", j.name, taskVersion, spec.Job, spec.Version)
	}
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	t := newTaskRun(j, spec)
	t.stop, t.send, t.abort = stop, report, abort
	t.meter.rewind(j, t.at.Tally, sizeOf(spec.Units[:t.at.Next]))
	t.report(TaskStarted, nil)
	reading, stopWatching := t.watch(ctx)
	t.run(ctx, reading)
	stopWatching()
	if ctx.Err() == nil {
		t.finish()
	}
	return context.Cause(ctx)
}

// taskRun is a task that is being run: a series of attempts, each of which starts
// after the last sealed segment.
type taskRun struct {
	job   *Job
	spec  taskSpec
	size  int64
	at    cursor
	out   outcome
	meter *meter
	// datasets are those that records went to.
	datasets map[string]bool
	judged   bool // the task policies have had their last word

	stop    <-chan struct{}
	stopped atomic.Bool
	due     atomic.Bool // the open segment is to be sealed at the next watermark

	sendMu sync.Mutex
	send   func(Report) error
	abort  context.CancelCauseFunc
}

func newTaskRun(j *Job, spec taskSpec) *taskRun {
	t := &taskRun{job: j, spec: spec, size: sizeOf(spec.Units), at: spec.From, meter: newMeter(j), datasets: map[string]bool{}}
	t.at.Failures = slices.Clone(t.at.Failures)
	return t
}

func (t *taskRun) report(kind EventKind, fill func(*report)) {
	t.sendMu.Lock()
	defer t.sendMu.Unlock()
	r := Report{report{Kind: kind, Number: t.spec.Number, Round: t.spec.Round, Progress: t.meter.progress(t.job, t.size)}}
	if fill != nil {
		fill(&r.body)
	}
	if err := t.send(r); err != nil && r.Essential() {
		t.abort(err)
	}
}

// watch keeps the task's clocks. The context that it returns is the extractors',
// and ends a little after the task is stopped.
func (t *taskRun) watch(ctx context.Context) (reading context.Context, end func()) {
	reading, cancel := context.WithCancelCause(ctx)
	done := make(chan struct{})
	go func() {
		defer close(done)
		var seal, grace <-chan time.Time
		if t.job.config.Commit == CommitPartial {
			seal = time.Tick(t.job.config.Interval)
		}
		for stop, progress := t.stop, time.Tick(progressInterval); ; {
			select {
			case <-progress:
				t.report(TaskProgress, nil)
			case <-seal:
				t.due.Store(true)
			case <-stop:
				t.stopped.Store(true)
				stop, grace = nil, time.After(stopGrace)
			case <-grace:
				cancel(errStopped)
			case <-reading.Done():
				return
			}
		}
	}()
	return reading, func() { cancel(nil); <-done }
}

// run makes attempts until every unit has ended, or there is no point in going on.
func (t *taskRun) run(ctx, reading context.Context) {
	config, units := t.job.config, len(t.spec.Units)
	suspect, retries := noUnit, 0 // a unit that failed in a pack is tried alone
	for t.at.Next < units {
		from, to, before := t.at.Next, units, t.at.Segment
		if suspect >= from {
			to = max(suspect, from+1)
		}
		err := t.attempt(ctx, reading, to, false)
		if t.at.Segment != before {
			retries = 0
		}
		if err == nil && !t.out.Stale {
			continue
		}
		if t.out.Littered = true; t.out.Stale || ctx.Err() != nil {
			return
		}
		if errors.Is(err, errStopped) || errors.Is(context.Cause(reading), errStopped) {
			break
		}
		unit, transient := blamed(err).unit, fault.IsTransient(err)
		if !transient && t.guessedWrong(ctx, reading, err) {
			return
		}
		if transient && retries < config.Retries || !transient && unit != noUnit && to-from > 1 {
			t.report(TaskRetried, func(r *report) { r.Error = err.Error() })
			if unit != noUnit {
				suspect = unit
			}
			if transient {
				if !pause(ctx, t.stop, config.backoff(retries)) {
					break
				}
				retries++
			}
			continue
		}
		t.fail(err)
		if transient || unit == noUnit || config.Commit == CommitFull {
			break
		}
		t.at.Next, t.at.Start = unit+1, nil
	}
	if !t.judged && t.at.Segment != "" && (config.Commit != CommitFull || len(t.at.Failures) == 0) {
		if err := t.judge(ctx, t.at.Tally, t.at.Next == units); err != nil {
			t.fail(err)
		}
	}
}

// guessedWrong looks, once, whether a stage may have failed for what a sample
// missed, such as a column that only later rows have. If so the task is stale.
func (t *taskRun) guessedWrong(ctx, reading context.Context, err error) bool {
	e := blamed(err)
	if !t.spec.Uniform || t.spec.Schemas[t.spec.Dataset].Committed != nil || e.stage == StageExtract || e.policy || len(t.at.Failures) > 0 {
		return false
	}
	_ = t.attempt(ctx, reading, len(t.spec.Units), true) // the first error is the one to tell
	return t.out.Stale
}

func (t *taskRun) fail(err error) {
	f := failureOf(err)
	if f.Dataset = t.spec.Dataset; f.Index != noUnit {
		f.Unit = t.spec.Units[f.Index].Key
		if !strings.Contains(f.Message, f.Unit) {
			f.cause = fmt.Errorf("%s: %w", f.Unit, err)
			f.Message = f.cause.Error()
		}
	}
	t.at.Failures = append(t.at.Failures, f)
}

// judge applies the task policies to the task's counts so far.
func (t *taskRun) judge(ctx context.Context, sum tally, final bool) error {
	j := t.job
	err := judge(ctx, j.trunk.policies, "", sum.stats(sum.counts(j), t.spec.Dataset, final), &t.out.Notes)
	for _, b := range j.branches {
		if err == nil {
			stats := sum.stats(sum.between(j, b.first, b.writeAt()+1), t.spec.Dataset, final)
			err = judge(ctx, b.policies, "branch "+b.name+": ", stats, &t.out.Notes)
		}
	}
	t.judged = final && err == nil || err != nil && !fault.IsTransient(err)
	return err
}

func (t *taskRun) finish() {
	t.out.Failures, t.out.Datasets = t.at.Failures, slices.Sorted(maps.Keys(t.datasets))
	t.report(TaskFinished, func(r *report) {
		if r.Previous, r.Outcome = t.at.Segment, &t.out; len(t.out.Failures) > 0 {
			r.Error = t.out.Failures[0].Message
		}
	})
}
