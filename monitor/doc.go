// Package monitor keeps the history of runs, shows it with the runs in progress,
// and raises an alarm when a run departs from it.
//
// Give [Monitor.Observe] to a builder's OnEvent, serve [Monitor.Handler], and call
// [Monitor.Close] before the program exits. A run never waits for the monitor's disk
// or network, and never fails for them.
package monitor
