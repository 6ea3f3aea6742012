// Package heap sets the command's garbage collector, unless GOGC does.
//
// Importing it turns the collector off. It imports so little that this happens before
// other packages are initialised, one of which, under iceberg-go, makes 30 MB of
// garbage and would otherwise take half as long again.
package heap

import (
	"os"
	"runtime/debug"
)

// percent is below Go's 100 because a job's memory is mostly pages of bytes, which cost
// the collector nothing to mark.
const percent = 40

func init() { set(-1) }

// Collect turns the collector on.
func Collect() { set(percent) }

func set(percent int) {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(percent)
	}
}
