package scheduler

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/weir-ingest/weir/internal/alert"
	"github.com/weir-ingest/weir/jobfile"
	"github.com/weir-ingest/weir/runtime"
	"github.com/weir-ingest/weir/storage"
)

// Account counts a job's failed runs in a row, across processes. At job.max.failures it
// sends one alert, and another when a run succeeds again. An alert that could not be sent
// is tried again after the next run.
//
// Call it before the job is built, and call end with the error of the job's Run. No run
// waits for it or fails for it: its own errors go to warn.
func Account(job *jobfile.Job, warn func(error)) (end func(outcome error)) {
	a := &account{job: job, warn: warn}
	if job.Continuous { // which goes on through an outage
		job.Builder.OnEvent(func(e runtime.Event) {
			if e.Kind == runtime.RunFinished {
				a.add(e.Run, failureOf(*e.Receipt))
			}
		})
	}
	return func(outcome error) {
		if !errors.Is(outcome, storage.ErrLocked) && !errors.Is(outcome, context.Canceled) && (!job.Continuous || outcome != nil && !a.failing) {
			a.add("", outcome)
		}
		a.sending.Wait()
	}
}

func failureOf(r runtime.Receipt) error {
	if len(r.Errors) == 0 {
		return nil
	}
	return errors.New(r.Errors[0].Message)
}

type account struct {
	job     *jobfile.Job
	warn    func(error)
	failing bool          // by the last run
	turn    chan struct{} // closed when the last run is counted
	sending sync.WaitGroup
}

// add counts a run in the background, after the earlier ones.
func (a *account) add(run string, failure error) {
	if a.turn != nil && failure == nil && !a.failing {
		return
	}
	earlier, done := a.turn, make(chan struct{})
	a.turn, a.failing = done, failure != nil
	a.sending.Go(func() {
		defer close(done)
		if earlier != nil {
			<-earlier
		}
		if err := a.count(run, failure); err != nil {
			a.warn(err)
		}
	})
}

func (a *account) count(run string, failure error) error {
	settings := jobfile.Section[alerts](a.job)
	m, err := remember(a.job.Info, func(m *memory) {
		if m.Failures++; failure == nil {
			m.Failures = 0
		}
	})
	message := alert.Message{Job: a.job.Name, Run: run}
	switch {
	case err != nil, !settings.Mail && settings.Webhook == "":
		return err
	case failure == nil && m.Alerted:
		message.Kind, message.Subject, message.Text = alert.Recovered, a.job.Name+" has recovered", "A run has succeeded."
	case failure != nil && !m.Alerted && m.Failures >= settings.MaxFailures:
		message.Kind, message.Subject = alert.Failing, a.job.Name+" is failing"
		message.Text = fmt.Sprintf("Failed runs in a row: %d. The last error:\n%s", m.Failures, a.job.Mask(failure.Error()))
	default:
		return nil
	}
	if err := settings.Send(context.Background(), message); err != nil {
		return err
	}
	_, err = remember(a.job.Info, func(m *memory) { m.Alerted = failure != nil })
	return err
}
