package temporal

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"
	"golang.org/x/sync/errgroup"

	"github.com/weir-ingest/weir/runtime"
	"github.com/weir-ingest/weir/runtime/internal/handover"
)

// Worker runs the tasks of the jobs that are registered on it.
type Worker struct {
	config Config
	builds []func() (*runtime.Job, error)
}

// NewWorker returns a worker without jobs. It does no I/O.
func NewWorker(config Config) (*Worker, error) {
	return &Worker{config: config.withDefaults()}, config.Validate()
}

// Register adds a job, before Run. build is called when the worker starts, and again
// when a run has another definition, which is refused if that does not help. The worker
// runs Config.Parallelism of the job's tasks at once, and closes the jobs that it built.
func (w *Worker) Register(build func() (*runtime.Job, error)) { w.builds = append(w.builds, build) }

// Run takes tasks until the context ends, and then returns nil. Those in progress go to
// other workers, from their last sealed segments.
func (w *Worker) Run(ctx context.Context) error {
	c, err := w.config.client()
	if err != nil {
		return err
	}
	defer c.Close()
	host, _ := os.Hostname()
	group, ctx := errgroup.WithContext(ctx)
	for _, build := range w.builds {
		group.Go(func() error {
			job, err := build()
			if err != nil {
				return err
			}
			r := &runner{build: build, jobs: []*runtime.Job{job}, name: fmt.Sprintf("%s:%d", host, os.Getpid())}
			defer r.close()
			failed := make(chan error, 1)
			poller := worker.New(c, w.config.Prefix+job.Name(), worker.Options{
				Identity: r.name, MaxConcurrentActivityExecutionSize: job.Config().Parallelism, MaxHeartbeatThrottleInterval: heartbeatEvery / 2,
				BackgroundActivityContext: ctx, WorkerStopTimeout: callTimeout, DisableEagerActivities: true, DeadlockDetectionTimeout: time.Minute,
				OnFatalError: func(err error) { failed <- err },
			})
			poller.RegisterWorkflowWithOptions(runLot, workflow.RegisterOptions{Name: workflowName})
			poller.RegisterActivityWithOptions(r.run, activity.RegisterOptions{Name: activityName})
			if err := poller.Start(); err != nil {
				return fmt.Errorf("reaching Temporal at %s: %w", w.config.Address, err)
			}
			defer poller.Stop()
			w.config.Logger.Info("taking tasks", "job", job.Name(), "temporal", w.config.Address)
			select {
			case err = <-failed:
			case <-ctx.Done():
			}
			return err
		})
	}
	return group.Wait()
}

// runner runs one job's tasks.
type runner struct {
	build func() (*runtime.Job, error)
	name  string

	mu   sync.Mutex
	jobs []*runtime.Job // the last is current; tasks may still use the others
	lots []checkedLot   // the latest
}

type checkedLot struct {
	handover.Lot
	name string
	job  *runtime.Job
}

func (r *runner) close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, job := range r.jobs {
		_ = job.Close() // nothing of a run depends on it
	}
}

// open returns a lot, with the job for it.
func (r *runner) open(ctx context.Context, name string) (checkedLot, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, lot := range r.lots {
		if lot.name == name {
			return lot, nil
		}
	}
	lot, err := check(ctx, r.jobs[len(r.jobs)-1], name)
	if _, refused := errors.AsType[handover.Refusal](err); refused { // its definition may have been edited
		job, buildErr := r.build()
		if buildErr != nil {
			return lot, handover.Refusal(fmt.Sprintf("%v, and it cannot be loaded again: %v", err, buildErr))
		}
		if lot, err = check(ctx, job, name); err != nil {
			_ = job.Close() // it has run nothing
		} else {
			r.jobs = append(r.jobs, job)
		}
	}
	if err == nil {
		r.lots = append(r.lots[max(0, len(r.lots)-lanes):], lot)
	}
	return lot, err
}

func check(ctx context.Context, job *runtime.Job, name string) (checkedLot, error) {
	lot := checkedLot{name: name, job: job}
	spool, _ := job.Staging()
	if spool == nil {
		return lot, handover.Refusal("its copy of the job has no spool")
	}
	data, found, err := spool.Load(ctx, name)
	if err != nil {
		return lot, err
	} else if found == "" {
		return lot, handover.Unseen(spool)
	} else if err := json.Unmarshal(data, &lot.Lot); err != nil {
		return lot, handover.Refusal("it cannot read its tasks: " + err.Error())
	}
	return lot, lot.Check(ctx, job)
}

// run is the activity.
func (r *runner) run(ctx context.Context, o order) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	beats := new(heart)
	go beats.beat(ctx)
	lot, err := r.open(ctx, o.Lot)
	if refusal, refused := errors.AsType[handover.Refusal](err); refused {
		return temporal.NewNonRetryableApplicationError(fmt.Sprintf("the worker %s refuses the job: %s", r.name, refusal), "refusal", nil)
	} else if err != nil {
		return err
	}
	spool, _ := lot.job.Staging()
	stopped := func() bool { _, found, _ := spool.Load(ctx, o.Control); return found != "" } // a stop that is missed comes later
	j, err := loadJournal(ctx, spool, o.journal())
	if err != nil || j.ended() || stopped() {
		return err
	}
	if err := j.claim(ctx, [2]int{o.Start, int(activity.GetInfo(ctx).Attempt)}); err != nil {
		return err
	}
	task, stop := lot.Tasks[o.Task], make(chan struct{})
	for _, report := range j.Reports {
		task = task.After(report)
	}
	go func() {
		for tick := time.Tick(heartbeatEvery); ctx.Err() == nil; <-tick {
			if stopped() {
				close(stop)
				return
			}
		}
	}()
	return lot.job.RunTask(ctx, task, stop, func(report runtime.Report) (err error) {
		if report = report.From(r.name); report.Essential() {
			err = j.add(ctx, report)
		}
		beats.note(report, len(j.Reports))
		return err
	})
}

// heart sends an activity's heartbeats, which also bring its cancellation.
type heart struct {
	mu    sync.Mutex
	pulse pulse
}

func (h *heart) beat(ctx context.Context) {
	for tick := time.Tick(heartbeatEvery); ; {
		select {
		case <-tick:
			h.mu.Lock()
			latest := h.pulse
			h.mu.Unlock()
			activity.RecordHeartbeat(ctx, latest)
		case <-ctx.Done():
			return
		}
	}
}

// note keeps for the next heartbeat only reports that hold no text.
func (h *heart) note(report runtime.Report, recorded int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.pulse.Reports = recorded; report.Kind() == runtime.TaskStarted || report.Kind() == runtime.TaskProgress {
		h.pulse.Progress = &report
	}
}
