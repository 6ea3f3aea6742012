// Package heap paces the command's garbage collector, unless GOGC does.
//
// Go collects when the heap has doubled. For a job that is too often at first, when
// little is live, and too late afterwards, when most of it is pages of bytes that cost
// nothing to mark. So garbage gets a fixed room, or a part of what is live if that is more.
//
// The package imports so little that it is initialised before those under iceberg-go,
// one of which makes 30 MB of garbage.
package heap

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

const (
	room         = 40 << 20
	leastPercent = 30
	leastLive    = 4 << 20 // Go's own floor, at 100%
)

func init() {
	if os.Getenv("GOGC") == "" {
		pace(struct{}{})
	}
}

// pace runs again after each collection.
func pace(struct{}) {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	debug.SetGCPercent(int(max(leastPercent, 100*room/max(leastLive, live[0].Value.Uint64()))))
	runtime.AddCleanup(new(*byte), pace, struct{}{})
}
