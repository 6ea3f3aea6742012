package history

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/weir-ingest/weir/runtime"
)

const day = 24 * time.Hour

// Record stores the news of an agent in this process, which has called Attend. In the
// same step it puts a letter, if there is one, in the outbox.
func (s *Store) Record(ctx context.Context, now time.Time, news News, letter Letter) error {
	return s.write(ctx, slices.ContainsFunc(news.Runs, Run.Ended), func(q *session) {
		q.apply(now, news, true)
		if letter.Body != "" {
			q.exec(`INSERT INTO outbox (centre, body) VALUES (?, ?)`, letter.Centre, letter.Body)
		}
	})
}

// Receive stores the news of agents elsewhere.
func (s *Store) Receive(ctx context.Context, now time.Time, news News) error {
	return s.write(ctx, slices.ContainsFunc(news.Runs, Run.Ended), func(q *session) { q.apply(now, news, false) })
}

func (q *session) apply(now time.Time, news News, local bool) {
	for _, job := range news.Jobs {
		q.exec(`REPLACE INTO jobs VALUES (?, ?)`, job.Name, q.encode(job))
	}
	for _, host := range news.Hosts {
		q.exec(`REPLACE INTO hosts VALUES (?, ?)`, host.Name, q.encode(host))
	}
	justEnded := map[string]bool{}
	for _, run := range news.Runs {
		if q.putRun(now, run) && run.Ended() {
			justEnded[run.Run] = true
		}
	}
	for _, task := range news.Tasks {
		q.exec(`INSERT INTO tasks SELECT ?1, ?2, ?3, ?4, ?5 WHERE ?6 OR NOT EXISTS (SELECT 1 FROM runs WHERE id = ?1 AND ended)
			ON CONFLICT DO UPDATE SET revision = ?3, finished = ?4, body = ?5 WHERE revision < ?3`,
			task.Run, task.Number, task.Revision, task.Step() == Finished && !task.Failed, q.encode(task), justEnded[task.Run])
	}
	for _, beat := range news.Beats {
		q.putBeat(now, beat, local)
	}
}

// putRun reports whether the run was news.
func (q *session) putRun(now time.Time, run Run) bool {
	old := list(q, decoded[Run], `SELECT body FROM runs WHERE id = ?`, run.Run)
	switch {
	case len(old) == 0:
		q.exec(`INSERT OR IGNORE INTO jobs (name) VALUES (?)`, run.Job)
		// So that the run is lost in time even if no heartbeat ever arrives.
		q.exec(`INSERT OR IGNORE INTO agents SELECT ?, ?, 0, ?, ?, 0, 'up', 0 WHERE ?`,
			run.Agent, run.Host, now.UnixMilli(), now.Add(time.Minute).UnixMilli(), !run.Ended())
	case old[0].Ended(), !run.Ended() && run.Revision <= old[0].Revision:
		return false
	default:
		q.tally(old[0], -1)
		if !run.Ended() && run.Alarms == nil { // datagrams do not carry them
			run.Alarms = old[0].Alarms
		}
	}
	q.storeRun(run)
	if run.Ended() {
		q.exec(`DELETE FROM tasks WHERE run = ?`, run.Run)
	}
	for _, dataset := range run.Datasets {
		q.putDataset(run, dataset)
	}
	return true
}

func (q *session) storeRun(run Run) {
	q.exec(`INSERT INTO runs VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8) ON CONFLICT DO UPDATE SET status = ?4, ended = ?6, loaded = ?7, body = ?8`,
		run.Run, run.Job, run.Agent, string(run.Status), run.Started.UnixMilli(), run.Ended(),
		run.Status == runtime.Succeeded && run.Read > 0, q.encode(run))
	q.tally(run, 1)
}

// tally adds a run to the sums, or with a sign of -1 takes it out.
func (q *session) tally(run Run, sign int64) {
	if run.Status == Running {
		return
	}
	today := run.Started.Truncate(day).UnixMilli()
	count := map[runtime.Status]int64{run.Status: sign}
	q.exec(`INSERT INTO days VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12) ON CONFLICT DO UPDATE SET
		succeeded = succeeded + ?3, partial = partial + ?4, failed = failed + ?5, lost = lost + ?6, read = read + ?7, written = written + ?8,
		rejected = rejected + ?9, bytes_read = bytes_read + ?10, bytes_written = bytes_written + ?11, millis = millis + ?12`,
		today, run.Job, count[runtime.Succeeded], count[runtime.Partial], count[runtime.Failed], count[Lost],
		sign*run.Read, sign*run.Written, sign*run.Rejected, sign*run.BytesRead, sign*run.BytesWritten, sign*run.Duration.Milliseconds())
	q.exec(`INSERT INTO hours VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET runs = runs + ?3`,
		run.Started.Truncate(time.Hour).UnixMilli(), string(run.Status), sign)
	for _, kind := range errorKinds(run) {
		q.exec(`INSERT INTO errors VALUES (?1, ?2, ?3, ?4) ON CONFLICT DO UPDATE SET count = count + ?4`, today, kind, run.Job, sign)
	}
}

// errorKinds lists each kind of trouble that a run had, once.
func errorKinds(run Run) (kinds []string) {
	if run.Status == Lost {
		kinds = append(kinds, "process lost")
	}
	for _, failure := range run.Errors {
		kind := string(failure.Stage) + " failed"
		if failure.Transient {
			kind += " (transient)"
		}
		kinds = append(kinds, kind)
	}
	for _, stage := range run.Stages {
		if stage.Rejected > 0 {
			kinds = append(kinds, string(stage.Stage)+" rejected rows")
		}
	}
	slices.SortFunc(kinds, strings.Compare)
	return slices.Compact(kinds)
}

// Dataset is where a dataset stands.
type Dataset struct {
	Job    string         `json:"job"`
	Name   string         `json:"name"`
	Status runtime.Status `json:"status"`
	// Loaded is the end of the last run that wrote to it, which is Run, and wrote Written.
	Loaded     time.Time         `json:"loaded,omitzero"`
	Run        string            `json:"run,omitempty"`
	Written    int64             `json:"written"`
	Watermarks map[string]string `json:"watermarks,omitempty"`
	Unfinished int               `json:"unfinished"`
	Backlog    int64             `json:"backlog_bytes"`
}

func (q *session) putDataset(run Run, news runtime.DatasetReceipt) {
	var d Dataset
	if old := list(q, decoded[Dataset], `SELECT body FROM datasets WHERE job = ? AND name = ?`, run.Job, news.Name); len(old) > 0 {
		d = old[0]
	}
	d.Job, d.Name, d.Status, d.Unfinished, d.Backlog = run.Job, cmp.Or(news.Name, run.Job), news.Status, news.Unfinished, news.Backlog
	if (news.Written > 0 || news.Replaced) && (d.Run != run.Run || d.Written != news.Written) {
		d.Loaded, d.Run, d.Written = run.Started.Add(run.Duration), run.Run, news.Written
	}
	if len(news.Watermarks) > 0 {
		d.Watermarks = news.Watermarks
	}
	q.exec(`INSERT INTO datasets VALUES (?1, ?2, ?3, ?4) ON CONFLICT DO UPDATE SET seen = ?3, body = ?4 WHERE seen <= ?3`,
		run.Job, news.Name, run.Started.UnixMilli(), q.encode(d))
}
