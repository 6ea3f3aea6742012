// Package track turns the events of runs into what the history keeps. It does no I/O,
// since runs wait for it.
package track

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/weir-ingest/weir/monitor/internal/anomaly"
	"github.com/weir-ingest/weir/monitor/internal/history"
	"github.com/weir-ingest/weir/runtime"
)

const (
	// maxTasks is how many tasks of a run that has ended are kept.
	maxTasks = 1000
	// maxEntries bounds the memory that a history which cannot be written costs.
	maxEntries = 10_000
	// Fold is how long one entry gathers the runs of a continuous job.
	Fold = time.Minute
)

// Job is what is known of a job besides its events, which give its name.
type Job struct {
	history.Job
	Continuous bool
	Limits     anomaly.Limits
	Mask       func(string) string // not nil
}

// Tracker follows the runs of one process. It is safe for concurrent use.
type Tracker struct {
	Agent, Host string
	// Key says which steps of a task are told of at once.
	Key [history.Steps]bool

	mu       sync.Mutex
	revision int64
	entries  []*entry          // oldest first, until they are forgotten
	open     map[string]*entry // by run, or by job if that is continuous
	usage    history.Usage     // the process's, at the last look
}

// entry is a run, or several of a continuous job.
type entry struct {
	job   *Job
	key   string
	run   history.Run
	tasks map[int]*task
	// before is the progress of the earlier runs that are folded in.
	before  runtime.Progress
	planned int64
	// busy is the stage of the run itself that is at work, whose time no event has yet, since a time.
	busy  runtime.Stage
	since time.Time

	resting   bool // between two runs of a continuous job
	baseline  history.Usage
	accounted bool // the usage is final
}

type task struct {
	history.Task
	read           int64 // by the latest attempt
	changed, ended bool
}

func (t *Tracker) next() int64 { t.revision++; return t.revision }

// Observe takes an event, and returns the task if that has reached a key step or failed.
func (t *Tracker) Observe(job *Job, e runtime.Event) (step history.Task, key bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	n := t.entryFor(job, e)
	if n == nil {
		return step, false
	}
	n.run.Progress = furthest(n.run.Progress, sum(n.before, e.Total))
	switch e.Kind {
	case runtime.RunStarted:
		n.busy, n.since, n.resting = runtime.StagePlan, e.Time, false
		clear(n.tasks)
	case runtime.RunPlanned:
		n.busy, n.planned = "", n.offset(e.Time)
		n.run.Tasks += e.Tasks
	case runtime.CommitStarted:
		n.busy, n.since = runtime.StagePublish, e.Time
	case runtime.Committed:
		n.busy = ""
	case runtime.RunFinished:
		n.busy = ""
		if n.finish(masked(*e.Receipt, job.Mask), e) {
			delete(t.open, n.key)
		}
	default:
		return t.observeTask(n, e)
	}
	return step, false
}

func (t *Tracker) entryFor(job *Job, e runtime.Event) *entry {
	key := e.Run
	if job.Continuous {
		key = "job " + e.Job
	}
	if n := t.open[key]; n != nil || e.Kind != runtime.RunStarted || len(t.entries) >= maxEntries {
		return n
	}
	n := &entry{job: job, key: key, tasks: map[int]*task{}, baseline: t.usage, run: history.Run{
		Receipt: runtime.Receipt{Job: e.Job, Run: e.Run, Status: history.Running, Started: e.Time}, Agent: t.Agent, Host: t.Host,
	}}
	if t.open == nil {
		t.open = map[string]*entry{}
	}
	t.open[key], t.entries = n, append(t.entries, n)
	return n
}

func (n *entry) offset(at time.Time) int64 { return max(1, at.Sub(n.run.Started).Milliseconds()) }

func (t *Tracker) observeTask(n *entry, e runtime.Event) (step history.Task, key bool) {
	k := n.tasks[e.Task]
	if k == nil {
		k = &task{Task: history.Task{Run: n.run.Run, Number: e.Task, Dataset: cmp.Or(e.Dataset, e.Job)}}
		k.At[history.Planned], n.tasks[e.Task] = n.planned, k
	}
	reach := func(step history.Step) {
		if k.At[step] == 0 {
			k.At[step], key = n.offset(e.Time), key || t.Key[step]
		}
	}
	// A task runs again if a guessed type was wrong.
	k.At[history.Finished], k.Failed, k.Worker = 0, false, cmp.Or(e.Worker, k.Worker)
	k.Progress, k.read = furthest(k.Progress, e.Progress), e.Progress.Read
	reach(history.Started)
	if e.Progress.Read > 0 {
		reach(history.Reading)
	}
	switch e.Kind {
	case runtime.SegmentSealed:
		reach(history.Sealed)
	case runtime.TaskRetried:
		k.Retries++
	case runtime.TaskFinished:
		reach(history.Finished)
		if k.Failed = e.Error != ""; !k.ended {
			k.ended = true
			n.run.TasksDone++
		}
	}
	if e.Error != "" {
		k.Error, key = n.job.Mask(e.Error), true
	}
	k.Revision, k.changed = t.next(), true
	return k.Task, key
}

// finish takes a run's receipt, and reports whether the entry has ended.
func (n *entry) finish(receipt runtime.Receipt, e runtime.Event) (ended bool) {
	if n.job.Continuous {
		n.before = sum(n.before, e.Total)
		n.run.Receipt, n.resting = fold(n.run.Receipt, receipt), true
		n.run.Times, n.run.Folded = n.before.Times, n.run.Folded+1
		return n.run.Ended()
	}
	n.run.Receipt, n.run.TaskRows = receipt, map[string][2]int64{}
	for _, k := range n.tasks {
		rows, seen := n.run.TaskRows[k.Dataset]
		if !seen {
			rows[0] = k.read
		}
		n.run.TaskRows[k.Dataset] = [2]int64{min(rows[0], k.read), max(rows[1], k.read)}
	}
	return true
}

// Update is where a run stands.
type Update struct {
	Job Job
	Run history.Run
	// Tasks are those that changed since the last look or, if the run has ended, all that are kept.
	Tasks []history.Task
}

// Look returns the runs in progress, and those that have ended until they are forgotten.
// usage is the process's. At the last look the entries of continuous jobs end.
func (t *Tracker) Look(now time.Time, usage history.Usage, last bool) []Update {
	t.mu.Lock()
	defer t.mu.Unlock()
	updates := make([]Update, len(t.entries))
	for i, n := range t.entries {
		if !n.run.Ended() && n.resting && (last || now.Sub(n.run.Started) >= Fold) {
			n.run.Status = runtime.Succeeded
			delete(t.open, n.key)
		}
		if !n.accounted {
			n.run.Usage = history.Usage{
				CPU: max(0, usage.CPU-n.baseline.CPU), PageFaults: max(0, usage.PageFaults-n.baseline.PageFaults),
				Memory: max(n.run.Usage.Memory, usage.Memory),
			}
			n.run.Revision, n.accounted = t.next(), n.run.Ended()
		}
		updates[i] = n.update(now)
	}
	t.usage = usage
	return updates
}

func (n *entry) update(now time.Time) Update {
	u := Update{Job: *n.job, Run: n.run}
	u.Job.Name = n.run.Job
	if n.run.Ended() {
		u.Tasks = n.keptTasks()
		return u
	}
	if n.job.Continuous {
		u.Run.Folded = max(1, n.run.Folded)
	}
	u.Run.Duration, u.Run.Times = now.Sub(n.run.Started), n.run.Progress.Times
	switch n.busy {
	case runtime.StagePlan:
		u.Run.Times.Plan += now.Sub(n.since)
	case runtime.StagePublish:
		u.Run.Times.Publish += now.Sub(n.since)
	}
	u.Run.Progress.Times = u.Run.Times
	for _, k := range n.tasks {
		if k.changed {
			k.changed, u.Tasks = false, append(u.Tasks, k.Task)
		}
	}
	return u
}

// keptTasks returns the tasks that failed, then the slowest.
func (n *entry) keptTasks() []history.Task {
	weight := func(k *task) time.Duration {
		if k.Failed {
			return 1 << 62
		}
		return k.Took()
	}
	all := slices.SortedFunc(maps.Values(n.tasks), func(a, b *task) int {
		return cmp.Or(cmp.Compare(weight(b), weight(a)), cmp.Compare(a.Number, b.Number))
	})
	kept := make([]history.Task, min(len(all), maxTasks))
	for i := range kept {
		kept[i] = all[i].Task
	}
	return kept
}

// Forget drops a run that has ended.
func (t *Tracker) Forget(run string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.entries = slices.DeleteFunc(t.entries, func(n *entry) bool { return n.run.Run == run })
}
