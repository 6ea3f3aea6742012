package record

import (
	"sync"
	"time"
)

// blocks hands out memory that is its taker's to keep, so that a row costs a fraction
// of an allocation. A nil *blocks allocates each time.
type blocks struct {
	bytes []byte
	times []time.Time
}

const blockBytes, blockTimes = 2 << 10, 32

var idleBlocks = sync.Pool{New: func() any { return new(blocks) }}

func (b *blocks) text(n int) []byte {
	if b == nil || n > blockBytes/4 {
		return make([]byte, n)
	}
	if n >= len(b.bytes) {
		b.bytes = make([]byte, blockBytes)
	}
	text := b.bytes[:n]
	b.bytes = b.bytes[n:]
	return text
}

func (b *blocks) time(t time.Time) *time.Time {
	if b == nil {
		return new(t)
	}
	if len(b.times) == 0 {
		b.times = make([]time.Time, blockTimes)
	}
	to := &b.times[0]
	*to, b.times = t, b.times[1:]
	return to
}
