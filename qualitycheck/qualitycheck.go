// Package qualitycheck has the interfaces that judge rows and tasks, and the
// built-in policies.
//
// The built-in row policies take an absent column for NULL, and judge a Delete by
// its key columns alone. Each built-in has a String method that gives a short name.
package qualitycheck

import (
	"context"

	"github.com/weir-ingest/weir/record"
)

// Action is what happens when a policy is not met.
type Action uint8

const (
	// Fail fails the task, and nothing more of it is published.
	Fail Action = iota
	// Reject sends the row to the job's rejects. It is for row policies only.
	Reject
	// Warn lets the row or the task pass, and says so in the receipt.
	Warn
)

// RowPolicy judges single records.
type RowPolicy interface {
	// Bind prepares a check for records of one schema. Each task calls it, from its
	// own goroutine, for each schema that it meets; an error fails the task. The
	// check is used by one goroutine, and returns why the lent record does not pass.
	Bind(schema *record.Schema) (check func(record.Record) error, err error)
}

// TaskPolicy judges the counts of a task, or of a whole run.
type TaskPolicy interface {
	// Check returns why the counts do not pass. It is called concurrently: at the
	// end of each task, an empty one too, and before a part of it is committed.
	Check(ctx context.Context, stats Stats) error
}

// Stats are the counts of a task so far, or of a run. For a policy of a branch,
// Read is the rows that entered the branch, and the others count that branch alone.
type Stats struct {
	Dataset  string // empty for a run
	Read     int64  // rows from the source, those that it rejected included
	Written  int64  // records that writers took, summed over the branches
	Rejected int64
	Filtered int64
	// Filled is, for each column, how many rows from the source had a value in it. It is read-only.
	Filled map[string]int64
	Final  bool // false while more rows may come
}
