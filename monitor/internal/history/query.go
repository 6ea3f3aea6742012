package history

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/weir-ingest/weir/runtime"
)

// Filter chooses runs. Each field that is set narrows it.
type Filter struct {
	ID, Job string
	Status  runtime.Status
	Loaded  bool   // only those that succeeded and read rows
	Before  string // only those older than the run with this id
	Limit   int
}

// Runs returns runs, newest first.
func (s *Store) Runs(ctx context.Context, f Filter) ([]Run, error) {
	query, args := `SELECT body FROM runs WHERE true`, []any{}
	where := func(condition, value string) {
		if value != "" {
			query, args = query+" AND "+condition, append(args, value)
		}
	}
	where(`id = ?`, f.ID)
	where(`job = ?`, f.Job)
	if f.Job == "" {
		where(`status = ?`, string(f.Status))
	} else {
		where(`+status = ?`, string(f.Status)) // the plus keeps SQLite to the job's index
	}
	where(`(started, id) < (SELECT started, id FROM runs WHERE id = ?)`, f.Before)
	if f.Loaded {
		query += ` AND loaded`
	}
	return read(ctx, s, func(q *session) []Run {
		return list(q, decoded[Run], query+` ORDER BY started DESC, id DESC LIMIT ?`, append(args, cmp.Or(f.Limit, -1))...)
	})
}

// Idled reports whether a run of the job has succeeded without rows since a time.
func (s *Store) Idled(ctx context.Context, job string, since time.Time) (bool, error) {
	return read(ctx, s, func(q *session) bool {
		return len(list(q, plain[int], `SELECT 1 FROM runs INDEXED BY runs_succeeded
			WHERE job = ? AND status = 'succeeded' AND started >= ? AND NOT loaded LIMIT 1`, job, since.UnixMilli())) > 0
	})
}

// Tasks returns a run's tasks, those that are going or have failed first.
func (s *Store) Tasks(ctx context.Context, run string, limit int) ([]Task, error) {
	return read(ctx, s, func(q *session) []Task {
		return list(q, decoded[Task], `SELECT body FROM tasks WHERE run = ? ORDER BY finished, number LIMIT ?`, run, limit)
	})
}

// Jobs lists the jobs by name.
func (s *Store) Jobs(ctx context.Context) ([]Job, error) { return read(ctx, s, (*session).jobs) }

func (q *session) jobs() []Job {
	return list(q, func(j *Job) []any { return []any{body{j}, &j.Name} }, `SELECT body, name FROM jobs ORDER BY name`)
}

// Mark is a run in brief.
type Mark struct {
	Run     string         `json:"run"`
	Status  runtime.Status `json:"status"`
	Started time.Time      `json:"started"`
}

// Standing is how a job has fared.
type Standing struct {
	Last      *Run      `json:"last_run,omitempty"`    // that is not running
	Succeeded time.Time `json:"last_success,omitzero"` // its start
	Recent    []Mark    `json:"recent_runs,omitempty"` // newest first
}

// Standings returns the standing of each job, with up to so many recent runs.
func (s *Store) Standings(ctx context.Context, jobs []string, recent int) ([]Standing, error) {
	return read(ctx, s, func(q *session) []Standing {
		all := make([]Standing, len(jobs))
		for i, job := range jobs {
			all[i].Recent = list(q, func(m *Mark) []any { return []any{&m.Run, &m.Status, instant{&m.Started}} },
				`SELECT id, status, started FROM runs WHERE job = ? ORDER BY started DESC, id DESC LIMIT ?`, job, recent)
			for _, last := range list(q, decoded[Run], `SELECT body FROM runs WHERE job = ? AND status != 'running' ORDER BY started DESC, id DESC LIMIT 1`, job) {
				all[i].Last = &last
			}
			for _, started := range list(q, plain[int64], `SELECT started FROM runs INDEXED BY runs_succeeded
				WHERE job = ? AND status = 'succeeded' ORDER BY started DESC LIMIT 1`, job) {
				all[i].Succeeded = time.UnixMilli(started).UTC()
			}
		}
		return all
	})
}

// Datasets lists the datasets of a job, or of all if it is empty.
func (s *Store) Datasets(ctx context.Context, job string) ([]Dataset, error) {
	return read(ctx, s, func(q *session) []Dataset {
		return list(q, decoded[Dataset], `SELECT body FROM datasets WHERE ?1 IN ('', job) ORDER BY job, name`, job)
	})
}

// Activity is how many runs that began in an hour have a status.
type Activity struct {
	Hour   time.Time      `json:"hour"`
	Status runtime.Status `json:"status"`
	Runs   int64          `json:"runs"`
}

// Activity returns that of all jobs, oldest first.
func (s *Store) Activity(ctx context.Context, since time.Time) ([]Activity, error) {
	return read(ctx, s, func(q *session) []Activity {
		return list(q, func(a *Activity) []any { return []any{instant{&a.Hour}, &a.Status, &a.Runs} },
			`SELECT hour, status, runs FROM hours WHERE hour >= ? AND runs > 0 ORDER BY hour, status`, since.UnixMilli())
	})
}

// ErrorKind is how many runs had one kind of trouble.
type ErrorKind struct {
	Kind string `json:"kind"`
	Runs int64  `json:"runs"`
}

// ErrorKinds returns those of a job, or of all if it is empty, from the UTC day of
// since on. The most frequent is first.
func (s *Store) ErrorKinds(ctx context.Context, job string, since time.Time) ([]ErrorKind, error) {
	return read(ctx, s, func(q *session) []ErrorKind {
		return list(q, func(k *ErrorKind) []any { return []any{&k.Kind, &k.Runs} },
			`SELECT kind, sum(count) n FROM errors WHERE day >= ? AND ?2 IN ('', job) GROUP BY kind HAVING n > 0 ORDER BY n DESC, kind`,
			since.Truncate(day).UnixMilli(), job)
	})
}

// Total sums up the runs of one row of a report.
type Total struct {
	Key          string `json:"key"`
	Succeeded    int64  `json:"succeeded"`
	Partial      int64  `json:"partial"`
	Failed       int64  `json:"failed"`
	Lost         int64  `json:"lost"`
	Read         int64  `json:"read"`
	Written      int64  `json:"written"`
	Rejected     int64  `json:"rejected"`
	BytesRead    int64  `json:"bytes_read"`
	BytesWritten int64  `json:"bytes_written"`
	Millis       int64  `json:"duration_ms"`
}

// Figures returns the addresses of the sums, in the order of the fields.
func (t *Total) Figures() []*int64 {
	return []*int64{&t.Succeeded, &t.Partial, &t.Failed, &t.Lost, &t.Read, &t.Written, &t.Rejected, &t.BytesRead, &t.BytesWritten, &t.Millis}
}

// Add adds another total's sums.
func (t *Total) Add(other Total) {
	add := other.Figures()
	for i, figure := range t.Figures() {
		*figure += *add[i]
	}
}

// Grouping is what the rows of a report stand for.
type Grouping string

// The groupings. Periods are in UTC, and a week is named by its Monday.
const (
	BySource Grouping = "source"
	ByJob    Grouping = "job"
	ByDay    Grouping = "day"
	ByWeek   Grouping = "week"
	ByMonth  Grouping = "month"
)

// Report sums up the runs that began in the UTC days from one to another, both included.
func (s *Store) Report(ctx context.Context, by Grouping, from, to time.Time) ([]Total, error) {
	key, group := `date(day / 1000, 'unixepoch')`, `day`
	switch by {
	case BySource, ByJob:
		key, group = `job`, `job`
	case ByWeek:
		key = `date(day / 1000, 'unixepoch', '-6 days', 'weekday 1')`
	case ByMonth:
		key = `strftime('%Y-%m', day / 1000, 'unixepoch')`
	}
	return read(ctx, s, func(q *session) []Total {
		parts := list(q, func(t *Total) []any {
			columns := []any{&t.Key}
			for _, figure := range t.Figures() {
				columns = append(columns, figure)
			}
			return columns
		}, `SELECT `+key+`, sum(succeeded), sum(partial), sum(failed), sum(lost), sum(read), sum(written), sum(rejected),
			sum(bytes_read), sum(bytes_written), sum(millis) FROM days WHERE day BETWEEN ? AND ? GROUP BY `+group,
			from.Truncate(day).UnixMilli(), to.UnixMilli())
		sources := map[string]string{}
		if by == BySource {
			for _, job := range q.jobs() {
				sources[job.Name] = job.Source
			}
		}
		return regroup(parts, sources)
	})
}

// regroup renames keys, and adds up the totals that then share one.
func regroup(parts []Total, names map[string]string) []Total {
	byKey := map[string]Total{}
	for _, part := range parts {
		key := cmp.Or(names[part.Key], part.Key)
		sum := byKey[key]
		sum.Add(part)
		sum.Key = key
		byKey[key] = sum
	}
	totals := []Total{}
	for _, key := range slices.Sorted(maps.Keys(byKey)) {
		totals = append(totals, byKey[key])
	}
	return totals
}
