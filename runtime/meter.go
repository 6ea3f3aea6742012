package runtime

import (
	"sync/atomic"
	"time"
)

// span adds up time that one goroutine spends. Others may read it, also in mid-step,
// so that a stage that hangs is seen to take the time.
type span struct {
	origin      time.Time
	total, open atomic.Int64 // open is the step's start after origin, plus 1; 0 between steps
	skip        int          // rows to pass before the next is timed
	sparse      bool
}

func (s *span) begin() { s.open.Store(int64(time.Since(s.origin)) + 1) }

func (s *span) end() time.Duration {
	d := s.running()
	s.open.Store(0)
	s.total.Add(int64(d))
	return d
}

func (s *span) running() time.Duration {
	if open := s.open.Load(); open != 0 {
		return time.Since(s.origin) - time.Duration(open-1)
	}
	return 0
}

func (s *span) read() time.Duration { return time.Duration(s.total.Load()) + s.running() }

// Reading the clock costs as much as a quick check, so one in sampleStride of the
// steps that are quicker than quickStep is timed, and stands for the rest.
const (
	sampleStride = 61
	quickStep    = 5 * time.Microsecond
)

func (s *span) beginRow() (timed bool) {
	if s.skip > 0 {
		s.skip--
		return false
	}
	s.begin()
	return true
}

func (s *span) endRow() {
	if d := s.end(); d < quickStep {
		if s.sparse {
			s.total.Add(int64(d) * (sampleStride - 1))
		}
		s.skip, s.sparse = sampleStride-1, true
	} else {
		s.sparse = false
	}
}

// meter is a task's live figures.
type meter struct {
	read, done atomic.Int64
	extract    span // all the extractor's goroutine does, less what follows
	wait       span
	stages     []stageMeter // parallel to the layout

	// An atomic write waits for all that a row wrote before it, so rows that follow
	// each other closely are added to read a stride at a time.
	stride  atomic.Int64
	unshown int64 // this and shownAt belong to the extractor's goroutine
	shownAt time.Duration
	_       cachePad
}

func (m *meter) countRead() {
	if m.unshown++; m.unshown >= m.stride.Load() {
		m.pace()
	}
}

func (m *meter) pace() {
	now := time.Since(m.extract.origin)
	if now-m.shownAt < time.Duration(m.unshown)*quickStep {
		m.stride.Store(min(m.stride.Load()+1, sampleStride))
	} else {
		m.stride.Store(0)
	}
	m.shownAt = now
	m.showRead()
}

// showRead brings read up to date.
func (m *meter) showRead() {
	m.read.Add(m.unshown)
	m.unshown = 0
}

type stageMeter struct {
	span
	written, rejected atomic.Int64
	_                 cachePad
}

func newMeter(j *Job) *meter {
	now := time.Now()
	m := &meter{stages: make([]stageMeter, len(j.layout))}
	m.extract.origin, m.wait.origin = now, now
	for i := range m.stages {
		m.stages[i].origin = now
	}
	return m
}

// rewind sets the counts back to what is sealed. Times stay.
func (m *meter) rewind(j *Job, sealed tally, done int64) {
	m.unshown = 0
	m.done.Store(done)
	m.read.Store(sealed.counts(j).Read)
	for i := range m.stages {
		flow := sealed.flow(i)
		m.stages[i].rejected.Store(flow.Rejected)
		if j.layout[i].Stage == StageWrite {
			m.stages[i].written.Store(flow.Passed)
		}
	}
}

func (m *meter) progress(j *Job, size int64) Progress {
	m.stride.Store(0) // the source may have slowed down
	p := Progress{Size: size, Done: min(m.done.Load(), size), Read: m.read.Load()}
	p.Times.Wait = m.wait.read()
	p.Times.Extract = m.extract.read() - p.Times.Wait
	for i, stage := range j.layout {
		s := &m.stages[i]
		p.Written += s.written.Load()
		p.Rejected += s.rejected.Load()
		d := s.read()
		switch stage.Stage {
		case StageConvert, StageFork:
			p.Times.Convert += d
		case StageCheck:
			p.Times.Check += d
		case StageWrite:
			p.Times.Write += d
		}
		if stage.Branch == "" {
			p.Times.Extract -= d
		}
	}
	p.Times.Extract = max(0, p.Times.Extract)
	return p
}
