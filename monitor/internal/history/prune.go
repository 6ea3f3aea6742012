package history

import (
	"cmp"
	"context"
	"time"
)

// What is kept of a job that does not say, and of hosts.
const (
	defaultRetention = 90 * day
	defaultMaxRuns   = 100_000
	sampleRetention  = 2 * day
	hostRetention    = 30 * day
)

// Prune deletes what each job's description no longer asks to keep, unless some process
// has done so within the hour. A run in progress and the outbox are always kept.
func (s *Store) Prune(ctx context.Context, now time.Time) error {
	var jobs []Job
	err := s.write(ctx, false, func(q *session) {
		if q.exec(`UPDATE pruned SET at = ?1 WHERE abs(?1 - at) >= ?2`, now.UnixMilli(), time.Hour.Milliseconds()) {
			jobs = q.jobs()
			q.pruneRest(now, jobs)
		}
	})
	// A transaction for each job lets other writers in.
	for i := 0; err == nil && i < len(jobs); i++ {
		err = s.write(ctx, false, func(q *session) { q.pruneJob(now, jobs[i]) })
	}
	return err
}

func (q *session) pruneJob(now time.Time, job Job) {
	oldest := now.Add(-cmp.Or(job.Retention, defaultRetention))
	before := oldest.UnixMilli()
	for _, started := range list(q, plain[int64], `SELECT started FROM runs WHERE job = ? ORDER BY started DESC LIMIT 1 OFFSET ?`,
		job.Name, cmp.Or(job.MaxRuns, defaultMaxRuns)-1) {
		before = max(before, started)
	}
	const old = ` FROM runs INDEXED BY runs_by_job WHERE job = ? AND started < ? AND status != 'running'`
	q.exec(`DELETE FROM tasks WHERE run IN (SELECT id`+old+`)`, job.Name, before)
	if !q.exec(`DELETE`+old, job.Name, before) {
		return
	}
	q.exec(`DELETE FROM datasets WHERE job = ? AND seen < ?`, job.Name, oldest.UnixMilli())
	q.exec(`DELETE FROM days WHERE job = ? AND day < ?`, job.Name, oldest.Truncate(day).UnixMilli())
	q.exec(`DELETE FROM errors WHERE job = ? AND day < ?`, job.Name, oldest.Truncate(day).UnixMilli())
	q.exec(`DELETE FROM jobs WHERE name = ?1 AND NOT EXISTS (SELECT 1 FROM runs WHERE job = ?1)`, job.Name)
}

func (q *session) pruneRest(now time.Time, jobs []Job) {
	var longest time.Duration
	for _, job := range jobs {
		longest = max(longest, cmp.Or(job.Retention, defaultRetention))
	}
	oldest := now.Add(-longest).Truncate(day).UnixMilli()
	q.exec(`DELETE FROM hours WHERE hour < ?`, oldest)
	q.exec(`DELETE FROM days WHERE day < ?`, oldest)
	q.exec(`DELETE FROM errors WHERE day < ?`, oldest)
	q.exec(`DELETE FROM samples WHERE minute < ?`, now.Add(-sampleRetention).UnixMilli())
	q.exec(`DELETE FROM agents WHERE state != 'up' AND (seen < ? OR seen < ? AND seen < (SELECT max(seen) FROM agents a WHERE a.host = agents.host))`,
		now.Add(-hostRetention).UnixMilli(), now.Add(-day).UnixMilli())
	q.exec(`DELETE FROM hosts WHERE name NOT IN (SELECT host FROM agents)`)
}
