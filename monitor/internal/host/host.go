// Package host measures this machine and this process. A figure that the system does
// not give is 0.
package host

import (
	"os"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/shirou/gopsutil/v4/cpu"
	"github.com/shirou/gopsutil/v4/disk"
	"github.com/shirou/gopsutil/v4/mem"
	"github.com/shirou/gopsutil/v4/net"
	"github.com/shirou/gopsutil/v4/process"

	"github.com/weir-ingest/weir/monitor/internal/history"
)

// What can be collected.
const (
	CPU     = "cpu"
	Memory  = "memory"
	Faults  = "faults"
	Disk    = "disk"
	Network = "network"
)

// All lists what can be collected.
func All() []string { return []string{CPU, Memory, Faults, Disk, Network} }

// Sampler takes the figures. It is for one goroutine.
type Sampler struct {
	Dir     string // on the volume to watch
	Collect []string

	last counters
}

type counters struct {
	at                           time.Time
	busy, all                    float64
	faults, read, wrote, in, out uint64
}

func (s *Sampler) wants(what string) bool { return slices.Contains(s.Collect, what) }

// Describe returns what the machine has.
func (s *Sampler) Describe(name string) history.Host {
	h := history.Host{Name: name, System: runtime.GOOS + "/" + runtime.GOARCH, Cores: runtime.NumCPU()}
	if m, err := mem.VirtualMemory(); err == nil {
		h.Memory = int64(m.Total)
	}
	if d, err := disk.Usage(s.Dir); err == nil {
		h.Disk = int64(d.Total)
	}
	return h
}

// Figures returns the machine's load since the last call. The first has no rates.
func (s *Sampler) Figures() (f history.Figures) {
	now, last := counters{at: time.Now()}, s.last
	if s.wants(CPU) {
		if times, err := cpu.Times(false); err == nil && len(times) > 0 {
			t := times[0]
			now.busy = t.User + t.Nice + t.System + t.Irq + t.Softirq + t.Steal
			now.all = now.busy + t.Idle + t.Iowait
		}
	}
	if s.wants(Memory) {
		if m, err := mem.VirtualMemory(); err == nil {
			f.Memory = int64(m.Total - m.Available)
		}
	}
	if s.wants(Faults) {
		if swap, err := mem.SwapMemory(); err == nil {
			now.faults = swap.PgFault / 4096 // gopsutil scales the count as if it were pages of 4 KiB
		}
	}
	if s.wants(Disk) {
		if d, err := disk.Usage(s.Dir); err == nil {
			f.Disk = int64(d.Used)
		}
		now.read, now.wrote = diskBytes()
	}
	if s.wants(Network) {
		cards, _ := net.IOCounters(true)
		for _, card := range cards {
			if card.Name != "lo" && card.Name != "lo0" {
				now.in, now.out = now.in+card.BytesRecv, now.out+card.BytesSent
			}
		}
	}
	if s.last = now; last.at.IsZero() {
		return f
	}
	rate := func(from, to uint64) int64 {
		return int64(float64(max(from, to)-from) / max(now.at.Sub(last.at).Seconds(), 1e-3))
	}
	if now.all > last.all {
		f.CPU = min(1000, max(0, int64(1000*(now.busy-last.busy)/(now.all-last.all))))
	}
	f.PageFaults, f.DiskRead, f.DiskWrite = rate(last.faults, now.faults), rate(last.read, now.read), rate(last.wrote, now.wrote)
	f.NetIn, f.NetOut = rate(last.in, now.in), rate(last.out, now.out)
	return f
}

// diskBytes sums over whole disks: partitions and mapped devices would count twice.
func diskBytes() (read, wrote uint64) {
	disks, _ := disk.IOCounters()
	for name, d := range disks {
		whole := strings.TrimRight(name, "0123456789")
		_, part := disks[whole]
		_, numberedPart := disks[strings.TrimSuffix(whole, "p")]
		if whole == name || !part && !numberedPart && !slices.Contains([]string{"dm-", "md", "loop"}, whole) {
			read, wrote = read+d.ReadBytes, wrote+d.WriteBytes
		}
	}
	return read, wrote
}

// Process returns this process's CPU time and page faults so far, and its resident size.
func (s *Sampler) Process() (u history.Usage) {
	self := process.Process{Pid: int32(os.Getpid())}
	if s.wants(CPU) {
		if t, err := self.Times(); err == nil {
			u.CPU = time.Duration((t.User + t.System) * float64(time.Second))
		}
	}
	if s.wants(Memory) {
		if m, err := self.MemoryInfo(); err == nil {
			u.Memory = int64(m.RSS)
		}
	}
	if s.wants(Faults) {
		if f, err := self.PageFaults(); err == nil {
			u.PageFaults = int64(f.MinorFaults + f.MajorFaults)
		}
	}
	return u
}
