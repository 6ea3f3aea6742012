package runtime

import (
	"cmp"
	"fmt"
	goruntime "runtime"
	"slices"
	"time"
)

// CommitPolicy says what a dataset publishes when one of its tasks fails. A dataset
// that is being replaced publishes nothing, under any policy.
type CommitPolicy string

const (
	// CommitFull publishes nothing.
	CommitFull CommitPolicy = "full"
	// CommitSuccessful publishes the work units that succeeded.
	CommitSuccessful CommitPolicy = "successful"
	// CommitPartial also publishes a failed unit's sealed segments, unless it failed
	// a policy, and commits as the run goes, so that a long extract survives a crash.
	CommitPartial CommitPolicy = "partial"
)

// DriftPolicy says what becomes of rows that a dataset's committed or declared schema does not hold.
type DriftPolicy string

const (
	// DriftEvolve adds columns and widens types where nothing is lost, and rejects other rows.
	DriftEvolve DriftPolicy = "evolve"
	// DriftReject rejects them.
	DriftReject DriftPolicy = "reject"
	// DriftFail fails their task.
	DriftFail DriftPolicy = "fail"
)

// Config holds a job's policies and sizes. The zero Config is the default.
type Config struct {
	// Commit is CommitFull by default, and always CommitPartial in a continuous job.
	Commit CommitPolicy
	// Drift is DriftEvolve by default.
	Drift DriftPolicy

	// Continuous makes Run loop until Stop: it plans again each Interval, and waits
	// out transient failures.
	Continuous bool
	// Interval is how often a CommitPartial run commits: 2 s in a continuous job,
	// else a minute. Each commit starts new files.
	Interval time.Duration

	// Parallelism is how many tasks run at once; the number of CPUs by default.
	// Each has its own writers, and their memory.
	Parallelism int
	// Retries is how often a transient failure is tried again: 3 by default, never if negative.
	Retries int
	// Backoff is the pause before the first retry, 1 s by default. It doubles, up to 30 s.
	Backoff time.Duration

	// SegmentBytes is the size in memory of the records after which a task seals
	// its output, and a CommitPartial run commits; 1 GiB by default. Less gives
	// smaller files, and less to read again after a failure.
	SegmentBytes int64
	// PackBytes is the most that small work units are packed to in one task, 256 MiB
	// by default. 1 makes each unit a task.
	PackBytes int64
	// QueueBytes bounds the queue of each branch of each task; 4 MiB by default.
	QueueBytes int64

	// RowsPerSecond and BytesPerSecond limit what the job's tasks read in one process, if set.
	RowsPerSecond, BytesPerSecond float64
}

const maxBackoff = 30 * time.Second

func (c Config) check(p *problemList) {
	p.add(!slices.Contains([]CommitPolicy{"", CommitFull, CommitSuccessful, CommitPartial}, c.Commit),
		fmt.Sprintf("unknown commit policy %q; use full, successful or partial", c.Commit))
	p.add(!slices.Contains([]DriftPolicy{"", DriftEvolve, DriftReject, DriftFail}, c.Drift),
		fmt.Sprintf("unknown drift policy %q; use evolve, reject or fail", c.Drift))
	p.add(min(c.Interval, c.Backoff) < 0, "Interval and Backoff must not be negative")
	p.add(min(int64(c.Parallelism), c.SegmentBytes, c.PackBytes, c.QueueBytes) < 0, "Parallelism and sizes must not be negative")
	p.add(!(min(c.RowsPerSecond, c.BytesPerSecond) >= 0), "a rate limit must not be negative")
}

func (c Config) orDefault() Config {
	if c.Continuous {
		c.Commit, c.Interval = CommitPartial, cmp.Or(c.Interval, 2*time.Second)
	}
	c.Commit, c.Drift = cmp.Or(c.Commit, CommitFull), cmp.Or(c.Drift, DriftEvolve)
	c.Interval, c.Backoff = cmp.Or(c.Interval, time.Minute), cmp.Or(c.Backoff, time.Second)
	c.Parallelism, c.Retries = cmp.Or(c.Parallelism, goruntime.GOMAXPROCS(0)), cmp.Or(c.Retries, 3)
	c.SegmentBytes, c.PackBytes, c.QueueBytes = cmp.Or(c.SegmentBytes, 1<<30), cmp.Or(c.PackBytes, 256<<20), cmp.Or(c.QueueBytes, 4<<20)
	return c
}
