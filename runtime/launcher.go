package runtime

import (
	"context"
	"encoding/json"
	"fmt"

	"golang.org/x/sync/errgroup"

	"github.com/weir-ingest/weir/record"
	"github.com/weir-ingest/weir/state"
)

// Launcher gets tasks run, here or elsewhere, by Job.RunTask on a job that was built
// alike. Planning, retries and the commit stay the runtime's. If it is an
// io.Closer, the job's Close closes it.
type Launcher interface {
	// Launch returns when it has passed on each task's last Report, or can do no
	// more; a task without one has failed. A run may call it several times.
	Launch(ctx context.Context, batch Batch) error
}

// Sized is a Launcher that runs more tasks at once than Config.Parallelism.
type Sized interface {
	// Slots estimates how many of the job's tasks could run now. Small units are
	// packed into no fewer tasks than keep them busy.
	Slots(ctx context.Context, job *Job) int
}

// Batch is tasks to run.
type Batch struct {
	Job   *Job
	Run   string
	Tasks Tasks
	// Scratch starts the names of files that the launcher may write, in one folder
	// of each of the job's Staging places. It is new for each batch. The files are
	// deleted when the run ends, or by the next run.
	Scratch string
	// Stop is closed when tasks should end at their next watermark. Pass it to RunTask.
	Stop <-chan struct{}
	// Wanted reports whether a task is still worth starting.
	Wanted func(Task) bool
	// Report takes the tasks' reports, from any goroutine, until Launch returns. The
	// essential ones of a task must come in order. One that does not follow the
	// last, such as a repeated or replaced attempt's, is dropped.
	Report func(Report)
}

// Task is a work unit, or a pack of small ones, with all that is needed to run it.
// It travels as JSON, and holds no rows and no secrets.
type Task struct{ spec taskSpec }

const taskVersion = 1

type taskSpec struct {
	Version int    `json:"version"`
	Job     string `json:"job"`
	Run     string `json:"run"`
	Number  int    `json:"number"`
	// Round counts the times that the task was launched before.
	Round   int              `json:"round,omitempty"`
	Dataset string           `json:"dataset"`
	Units   []state.WorkUnit `json:"units"`
	Replay  bool             `json:"replay,omitempty"`
	// Uniform is set for sources that are sampled: they are read again until all of
	// a new dataset's files have one schema.
	Uniform bool              `json:"uniform,omitempty"`
	Schemas map[string]bounds `json:"schemas,omitempty"`
	From    cursor            `json:"from"`

	limit int64 // rows to read at most, for samples and previews
}

// cursor is how far a task has come.
type cursor struct {
	Segment string `json:"segment,omitempty"` // the last sealed one
	Next    int    `json:"next,omitempty"`    // the first unit that has not ended
	// Start is that unit's last sealed watermark, or nil.
	Start    []byte                    `json:"start"`
	Tally    tally                     `json:"tally"`
	Schemas  map[string]*record.Schema `json:"schemas,omitempty"`
	Failures []failure                 `json:"failures,omitempty"`
}

// segment is sealed output: of whole units, or of a part of one.
type segment struct {
	Marks   []mark                    `json:"marks"`
	Staged  [][]state.Staged          `json:"staged"` // parallel to the job's sinks
	Schemas map[string]*record.Schema `json:"schemas,omitempty"`
	Tally   tally                     `json:"tally"`
	Bytes   int64                     `json:"bytes"`
	Guessed bool                      `json:"guessed,omitempty"` // as in outcome, which a dead worker never sends
	After   cursor                    `json:"after"`
}

// mark is how far a segment took a unit.
type mark struct {
	Unit      int    `json:"unit"`
	Watermark []byte `json:"watermark"` // nil if it did not advance
	Done      bool   `json:"done,omitempty"`
}

// outcome is how a task ended.
type outcome struct {
	Failures []failure `json:"failures,omitempty"`
	// Guessed is set if a type was inferred, and Stale if the task's output does not
	// fit the Schemas that it arrived at, so that it must run again.
	Guessed bool                      `json:"guessed,omitempty"`
	Stale   bool                      `json:"stale,omitempty"`
	Schemas map[string]*record.Schema `json:"schemas,omitempty"`
	// Datasets lists those that the task gave records to, sealed or not.
	Datasets []string `json:"datasets,omitempty"`
	Notes    tally    `json:"notes"`
	// Littered is set if output may have been staged and dropped.
	Littered bool `json:"littered,omitempty"`
}

// ID names the task uniquely within its run.
func (t Task) ID() string { return fmt.Sprintf("%d-%d", t.spec.Number, t.spec.Round) }

// Size returns the expected number of bytes, 0 if unknown.
func (t Task) Size() int64 { return sizeOf(t.spec.Units) }

func sizeOf(units []state.WorkUnit) (size int64) {
	for _, unit := range units {
		size += unit.Size
	}
	return size
}

// After returns the task that goes on from one of its essential reports, for when
// its worker has died.
func (t Task) After(r Report) Task {
	if r.body.Segment != nil {
		t.spec.From = r.body.Segment.After
	}
	return t
}

// MarshalJSON implements json.Marshaler.
func (t Task) MarshalJSON() ([]byte, error) { return json.Marshal(t.spec) }

// UnmarshalJSON implements json.Unmarshaler.
func (t *Task) UnmarshalJSON(data []byte) error { return json.Unmarshal(data, &t.spec) }

// Retried returns the report that a launcher makes when it has the task run again.
func (t Task) Retried(reason string) Report {
	return Report{report{Kind: TaskRetried, Number: t.spec.Number, Round: t.spec.Round, Progress: Progress{Size: t.Size()}, Error: reason}}
}

// Tasks are tasks of one batch. Their JSON holds the schemas, which they share, once.
type Tasks []Task

type taskList struct {
	Schemas map[string]bounds `json:"schemas,omitempty"`
	Tasks   []taskSpec        `json:"tasks"`
}

// MarshalJSON implements json.Marshaler.
func (tasks Tasks) MarshalJSON() ([]byte, error) {
	var list taskList
	for _, t := range tasks {
		list.Schemas, t.spec.Schemas = t.spec.Schemas, nil
		list.Tasks = append(list.Tasks, t.spec)
	}
	return json.Marshal(list)
}

// UnmarshalJSON implements json.Unmarshaler.
func (tasks *Tasks) UnmarshalJSON(data []byte) error {
	var list taskList
	err := json.Unmarshal(data, &list)
	*tasks = make(Tasks, len(list.Tasks))
	for i, spec := range list.Tasks {
		spec.Schemas = list.Schemas
		(*tasks)[i] = Task{spec}
	}
	return err
}

// Report is news of a task. It travels as JSON. An essential one may hold the start
// of rejected rows.
type Report struct{ body report }

type report struct {
	Kind     EventKind `json:"kind"`
	Number   int       `json:"number"`
	Round    int       `json:"round,omitempty"`
	Progress Progress  `json:"progress"`
	Error    string    `json:"error,omitempty"`
	Worker   string    `json:"worker,omitempty"`
	Previous string    `json:"previous,omitempty"` // the segment that this follows
	Segment  *segment  `json:"segment,omitempty"`
	Outcome  *outcome  `json:"outcome,omitempty"`
}

// Kind returns the kind of the event that the report becomes. A TaskProgress report holds only figures.
func (r Report) Kind() EventKind { return r.body.Kind }

// From returns the report with the name of the worker that made it, for Event.Worker.
func (r Report) From(worker string) Report { r.body.Worker = worker; return r }

// Essential reports whether the report is of a sealed segment or is the task's last.
// Others only feed events, and may be lost.
func (r Report) Essential() bool { return r.body.Segment != nil || r.Last() }

// Last reports whether the task has ended, well or not.
func (r Report) Last() bool { return r.body.Outcome != nil }

// MarshalJSON implements json.Marshaler.
func (r Report) MarshalJSON() ([]byte, error) { return json.Marshal(r.body) }

// UnmarshalJSON implements json.Unmarshaler.
func (r *Report) UnmarshalJSON(data []byte) error { return json.Unmarshal(data, &r.body) }

// pool is the in-process Launcher.
type pool struct{}

func (pool) Launch(ctx context.Context, batch Batch) error {
	var group errgroup.Group
	group.SetLimit(batch.Job.config.Parallelism)
	for _, task := range batch.Tasks {
		group.Go(func() error {
			if !batch.Wanted(task) {
				return nil
			}
			return batch.Job.RunTask(ctx, task, batch.Stop, func(r Report) error { batch.Report(r); return nil })
		})
	}
	return group.Wait()
}
