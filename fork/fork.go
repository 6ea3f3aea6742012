// Package fork has the interface that sends records to a job's branches, and the
// built-in operators.
package fork

import "github.com/weir-ingest/weir/record"

// MaxBranches is the most branches that a job can have.
const MaxBranches = 64

// Set is a set of branches: bit i stands for branch i.
type Set uint64

// With returns the set with a branch added.
func (s Set) With(branch int) Set { return s | 1<<branch }

// Has reports whether a branch is in the set.
func (s Set) Has(branch int) bool { return s&(1<<branch) != 0 }

// ForkOperator chooses the branches of each record.
type ForkOperator interface { //nolint:revive // Gobblin's name for it
	// Bind prepares a route for records of one schema. Each task calls it, from its
	// own goroutine, for each schema that it meets; an error fails the task. The
	// route is used by one goroutine. A record that goes to no branch is counted as
	// filtered, and an error rejects it.
	Bind(schema *record.Schema, branches []string) (route func(record.Record) (Set, error), err error)
}
