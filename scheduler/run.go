package scheduler

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/weir-ingest/weir/jobfile"
	"github.com/weir-ingest/weir/runtime"
	"github.com/weir-ingest/weir/storage"
)

// restartAfter is how long a job without a schedule rests if it is continuous and has
// failed, or has found its lock taken.
const restartAfter = time.Minute

// run is a job's turn.
type run struct {
	info   jobfile.Info
	digest string
	began  time.Time

	ctx, stopping context.Context
	cancel, stop  context.CancelFunc
}

func newRun(ctx context.Context, e *entry, now time.Time) *run {
	r := &run{info: e.Info, digest: e.digest, began: now}
	r.ctx, r.cancel = context.WithCancel(ctx)
	r.stopping, r.stop = context.WithCancel(context.Background())
	return r
}

func (s *Scheduler) execute(r *run) {
	defer r.cancel()
	defer r.stop()
	log := s.config.Logger.With("job", r.info.Name)
	receipt, err := s.runJob(r)
	if err != nil {
		log.Error("a run has failed", "run", receipt.Run, "error", err.Error())
	} else {
		log.Info("a run has succeeded", "run", receipt.Run, "read", receipt.Read, "written", receipt.Written, "rejected", receipt.Rejected, "took", receipt.Duration)
	}
	// Only now, so that a run which the process did not outlive counts as missed.
	if _, forgot := remember(r.info, func(m *memory) {
		if m.Served.Before(r.began) {
			m.Served = r.began
		}
		if err == nil {
			m.Done = r.digest
		}
	}); forgot != nil {
		log.Warn("the run is not remembered", "error", forgot)
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	defer s.nudge()
	delete(s.busy, r.info.Name)
	switch e := s.named(r.info.Name); {
	case e == nil || e.suspended || e.digest != r.digest:
	case err == nil && e.runsOnce():
		e.next = time.Time{}
	case err != nil && e.schedule == nil && r.ctx.Err() == nil && (r.info.Continuous || errors.Is(err, storage.ErrLocked)):
		e.next = time.Now().Round(0).Add(restartAfter)
	}
}

func (s *Scheduler) runJob(r *run) (receipt runtime.Receipt, err error) {
	defer func() {
		if cause := recover(); cause != nil { // as in a component's constructor
			err = fmt.Errorf("panic: %v", cause)
		}
	}()
	loaded, err := s.registry.Load(r.info.Path, s.config.Options)
	if err != nil {
		return receipt, err
	} else if loaded.Disabled || loaded.Name != r.info.Name {
		return receipt, errors.New("the job was disabled or renamed as it was about to run")
	}
	warn := func(err error) { s.config.Logger.Warn(loaded.Mask(err.Error()), "job", loaded.Name) }
	end := Account(loaded, warn)
	if s.config.Before != nil {
		defer s.config.Before(loaded)()
	}
	job, err := loaded.Builder.Build()
	if err == nil {
		defer context.AfterFunc(r.stopping, job.Stop)()
		receipt, err = job.Run(r.ctx)
		if err := job.Close(); err != nil {
			warn(err)
		}
	}
	if err != nil && r.ctx.Err() != nil {
		err = context.Canceled
	}
	if end(err); err == nil || errors.Is(err, storage.ErrLocked) {
		return receipt, err
	}
	return receipt, errors.New(loaded.Mask(err.Error()))
}
