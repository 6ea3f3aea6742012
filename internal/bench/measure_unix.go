//go:build unix

package main

import (
	"os"
	"runtime"
	"syscall"
)

// peakBytes returns a process's peak resident set. Linux reports no less than this
// process had when it started the other, so this one holds no data in memory.
func peakBytes(state *os.ProcessState) float64 {
	peak := float64(state.SysUsage().(*syscall.Rusage).Maxrss)
	if runtime.GOOS == "darwin" {
		return peak
	}
	return peak * 1024
}

func flushDisks() { syscall.Sync() }
