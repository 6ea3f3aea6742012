package monitor

import "time"

// Controller is a scheduler, as the dashboard sees it. It is called concurrently,
// and its methods return promptly.
type Controller interface {
	// Jobs lists all its jobs, whether they have run or not.
	Jobs() []ScheduledJob
	// Control begins an action, and does not wait for a run to start or end. Its
	// error, as for an unknown job, is shown to the operator.
	Control(job string, action Action) error
}

// Action is what an operator asks of a Controller.
type Action string

// The actions.
const (
	Suspend Action = "suspend" // start no runs until Resume
	Resume  Action = "resume"
	Trigger Action = "trigger" // run now
	Cancel  Action = "cancel"  // end the run that is pending or in progress
)

// JobState is what a scheduler is doing with a job.
type JobState string

// The states.
const (
	Idle      JobState = "idle"
	Pending   JobState = "pending" // due, and waiting for its turn
	Running   JobState = "running"
	Suspended JobState = "suspended"
	Disabled  JobState = "disabled"
	Broken    JobState = "broken" // its definition cannot be loaded
)

// ScheduledJob is one of a Controller's jobs.
type ScheduledJob struct {
	Name     string
	Schedule string    // as it was written; empty if the job runs once
	Next     time.Time // zero if no run is planned
	State    JobState
	Error    string // why it is Broken
}
