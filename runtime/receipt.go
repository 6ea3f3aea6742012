package runtime

import "time"

// Status is how a run ended, for the job or for one dataset.
type Status string

// The statuses. Partial means that something failed, and something was published.
const (
	Succeeded Status = "succeeded"
	Partial   Status = "partial"
	Failed    Status = "failed"
)

// Stage is a kind of step in a run.
type Stage string

// The stages. StageSchema fits a record to its dataset's schema, and StageState
// is the job's lock and state.
const (
	StagePlan    Stage = "plan"
	StageExtract Stage = "extract"
	StageSchema  Stage = "schema"
	StageConvert Stage = "convert"
	StageCheck   Stage = "check"
	StageFork    Stage = "fork"
	StageWrite   Stage = "write"
	StagePublish Stage = "publish"
	StageState   Stage = "state"
	StageLaunch  Stage = "launch"
)

// Receipt accounts for a run. Its counts are of what was published: rows that a
// failed task read are not in them, since they will be read again.
type Receipt struct {
	Job      string        `json:"job"`
	Run      string        `json:"run"`
	Status   Status        `json:"status"`
	Started  time.Time     `json:"started"`
	Duration time.Duration `json:"duration_ns"`
	Counts

	Units   int `json:"units"`
	Tasks   int `json:"tasks"`
	Retries int `json:"retries"`
	Commits int `json:"commits"` // 0 if there was nothing new
	Files   int `json:"files"`   // that the branches staged
	// Recovered is the records of an earlier run's pending commit that this run published.
	Recovered int64 `json:"recovered,omitempty"`

	Times    Times            `json:"times"`
	Datasets []DatasetReceipt `json:"datasets,omitempty"`
	Stages   []StageCounts    `json:"stages,omitempty"`
	// Errors, Warnings and Rejects hold the first few of each.
	Errors   []Failure        `json:"errors,omitempty"`
	Warnings map[string]int64 `json:"warnings,omitempty"` // how often each came up
	Rejects  []RejectSample   `json:"rejects,omitempty"`
}

// Counts are rows and bytes.
type Counts struct {
	Read     int64 `json:"read"`
	Written  int64 `json:"written"` // summed over the branches
	Rejected int64 `json:"rejected"`
	Filtered int64 `json:"filtered"`
	// BytesRead is the source's own measure where it reports progress, else the
	// records' size in memory.
	BytesRead    int64 `json:"bytes_read"`
	BytesWritten int64 `json:"bytes_written"`
}

func (c *Counts) add(d Counts) {
	c.Read += d.Read
	c.Written += d.Written
	c.Rejected += d.Rejected
	c.Filtered += d.Filtered
	c.BytesRead += d.BytesRead
	c.BytesWritten += d.BytesWritten
}

// Times is where a run's time went, summed over tasks and branches, which overlap.
// Failed attempts count. Convert and Check are estimated from a sample of the rows.
type Times struct {
	Plan    time.Duration `json:"plan_ns"`
	Extract time.Duration `json:"extract_ns"`
	Convert time.Duration `json:"convert_ns"`
	Check   time.Duration `json:"check_ns"`
	// Wait is no work: extractors held back by a full queue, a seal or a rate limit.
	Wait    time.Duration `json:"wait_ns"`
	Write   time.Duration `json:"write_ns"`
	Publish time.Duration `json:"publish_ns"`
}

func (t *Times) add(u Times) {
	t.Plan += u.Plan
	t.Extract += u.Extract
	t.Convert += u.Convert
	t.Check += u.Check
	t.Wait += u.Wait
	t.Write += u.Write
	t.Publish += u.Publish
}

// DatasetReceipt is one dataset's part of a Receipt. Written counts the records
// that went to the dataset, and the other counts those of its work units.
type DatasetReceipt struct {
	Name   string `json:"name"`
	Status Status `json:"status"`
	Counts
	Replaced bool `json:"replaced,omitempty"`
	// SchemaChanges lists how the committed schema changed. A first schema is no change.
	SchemaChanges []string `json:"schema_changes,omitempty"`
	// Filled is, for each column, how many rows from the source had a value in it.
	Filled map[string]int64 `json:"filled,omitempty"`
	// Watermarks shows the first few that moved, as text.
	Watermarks map[string]string `json:"watermarks,omitempty"`
	// Unfinished is the number of planned units that are not published to their end,
	// and Backlog the sum of their sizes.
	Unfinished int   `json:"unfinished,omitempty"`
	Backlog    int64 `json:"backlog_bytes,omitempty"`
}

// StageCounts is the balance of one stage: In = Passed + Filtered + Rejected. Out
// is what it handed on, which differs from Passed for converters and forks.
type StageCounts struct {
	Branch   string `json:"branch,omitempty"`
	Stage    Stage  `json:"stage,omitempty"`
	Name     string `json:"name,omitempty"`
	In       int64  `json:"in"`
	Passed   int64  `json:"passed"`
	Filtered int64  `json:"filtered"`
	Rejected int64  `json:"rejected"`
	Out      int64  `json:"out"`
}

// Failure is one thing that went wrong.
type Failure struct {
	Stage     Stage  `json:"stage"`
	Dataset   string `json:"dataset,omitempty"`
	Unit      string `json:"unit,omitempty"`
	Message   string `json:"message"`
	Transient bool   `json:"transient,omitempty"`
}

// RejectSample shows a rejected row.
type RejectSample struct {
	Stage    Stage  `json:"stage"`
	Reason   string `json:"reason"`
	Source   string `json:"source"`
	Position int64  `json:"position"`
	Text     string `json:"text"` // its start, if it is long
}
