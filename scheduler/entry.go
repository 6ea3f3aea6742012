package scheduler

import (
	"cmp"
	"time"

	"github.com/weir-ingest/weir/jobfile"
)

// entry is a job between its runs. It keeps no component: each run loads the job anew.
type entry struct {
	jobfile.Info
	timing   timing
	schedule *Schedule // nil if it has none
	digest   string    // of its files
	problem  string    // why it cannot run

	suspended bool
	next      time.Time // zero if no run is planned
	due       time.Time // since when it waits to run; zero if it does not
}

func (e *entry) runnable() bool { return e.problem == "" && !e.Disabled }

func (e *entry) runsOnce() bool { return !e.Continuous && (e.schedule == nil || e.timing.Once) }

// plan sets when the job runs next.
func (e *entry) plan(m memory, now time.Time) {
	e.suspended, e.next, e.due = m.Suspended, time.Time{}, time.Time{}
	switch {
	case !e.runnable() || e.suspended || e.runsOnce() && m.Done == e.digest:
	case e.schedule == nil:
		e.next = now
	case e.timing.Missed == "skip":
		e.next = e.schedule.Next(now)
	default:
		e.next = e.schedule.Next(cmp.Or(m.Served, now))
	}
}

// tick makes the job due if its time has come.
func (e *entry) tick(now time.Time, running bool) {
	if e.next.IsZero() || e.next.After(now) {
		return
	}
	if !running || e.timing.Missed != "skip" || e.schedule == nil {
		e.due = cmp.Or(e.due, e.next)
	}
	if e.next = (time.Time{}); e.schedule != nil {
		e.next = e.schedule.Next(now)
	}
}
