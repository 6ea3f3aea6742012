package monitor

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/weir-ingest/weir/monitor/internal/anomaly"
	"github.com/weir-ingest/weir/monitor/internal/courier"
	"github.com/weir-ingest/weir/monitor/internal/history"
	"github.com/weir-ingest/weir/monitor/internal/track"
	"github.com/weir-ingest/weir/runtime"
)

// closeWait is how long Close waits for the history before it parks the last results in a file.
const closeWait = time.Second

// Monitor is the agent of one process. It records the runs that it observes in a
// history, which other processes may share, and reports them to a centre if it has one.
// It is safe for concurrent use.
type Monitor struct {
	dir     string
	config  Config
	store   *history.Store
	tracker *track.Tracker
	courier *courier.Courier // nil without a centre
	plain   *track.Job

	wake    chan struct{}
	closing chan struct{}
	stopped chan error // the recorder's last word
	close   func() error
	sending sync.WaitGroup // alerts

	mu       sync.Mutex
	troubles map[string]bool // the kinds of work whose last try failed
	servers  []*server
	hushed   bool // Close is past sending alerts, or has returned
	closed   bool
}

// New starts a monitor whose history is in a folder, which is made if need be. It
// fails only for a bad Config: trouble with the folder is logged.
func New(dir string, config Config) (*Monitor, error) {
	if err := config.Validate(); err != nil {
		return nil, err
	}
	config = config.withDefaults()
	m := &Monitor{
		dir: dir, config: config, store: history.New(dir), plain: Job{}.tracked(), troubles: map[string]bool{},
		tracker: &track.Tracker{Agent: strings.ToLower(rand.Text()[:12]), Host: config.Host},
		wake:    make(chan struct{}, 1), closing: make(chan struct{}), stopped: make(chan error, 1),
	}
	for _, name := range config.Steps {
		m.tracker.Key[stepNamed(name)] = true
	}
	if config.Centre != "" {
		centre, _ := url.Parse(strings.TrimRight(config.Centre, "/")) // it is validated
		m.courier = courier.Start(centre, config.Token, m.store, func(err error) { m.note("letters", err) })
	}
	m.close = sync.OnceValue(m.shutDown)
	r := newRecorder(m)
	m.tracker.Look(time.Now(), r.sampler.Process(), false) // a run's usage counts from here at the earliest
	go func() { m.stopped <- r.run() }()
	return m, nil
}

// Observe is a listener for a builder's OnEvent, for any number of jobs. Use Watch
// for a job that is continuous, or is to be described.
func (m *Monitor) Observe(e runtime.Event) { m.observe(m.plain, e) }

// Watch returns a listener like Observe for one job. Settings that Validate refuses
// are logged, and replaced by the defaults.
func (m *Monitor) Watch(job Job) func(runtime.Event) {
	if err := job.Validate(); err != nil {
		m.config.Logger.Warn("monitoring: " + err.Error())
		job.Retention, job.MaxRuns, job.MinRuns, job.Factor = 0, 0, 0, 0
	}
	tracked := job.tracked()
	return func(e runtime.Event) { m.observe(tracked, e) }
}

func (j Job) tracked() *track.Job {
	mask := j.Mask
	if mask == nil {
		mask = func(text string) string { return text }
	}
	return &track.Job{
		Job: history.Job{
			Author: mask(j.Author), Description: mask(j.Description), Source: mask(j.Source), Target: mask(j.Target),
			Retention: j.Retention, MaxRuns: j.MaxRuns,
		},
		Continuous: j.Continuous, Mask: mask, Limits: anomaly.Limits{MinRuns: j.MinRuns, Factor: j.Factor, MinChange: j.MinChange},
	}
}

func (m *Monitor) observe(job *track.Job, e runtime.Event) {
	if step, key := m.tracker.Observe(job, e); key && m.courier != nil {
		m.courier.Tell(history.News{Tasks: []history.Task{step}})
	}
	if !job.Continuous && (e.Kind == runtime.RunStarted || e.Kind == runtime.RunFinished) {
		select {
		case m.wake <- struct{}{}:
		default:
		}
	}
}

// note logs the first of a series of errors in one kind of work. A nil error ends the series.
func (m *Monitor) note(work string, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if err != nil && !m.troubles[work] && !m.closed {
		m.config.Logger.Warn("monitoring: " + err.Error())
	}
	m.troubles[work] = err != nil
}

// Close stops serving, records the last results, and waits for alerts on their way.
// Call it after the runs have ended: one that has not is shown as lost. It waits for a
// busy history for a second at most, and for a centre for Config.Linger. An error means
// that results are missing from the history, and says nothing of the runs themselves.
func (m *Monitor) Close() error { return m.close() }

func (m *Monitor) shutDown() (err error) {
	m.mu.Lock()
	servers := m.servers
	close(m.closing)
	m.mu.Unlock()
	for _, s := range servers {
		s.close()
	}
	select {
	case err = <-m.stopped:
		m.closeCourier()
		err = errors.Join(err, m.store.Close())
	case <-time.After(closeWait):
		err = m.park()
		go func() {
			<-m.stopped
			m.closeCourier()
			_ = m.store.Close() // nobody is left to tell
		}()
	}
	m.mu.Lock()
	m.hushed = true
	m.mu.Unlock()
	m.sending.Wait()
	m.mu.Lock()
	m.closed = true
	m.mu.Unlock()
	if err != nil {
		return fmt.Errorf("monitoring: %w", err)
	}
	return nil
}

func (m *Monitor) closeCourier() {
	if m.courier != nil {
		m.courier.Close(m.config.Linger)
	}
}

// park leaves what is not recorded yet to the next process that opens the history.
func (m *Monitor) park() error {
	news := history.News{Beats: []history.Beat{m.lastBeat()}}
	for _, u := range m.tracker.Look(time.Now(), history.Usage{}, true) {
		news.Add(history.News{Jobs: []history.Job{u.Job.Job}, Runs: []history.Run{u.Run}, Tasks: u.Tasks})
	}
	letter, err := m.letter(news)
	if err != nil {
		return err
	}
	return m.store.Park(news, letter)
}

func (m *Monitor) lastBeat() history.Beat {
	return history.Beat{Agent: m.tracker.Agent, Host: m.config.Host, Revision: 1 << 50, Last: true}
}

func (m *Monitor) letter(news history.News) (history.Letter, error) {
	if m.courier == nil {
		return history.Letter{}, nil
	}
	return m.courier.Letter(news)
}

// Run is a run as the history has it.
type Run struct {
	// Receipt may also have the status "running" or "lost". Its counts are then of
	// the rows so far, published or not.
	runtime.Receipt
	Host string `json:"host"`
	// Alarms say how the run departs from the job's earlier ones.
	Alarms []string `json:"alarms,omitempty"`
}

// History returns the last runs in a folder's history, newest first: of one job, or
// of all if job is empty. A folder without a history has none.
func History(ctx context.Context, dir, job string, limit int) (runs []Run, err error) {
	store := history.New(dir)
	if runs = []Run{}; !store.Exists() {
		return runs, nil
	}
	defer func() { err = errors.Join(err, store.Close()) }()
	_ = store.Reap(ctx, time.Now(), time.Now()) // a history that cannot be written can still be read
	found, err := store.Runs(ctx, history.Filter{Job: job, Limit: limit})
	for _, r := range found {
		run := Run{Receipt: r.Receipt, Host: r.Host}
		run.Counts = r.Rows()
		for _, alarm := range r.Alarms {
			run.Alarms = append(run.Alarms, alarm.Text)
		}
		runs = append(runs, run)
	}
	return runs, err
}
