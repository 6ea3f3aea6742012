package history

import (
	"time"

	"github.com/weir-ingest/weir/runtime"
)

// The statuses that a run can have besides a receipt's.
const (
	Running runtime.Status = "running"
	Lost    runtime.Status = "lost"
)

// Job describes a job, and says how much of its history is kept.
type Job struct {
	Name        string        `json:"name"`
	Author      string        `json:"author,omitempty"`
	Description string        `json:"description,omitempty"`
	Source      string        `json:"source,omitempty"`
	Target      string        `json:"target,omitempty"`
	Retention   time.Duration `json:"retention_ns,omitempty"`
	MaxRuns     int           `json:"max_runs,omitempty"`
}

// Run is a receipt, and what monitoring adds to it. Until the run has ended, the
// receipt is mostly empty and Progress has the figures.
type Run struct {
	runtime.Receipt
	Host  string `json:"host"`
	Agent string `json:"agent"`
	// Revision rises with each change, so that late news is known to be old.
	Revision int64 `json:"revision"`
	// Folded is how many runs of a continuous job this entry sums up.
	Folded int `json:"folded,omitempty"`

	Progress  runtime.Progress `json:"progress"`
	TasksDone int              `json:"tasks_done"`
	Usage     Usage            `json:"usage"`
	Alarms    []Alarm          `json:"alarms,omitempty"`
	// TaskRows is, for each dataset, the fewest and the most rows that a task read.
	TaskRows map[string][2]int64 `json:"task_rows,omitempty"`
}

// Ended reports whether the run has its final receipt. A lost one may yet get it.
func (r Run) Ended() bool { return r.Status != Running && r.Status != Lost }

// Rows returns the rows published, or so far if the run has not ended.
func (r Run) Rows() runtime.Counts {
	if r.Ended() {
		return r.Counts
	}
	return runtime.Counts{Read: r.Progress.Read, Written: r.Progress.Written, Rejected: r.Progress.Rejected, BytesRead: r.Progress.Done}
}

// Rate returns the rows read per second.
func (r Run) Rate() float64 {
	if r.Duration <= 0 {
		return 0
	}
	return float64(r.Rows().Read) / r.Duration.Seconds()
}

// Fraction returns how far the run is, from 0 to 1: by bytes if they are known, else by tasks.
func (r Run) Fraction() float64 {
	switch {
	case r.Status == runtime.Succeeded:
		return 1
	case r.Progress.Size > 0:
		return min(1, float64(r.Progress.Done)/float64(r.Progress.Size))
	}
	return min(1, float64(r.TasksDone)/float64(max(1, r.Tasks)))
}

// Left estimates the time left, and is 0 if there is no telling.
func (r Run) Left() time.Duration {
	done := r.Fraction()
	if r.Status != Running || r.Folded > 0 || done < 0.001 {
		return 0
	}
	return time.Duration(float64(r.Duration-r.Times.Plan) * (1 - done) / done)
}

// Usage is what the whole process used while a run went on.
type Usage struct {
	CPU        time.Duration `json:"cpu_ns"`
	Memory     int64         `json:"memory_bytes"` // the highest sample of the resident size
	PageFaults int64         `json:"page_faults"`
}

// Alarm is one way in which a run departs from its job's history.
type Alarm struct {
	Measure string        `json:"measure"`
	Stage   runtime.Stage `json:"stage"`
	Value   float64       `json:"value"`
	Usual   float64       `json:"usual"`
	Text    string        `json:"text"`
}

// StageTime is the time spent in one stage.
type StageTime struct {
	Stage runtime.Stage
	Time  time.Duration
}

// Wait stands among the stages for time that is no work.
const Wait runtime.Stage = "wait"

// StageTimes lists times in the order of the flow, with Wait last.
func StageTimes(t runtime.Times) []StageTime {
	return []StageTime{
		{runtime.StagePlan, t.Plan}, {runtime.StageExtract, t.Extract}, {runtime.StageConvert, t.Convert},
		{runtime.StageCheck, t.Check}, {runtime.StageWrite, t.Write}, {runtime.StagePublish, t.Publish}, {Wait, t.Wait},
	}
}

// Step is a point in a task's life.
type Step int

// The steps, in their order. A task may skip Reading and Sealed.
const (
	Planned Step = iota
	Started
	Reading // it has reported rows
	Sealed  // its first segment
	Finished
	Steps // their number
)

func (s Step) String() string {
	return [Steps]string{"planned", "started", "reading", "sealed", "finished"}[s]
}

// Task is all that is known of a task, so that any one report of it makes up for those before.
type Task struct {
	Run      string `json:"run"`
	Number   int    `json:"number"`
	Revision int64  `json:"revision"`
	Dataset  string `json:"dataset"`
	Worker   string `json:"worker,omitempty"` // empty in the run's own process
	// At is when each Step was reached, in milliseconds from the run's start and at least 1; 0 if it was not.
	At       [Steps]int64     `json:"steps_ms"`
	Progress runtime.Progress `json:"progress"`
	Retries  int              `json:"retries,omitempty"`
	Failed   bool             `json:"failed,omitempty"`
	Error    string           `json:"error,omitempty"`
}

// Step returns the last step that the task has reached.
func (t Task) Step() Step {
	step := Finished
	for step > Planned && t.At[step] == 0 {
		step--
	}
	return step
}

// Took returns how long a finished task ran.
func (t Task) Took() time.Duration {
	return time.Duration(max(0, t.At[Finished]-t.At[Started])) * time.Millisecond
}

// Host describes a machine.
type Host struct {
	Name   string `json:"name"`
	System string `json:"system"`
	Cores  int    `json:"cores"`
	Memory int64  `json:"memory_bytes"`
	Disk   int64  `json:"disk_bytes"` // of the volume that holds the history
}

// Figures are a host's load. What is not collected is 0.
type Figures struct {
	CPU        int64 `json:"cpu_permille"` // of all cores
	Memory     int64 `json:"memory_used_bytes"`
	Disk       int64 `json:"disk_used_bytes"`
	PageFaults int64 `json:"page_faults_per_second"`
	DiskRead   int64 `json:"disk_read_bytes_per_second"`
	DiskWrite  int64 `json:"disk_write_bytes_per_second"`
	NetIn      int64 `json:"network_in_bytes_per_second"`
	NetOut     int64 `json:"network_out_bytes_per_second"`
}

// Beat is the heartbeat of an agent, which is one process.
type Beat struct {
	Agent    string `json:"agent"`
	Host     string `json:"host"`
	Revision int64  `json:"revision"`
	// Patience is the silence after which the agent is lost, by the clock of whoever listens.
	Patience time.Duration `json:"patience_ns"`
	Last     bool          `json:"last,omitempty"` // the process is exiting
	Figures  Figures       `json:"figures"`
}

// News is what an agent has to tell. Applying it again, or out of order, does no harm.
type News struct {
	Jobs  []Job  `json:"jobs,omitempty"`
	Hosts []Host `json:"hosts,omitempty"`
	Runs  []Run  `json:"runs,omitempty"`
	// Tasks are all that are kept of a run that ends in this News, and any of other runs.
	Tasks []Task `json:"tasks,omitempty"`
	Beats []Beat `json:"beats,omitempty"`
}

// Add appends other news.
func (n *News) Add(more News) {
	n.Jobs, n.Hosts = append(n.Jobs, more.Jobs...), append(n.Hosts, more.Hosts...)
	n.Runs, n.Tasks, n.Beats = append(n.Runs, more.Runs...), append(n.Tasks, more.Tasks...), append(n.Beats, more.Beats...)
}

// Empty reports whether there is nothing to tell.
func (n News) Empty() bool {
	return len(n.Jobs)+len(n.Hosts)+len(n.Runs)+len(n.Tasks)+len(n.Beats) == 0
}
