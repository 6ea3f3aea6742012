// Package scheduler runs the job files in a directory on their schedules, and tells
// people when one keeps failing.
package scheduler

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/weir-ingest/weir/jobfile"
	"github.com/weir-ingest/weir/monitor"
)

// Config configures a Scheduler. The zero Config is the default.
type Config struct {
	Options jobfile.Options // with which jobs are loaded
	Jobs    int             // how many run at once, continuous ones aside; 4 if zero
	Poll    time.Duration   // how often the files are looked at; 2 s if zero
	Logger  *slog.Logger    // slog.Default if nil
	// Before, if set, is called before a job is built for a run, and what it returns after that run.
	Before func(*jobfile.Job) (after func())
}

// Scheduler runs the jobs below a directory. Runs of one job never overlap. It is a
// monitor.Controller, and is safe for concurrent use.
type Scheduler struct {
	registry *jobfile.Registry
	dir      string
	config   Config
	wake     chan struct{}

	mu       sync.Mutex
	entries  map[string]*entry // by path
	busy     map[string]*run   // by the job's name
	stopping bool
}

// New returns a scheduler. The registry must have had AddKeys. New does no I/O.
func New(registry *jobfile.Registry, dir string, config Config) *Scheduler {
	config.Jobs, config.Poll, config.Logger = cmp.Or(config.Jobs, 4), cmp.Or(config.Poll, 2*time.Second), cmp.Or(config.Logger, slog.Default())
	config.Options = config.Options.ForTree(dir)
	return &Scheduler{registry: registry, dir: dir, config: config, wake: make(chan struct{}, 1), entries: map[string]*entry{}, busy: map[string]*run{}}
}

// Run schedules jobs until Stop, and returns when the runs have ended. Cancelling the
// context cancels them. It fails only if the directory cannot be read at the start.
func (s *Scheduler) Run(ctx context.Context) error {
	tree := &tree{Scheduler: s}
	if err := tree.reload(); err != nil {
		return err
	}
	defer context.AfterFunc(ctx, s.Stop)()
	var runs sync.WaitGroup
	defer runs.Wait()
	for looked := time.Now(); ; {
		if time.Since(looked) >= s.config.Poll {
			if err := tree.reload(); err != nil {
				s.config.Logger.Warn("the jobs stay as they were", "error", err)
			}
			looked = time.Now()
		}
		wait, stopping := s.dispatch(ctx, &runs)
		if stopping {
			return nil
		}
		select {
		case <-time.After(min(wait, s.config.Poll-time.Since(looked))):
		case <-s.wake:
		}
	}
}

// Stop drains the scheduler, and returns at once: no run starts, batch jobs finish
// theirs, and continuous jobs commit what they have read.
func (s *Scheduler) Stop() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stopping = true
	for _, r := range s.busy {
		if r.info.Continuous {
			r.stop()
		}
	}
	s.nudge()
}

func (s *Scheduler) nudge() {
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

// dispatch starts what is due and has room, and returns how long until the next is due.
func (s *Scheduler) dispatch(ctx context.Context, runs *sync.WaitGroup) (wait time.Duration, stopping bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stopping {
		return 0, true
	}
	now, wait, room := time.Now().Round(0), s.config.Poll, s.config.Jobs
	for _, r := range s.busy {
		if !r.info.Continuous {
			room--
		}
	}
	var waiting []*entry
	for _, e := range s.entries {
		if e.tick(now, s.busy[e.Name] != nil); !e.next.IsZero() {
			wait = min(wait, e.next.Sub(now))
		}
		if !e.due.IsZero() && s.busy[e.Name] == nil {
			waiting = append(waiting, e)
		}
	}
	slices.SortFunc(waiting, func(a, b *entry) int { return cmp.Or(a.due.Compare(b.due), strings.Compare(a.Path, b.Path)) })
	for _, e := range waiting {
		if !e.Continuous {
			if room--; room < 0 {
				continue
			}
		}
		r := newRun(ctx, e, now)
		e.due, s.busy[e.Name] = time.Time{}, r
		runs.Go(func() { s.execute(r) })
	}
	return wait, false
}

// Jobs implements monitor.Controller.
func (s *Scheduler) Jobs() []monitor.ScheduledJob {
	s.mu.Lock()
	defer s.mu.Unlock()
	var jobs []monitor.ScheduledJob
	for _, path := range slices.Sorted(maps.Keys(s.entries)) {
		e := s.entries[path]
		job := monitor.ScheduledJob{Name: e.Name, Schedule: e.Schedule, Next: e.next, State: monitor.Idle, Error: e.problem}
		switch {
		case s.busy[e.Name] != nil:
			job.State = monitor.Running
		case e.problem != "":
			job.State = monitor.Broken
		case e.Disabled:
			job.State = monitor.Disabled
		case !e.due.IsZero():
			job.State = monitor.Pending
		case e.suspended:
			job.State = monitor.Suspended
		}
		jobs = append(jobs, job)
	}
	return jobs
}

// Control implements monitor.Controller. A suspension outlasts the process, stops a
// continuous job, and lets a batch job finish its run. A suspended job can be triggered.
func (s *Scheduler) Control(job string, action monitor.Action) (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer s.nudge()
	e, r, now := s.named(job), s.busy[job], time.Now().Round(0)
	switch {
	case action == monitor.Cancel && r != nil:
		r.cancel()
	case e == nil:
		return fmt.Errorf("there is no job %q that is enabled and sound", job)
	case action == monitor.Cancel && e.due.IsZero():
		return fmt.Errorf("%s has no run to cancel", job)
	case action == monitor.Cancel:
	case action == monitor.Trigger && s.stopping:
		return errors.New("the scheduler is stopping")
	case action == monitor.Trigger:
		e.due = cmp.Or(e.due, now)
		return nil
	case action == monitor.Suspend, action == monitor.Resume:
		return s.suspend(e, action == monitor.Suspend, now)
	default:
		return fmt.Errorf("there is no action %q", action)
	}
	if e != nil {
		e.due = time.Time{}
	}
	return nil
}

func (s *Scheduler) suspend(e *entry, suspended bool, now time.Time) error {
	if e.suspended == suspended {
		return nil
	}
	m, err := remember(e.Info, func(m *memory) { m.Suspended, m.Served = suspended, now })
	if err != nil {
		return err
	}
	r := s.busy[e.Name]
	if e.plan(m, now); suspended && r != nil && r.info.Continuous {
		r.stop()
	}
	return nil
}

// named returns the job that may run under a name, or nil.
func (s *Scheduler) named(name string) *entry {
	for _, e := range s.entries {
		if e.Name == name && e.runnable() {
			return e
		}
	}
	return nil
}
