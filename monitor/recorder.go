package monitor

import (
	"context"
	"time"

	"github.com/weir-ingest/weir/monitor/internal/anomaly"
	"github.com/weir-ingest/weir/monitor/internal/history"
	"github.com/weir-ingest/weir/monitor/internal/host"
	"github.com/weir-ingest/weir/monitor/internal/track"
)

// recorder is the goroutine that does a monitor's measuring and writing.
type recorder struct {
	*Monitor
	ctx     context.Context
	sampler host.Sampler
	began   time.Time
	leave   func() error // nil until the agent attends

	beats     int64
	measured  bool // a heartbeat has had figures
	described bool // the host is recorded
	pruned    time.Time
	runs      map[string]*followed
}

// followed is what the recorder remembers of a run until its end is recorded.
type followed struct {
	past      *anomaly.Past // nil until it is read
	alarms    []history.Alarm
	described bool // the job is recorded
	judged    bool // after its end
}

func newRecorder(m *Monitor) *recorder {
	return &recorder{
		Monitor: m, ctx: context.Background(), began: time.Now(), runs: map[string]*followed{},
		sampler: host.Sampler{Dir: m.dir, Collect: m.config.Collect},
	}
}

// run returns an error if the last results could not be recorded.
func (r *recorder) run() error {
	progress, heartbeat := time.NewTicker(r.config.Interval), time.NewTicker(r.config.Heartbeat)
	defer progress.Stop()
	defer heartbeat.Stop()
	r.sampler.Figures() // rates count from here
	r.tend(r.record(r.beat(history.Figures{})))
	for {
		select {
		case <-r.wake:
			r.note("history", r.record())
		case <-progress.C:
			r.tend(r.record())
		case <-heartbeat.C:
			r.measured = true
			r.note("history", r.record(r.beat(r.sampler.Figures())))
		case <-r.closing:
			return r.finish()
		}
	}
}

func (r *recorder) beat(figures history.Figures) history.Beat {
	r.beats++
	return history.Beat{Agent: r.tracker.Agent, Host: r.config.Host, Revision: r.beats, Patience: r.config.LostAfter, Figures: figures}
}

func (r *recorder) finish() error {
	last := r.lastBeat()
	if !r.measured {
		last.Figures = r.sampler.Figures()
	}
	err := r.record(last)
	if r.leave != nil {
		_ = r.leave() // the lock ends with the process anyway
	}
	return err
}

// tend follows a try to record. It finds lost agents, and deletes what is too old.
func (r *recorder) tend(err error) {
	now := time.Now()
	if err == nil {
		err = r.store.Reap(r.ctx, now, r.began)
	}
	if err == nil {
		err = r.tellOfLosses(r.ctx)
	}
	if err == nil && now.Sub(r.pruned) > 10*time.Minute {
		r.pruned, err = now, r.store.Prune(r.ctx, now)
	}
	r.note("history", err)
}

// record writes what has changed to the history, and tells the centre.
func (r *recorder) record(beats ...history.Beat) (err error) {
	if r.leave == nil {
		r.leave, err = r.store.Attend(r.ctx, r.tracker.Agent)
	}
	now, last := time.Now(), len(beats) > 0 && beats[0].Last
	// All goes to the history, essential news by letter, and fleeting news as datagrams.
	var all, essential, fleeting history.News
	if all.Beats = beats; last {
		essential.Beats = beats
	} else {
		fleeting.Beats = beats
	}
	if !r.described {
		all.Hosts = []history.Host{r.sampler.Describe(r.config.Host)}
		essential.Hosts = all.Hosts
	}
	updates := r.tracker.Look(now, r.sampler.Process(), last)
	for _, u := range updates {
		f := r.runs[u.Run.Run]
		if f == nil {
			f = new(followed)
			r.runs[u.Run.Run] = f
		}
		alarmed := r.judge(f, u)
		u.Run.Alarms = f.alarms
		news := history.News{Runs: []history.Run{u.Run}, Tasks: u.Tasks}
		if !f.described {
			news.Jobs = []history.Job{u.Job.Job}
		}
		if all.Add(news); u.Run.Ended() || !f.described || alarmed {
			essential.Add(news)
		} else {
			fleeting.Add(progressOf(u))
		}
	}
	if r.courier != nil && !fleeting.Empty() {
		r.courier.Tell(fleeting)
	}
	if err != nil || all.Empty() {
		return err
	}
	return r.keep(now, all, essential)
}

// progressOf leaves out the tasks that have finished, which is a step and no progress.
func progressOf(u track.Update) history.News {
	news := history.News{Runs: []history.Run{u.Run}}
	for _, task := range u.Tasks {
		if task.Step() != history.Finished {
			news.Tasks = append(news.Tasks, task)
		}
	}
	return news
}

func (r *recorder) keep(now time.Time, all, essential history.News) error {
	letter, err := r.letter(essential)
	if err != nil {
		return err
	}
	if err := r.store.Record(r.ctx, now, all, letter); err != nil {
		return err
	}
	if r.described = true; letter.Body != "" {
		r.courier.Posted()
	}
	for _, run := range all.Runs {
		if r.runs[run.Run].described = true; run.Ended() {
			delete(r.runs, run.Run)
			r.tracker.Forget(run.Run)
		}
	}
	return nil
}
