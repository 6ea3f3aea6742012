package history

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/weir-ingest/weir/runtime"
	"github.com/weir-ingest/weir/storage"
)

// The states of an agent, and of a host.
const (
	Up     = "up"
	Exited = "idle"
	Silent = "lost"
)

func lockName(agent string) string { return "history.agents/" + agent }

// Attend takes a lock that ends with this process, so that its death is seen at
// once. It fails if the agent is attending already.
func (s *Store) Attend(ctx context.Context, agent string) (leave func() error, err error) {
	lock, err := storage.Local(s.dir).Lock(ctx, lockName(agent))
	if err != nil {
		return nil, s.explain(err)
	}
	return func() error {
		err := lock.Close()
		_ = os.Remove(filepath.Join(s.dir, lockName(agent))) // another process may be first
		return err
	}, nil
}

func (q *session) putBeat(now time.Time, beat Beat, local bool) {
	state, from, to := Up, Lost, Running
	if beat.Last {
		state, from, to = Exited, Running, Lost
	}
	if !q.exec(`INSERT INTO agents VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, 0)
		ON CONFLICT DO UPDATE SET revision = ?3, seen = ?4, deadline = ?5, local = ?6, state = ?7, untold = 0 WHERE revision < ?3`,
		beat.Agent, beat.Host, beat.Revision, now.UnixMilli(), now.Add(beat.Patience).UnixMilli(), local, state) {
		return
	}
	q.exec(`INSERT OR IGNORE INTO hosts (name) VALUES (?)`, beat.Host)
	if beat.Figures != (Figures{}) {
		q.exec(`REPLACE INTO samples VALUES (?, ?, ?)`, beat.Host, now.Truncate(time.Minute).UnixMilli(), q.encode(beat.Figures))
	}
	q.moveRuns(beat.Agent, from, to)
}

func (q *session) openRuns(agent string, status runtime.Status) []Run {
	return list(q, decoded[Run], `SELECT body FROM runs INDEXED BY runs_open WHERE agent = ? AND status = ? AND NOT ended`, agent, string(status))
}

// moveRuns changes the status of an agent's runs.
func (q *session) moveRuns(agent string, from, to runtime.Status) {
	for _, run := range q.openRuns(agent, from) {
		q.tally(run, -1)
		run.Status = to
		q.storeRun(run)
	}
}

// Reap records what was parked, and marks as lost the agents that are dead or overdue,
// with their runs. A later heartbeat or receipt undoes that. Only silence since the
// caller began to listen counts, so a centre that was down does not blame its agents.
func (s *Store) Reap(ctx context.Context, now, listening time.Time) error {
	type agent struct {
		id             string
		revision       int64
		overdue, local bool
	}
	unparked := s.unpark(ctx, now)
	agents, err := read(ctx, s, func(q *session) []agent {
		return list(q, func(a *agent) []any { return []any{&a.id, &a.revision, &a.overdue, &a.local} },
			`SELECT id, revision, deadline + max(0, ?2 - seen) < ?1, local FROM agents INDEXED BY agents_up
			WHERE state = 'up' AND (local OR deadline < ?1)`, now.UnixMilli(), listening.UnixMilli())
	})
	for _, a := range agents {
		if a.local {
			if leave, held := s.Attend(ctx, a.id); held == nil {
				a.overdue, err = true, errors.Join(err, leave())
			}
		}
		if !a.overdue {
			continue
		}
		if err := s.write(ctx, false, func(q *session) {
			if q.exec(`UPDATE agents SET state = 'lost', untold = 1 WHERE id = ? AND revision = ? AND state = 'up'`, a.id, a.revision) {
				q.moveRuns(a.id, Running, Lost)
			}
		}); err != nil {
			return err
		}
	}
	return cmp.Or(err, unparked)
}

// Loss is an agent that has died or fallen silent, and the runs that it had going.
type Loss struct {
	Agent, Host string
	Seen        time.Time
	Runs        []Run
}

// ClaimLosses returns each loss to one caller only, who is to tell of it.
func (s *Store) ClaimLosses(ctx context.Context) ([]Loss, error) {
	untold := func(q *session) []Loss {
		return list(q, func(l *Loss) []any { return []any{&l.Agent, &l.Host, instant{&l.Seen}} }, `SELECT id, host, seen FROM agents WHERE untold`)
	}
	losses, err := read(ctx, s, untold)
	if len(losses) == 0 {
		return nil, err
	}
	if err := s.write(ctx, false, func(q *session) {
		losses = untold(q)
		for i := range losses {
			losses[i].Runs = q.openRuns(losses[i].Agent, Lost)
		}
		q.exec(`UPDATE agents SET untold = 0 WHERE untold`)
	}); err != nil {
		return nil, err
	}
	return losses, nil
}

// HostStatus is a host as it was last heard of. It is up while any of its agents is,
// and otherwise in the state of the one heard last.
type HostStatus struct {
	Host
	State   string    `json:"state"`
	Agents  int       `json:"agents"` // that are up
	Seen    time.Time `json:"seen,omitzero"`
	Figures Figures   `json:"figures"`
}

// Hosts lists the hosts by name.
func (s *Store) Hosts(ctx context.Context) ([]HostStatus, error) {
	return read(ctx, s, func(q *session) []HostStatus {
		hosts := list(q, func(h *HostStatus) []any {
			return []any{body{&h.Host}, &h.Name, &h.Agents, instant{&h.Seen}, &h.State, body{&h.Figures}}
		}, `SELECT body, name, (SELECT count(*) FROM agents INDEXED BY agents_up WHERE host = name AND state = 'up'),
			(SELECT max(seen) FROM agents WHERE host = name),
			coalesce((SELECT state FROM agents WHERE host = name ORDER BY seen DESC LIMIT 1), 'idle'),
			coalesce((SELECT body FROM samples WHERE host = name ORDER BY minute DESC LIMIT 1), '{}')
			FROM hosts ORDER BY name`)
		for i := range hosts {
			if hosts[i].Agents > 0 {
				hosts[i].State = Up
			}
		}
		return hosts
	})
}

// Sample is a host's last figures in a minute.
type Sample struct {
	Time time.Time `json:"time"`
	Figures
}

// Samples returns a host's figures, oldest first.
func (s *Store) Samples(ctx context.Context, host string, since time.Time) ([]Sample, error) {
	return read(ctx, s, func(q *session) []Sample {
		return list(q, func(s *Sample) []any { return []any{instant{&s.Time}, body{&s.Figures}} },
			`SELECT minute, body FROM samples WHERE host = ? AND minute >= ? ORDER BY minute`, host, since.UnixMilli())
	})
}
