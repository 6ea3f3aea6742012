package inspect

import "github.com/weir-ingest/weir/record"

// Hider is a converter that keeps columns from being published. The runtime warns of a
// name that matches none, since under its right name the column would pass.
type Hider interface {
	Absent(*record.Schema) []string
}
