package scheduler

import (
	"errors"
	"fmt"
	"time"

	"github.com/weir-ingest/weir/internal/alert"
	"github.com/weir-ingest/weir/jobfile"
)

type timing struct {
	Schedule string         `key:"job.schedule" doc:"When the job is due, in Quartz form or as five cron fields. The default is once."`
	Zone     *time.Location `key:"job.schedule.timezone" doc:"The zone of the schedule's clock. The default is UTC."`
	Missed   string         `key:"job.schedule.missed" enum:"once,skip" doc:"What becomes of times that pass while the job runs or the scheduler is down: one run as soon as can be (the default), or none."`
	Once     bool           `key:"job.runonce" doc:"Whether the job is not to run again once it has succeeded, until its files change. The default is true without a schedule."`
}

func (t timing) parse() (*Schedule, error) {
	if t.Schedule == "" {
		return nil, nil
	}
	return ParseSchedule(t.Schedule, t.Zone)
}

func (t timing) Validate() error {
	if _, err := t.parse(); err != nil {
		return fmt.Errorf("job.schedule: %w", err)
	}
	return nil
}

type alerts struct {
	MaxFailures int `key:"job.max.failures" doc:"After how many failed runs in a row an alert is sent. The default is 1."`
	alert.Config
}

func (a alerts) Validate() error {
	if a.MaxFailures < 0 {
		return errors.New("job.max.failures must not be negative")
	}
	return a.Check()
}

// AddKeys adds the keys of schedules and of alerts to a registry, which a Scheduler
// and Account need. That of package cli has them.
func AddKeys(r *jobfile.Registry) {
	jobfile.AddSection[timing](r, "Schedule", "When `weir daemon` runs a job.")
	jobfile.AddSection[alerts](r, "Alerts", "Who is told when a job keeps failing, recovers, or has an unusual run.")
}
