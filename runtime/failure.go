package runtime

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime/debug"
	"time"

	"github.com/weir-ingest/weir/fault"
)

var (
	// ErrSuperseded says that another run has taken the job over, so that this one
	// can no longer commit.
	ErrSuperseded = errors.New("this run has lost the job's lock to another")

	errStopped = errors.New("the job was stopped")
)

const howToKeepRejects = "set qualitychecker.row.err.file, or call Builder.Rejects, to keep such rows"

// noUnit stands for a failure that no single work unit is to blame for.
const noUnit = -1

// stageError is an error with where it arose.
type stageError struct {
	error
	stage  Stage
	unit   int  // in its task
	policy bool // a mandatory policy was not met
}

func (e *stageError) Unwrap() error { return e.error }

// blame says where an error arose, unless it says so already.
func blame(stage Stage, unit int, err error) error {
	if err == nil {
		return nil
	} else if _, blamed := errors.AsType[*stageError](err); blamed {
		return err
	}
	return &stageError{error: err, stage: stage, unit: unit}
}

func blamed(err error) stageError {
	if e, ok := errors.AsType[*stageError](err); ok {
		return *e
	}
	return stageError{error: err, stage: StageState, unit: noUnit}
}

// failure is an error as plain data.
type failure struct {
	Failure
	Index  int   `json:"index"` // of the unit in its task, or noUnit
	Policy bool  `json:"policy,omitempty"`
	cause  error // unless it came from another process
}

func failureOf(err error) failure {
	e := blamed(err)
	return failure{Failure{Stage: e.stage, Message: err.Error(), Transient: fault.IsTransient(err)}, e.unit, e.policy, err}
}

func (f failure) err() error {
	switch {
	case f.cause != nil:
		return f.cause
	case f.Transient:
		return fault.Transient(errors.New(f.Message))
	}
	return errors.New(f.Message)
}

// guard turns a panic in a user's component into an error.
func guard(fn func() error) (err error) {
	defer func() {
		if p := recover(); p != nil {
			err = panicked(p)
		}
	}()
	return fn()
}

// panicked takes what recover returned.
func panicked(p any) error { return fault.Fatal(fmt.Errorf("panic: %v\n%s", p, debug.Stack())) }

// failsTask reports whether an error about one row is not that row's fault.
func failsTask(err error) bool { return fault.IsTransient(err) || fault.IsFatal(err) }

// backoff returns the pause after a number of retries, with some jitter.
func (c Config) backoff(retries int) time.Duration {
	pause := min(c.Backoff<<min(retries, 16), max(maxBackoff, c.Backoff))
	return pause - rand.N(pause/4+1)
}

// pause waits, and reports whether it waited in full.
func pause(ctx context.Context, stop <-chan struct{}, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
	case <-stop:
	}
	return false
}

// retry calls fn, and again after each transient failure.
func (j *Job) retry(ctx context.Context, fn func() error) error {
	for retries := 0; ; retries++ {
		err := guard(fn)
		if !fault.IsTransient(err) || retries >= j.config.Retries || !pause(ctx, j.stopping.Done(), j.config.backoff(retries)) {
			return err
		}
	}
}
