package runtime

import (
	"context"
	"slices"
	"time"
)

// runContinuously is a loop of runs under one lock.
func (j *Job) runContinuously(ctx context.Context) (Receipt, error) {
	all := newRun(j, false)
	s, err := j.lock(ctx)
	if err != nil {
		all.fail(err)
		return all.result()
	}
	defer s.unlock()
	for outages := 0; j.stopping.Err() == nil; {
		r := newRun(j, false)
		r.execute(ctx, s)
		_, err := r.end()
		all.absorb(r)
		wait := j.config.Interval - time.Since(r.receipt.Started)
		switch {
		case err == nil:
			outages = 0
		case slices.ContainsFunc(r.failures, func(f failure) bool { return !f.Transient }):
			all.failures = r.failures
			return all.result()
		default:
			all.sum.warn("waited out: "+shorten(r.failures[0].Message), 1)
			wait = j.config.backoff(outages)
			outages++
		}
		if pause(ctx, j.stopping.Done(), wait); ctx.Err() != nil {
			all.fail(blame(StageLaunch, noUnit, context.Cause(ctx)))
			break
		}
	}
	return all.result()
}

// absorb adds another run's account.
func (r *run) absorb(other *run) {
	r.sum.add(other.sum)
	r.total.Times.add(other.total.Times)
	sum, add := &r.receipt, other.receipt
	sum.Units, sum.Tasks, sum.Retries = sum.Units+add.Units, sum.Tasks+add.Tasks, sum.Retries+add.Retries
	sum.Commits, sum.Files, sum.Recovered = sum.Commits+add.Commits, sum.Files+add.Files, sum.Recovered+add.Recovered
	for name, latest := range other.datasets {
		d := r.dataset(name)
		d.add(latest.Counts)
		d.Status, d.Unfinished, d.Backlog = latest.Status, latest.Unfinished, latest.Backlog
		d.Replaced, d.SchemaChanges = d.Replaced || latest.Replaced, append(d.SchemaChanges, latest.SchemaChanges...)
		if latest.Watermarks != nil {
			d.Watermarks = latest.Watermarks
		}
	}
}
