package runtime

import "time"

// EventKind says what happened.
type EventKind string

// The events of a run, in their order. A task starts again when a guessed type was
// wrong, and its figures then fall back. A run that finds the lock taken has no
// events, nor has a continuous job's run that finds nothing to do.
const (
	RunStarted    EventKind = "run-started"
	RunPlanned    EventKind = "run-planned"
	TaskStarted   EventKind = "task-started"
	TaskProgress  EventKind = "task-progress" // twice a second
	TaskRetried   EventKind = "task-retried"
	SegmentSealed EventKind = "segment-sealed"
	TaskFinished  EventKind = "task-finished"
	CommitStarted EventKind = "commit-started"
	Committed     EventKind = "committed"
	RunFinished   EventKind = "run-finished"
)

// Event is a step in a run, for progress bars, logs and monitoring.
type Event struct {
	Kind     EventKind
	Time     time.Time
	Job, Run string
	// Tasks is the number of the run's tasks, and Total the sum of their progress.
	Tasks int
	Total Progress

	// Task numbers the task from 1, in a task's events, which also set the next four.
	Task     int
	Worker   string // where the task runs; empty in this process
	Dataset  string
	Progress Progress
	Error    string // why the task is retried, or failed

	Receipt *Receipt // of RunFinished
}

// Progress is how far a task or a run has come, published or not.
type Progress struct {
	// Size is the planned number of bytes, 0 if unknown, and Done how many of them are read.
	Size int64 `json:"size"`
	Done int64 `json:"done"`
	// Read, Written and Rejected count rows.
	Read     int64 `json:"read"`
	Written  int64 `json:"written"`
	Rejected int64 `json:"rejected"`
	Times    Times `json:"times"`
}

// move adds to p the step from one progress to another.
func (p *Progress) move(from, to Progress) {
	p.Size += to.Size - from.Size
	p.Done += to.Done - from.Done
	p.Read += to.Read - from.Read
	p.Written += to.Written - from.Written
	p.Rejected += to.Rejected - from.Rejected
	f, t := from.Times, to.Times
	p.Times.add(Times{Extract: t.Extract - f.Extract, Convert: t.Convert - f.Convert, Check: t.Check - f.Check, Wait: t.Wait - f.Wait, Write: t.Write - f.Write})
}

func (j *Job) emit(e Event) {
	j.eventMu.Lock()
	defer j.eventMu.Unlock()
	for _, listener := range j.listeners {
		_ = guard(func() error { listener(e); return nil }) // a watcher must not fail what it watches
	}
}
