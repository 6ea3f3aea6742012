package source

import (
	"fmt"
	"io"
	"sync"
)

const (
	// aheadAfter is how much of a pass is read before it is taken for a long one.
	// Decoders also look at a file's start, and then open it again.
	aheadAfter  = 2 << 20
	aheadBlocks = 4
)

// readAhead reads, sums and decompresses a long file in a goroutine of its own, while
// the decoder works on the blocks before.
type readAhead struct {
	src    io.Reader
	direct int64 // what was read without the goroutine

	current    block
	free, full chan block
	done       chan struct{}
	running    sync.WaitGroup
}

type block struct {
	buf, unread []byte
	err         error // what follows it
}

func (r *readAhead) Read(p []byte) (int, error) {
	if r.direct < aheadAfter {
		n, err := r.src.Read(p)
		r.direct += int64(n)
		return n, err
	}
	if r.full == nil {
		r.start()
	}
	for len(r.current.unread) == 0 {
		if r.current.err != nil {
			return 0, r.current.err
		}
		r.free <- r.current
		r.current = <-r.full
	}
	n := copy(p, r.current.unread)
	r.current.unread = r.current.unread[n:]
	return n, nil
}

func (r *readAhead) start() {
	r.free, r.full, r.done = make(chan block, aheadBlocks), make(chan block, aheadBlocks), make(chan struct{})
	for range aheadBlocks - 1 { // and current
		r.free <- block{}
	}
	r.running.Go(func() {
		for ended := false; !ended; {
			select {
			case <-r.done:
				return
			case b := <-r.free:
				r.fill(&b)
				ended = b.err != nil
				r.full <- b
			}
		}
	})
}

func (r *readAhead) fill(b *block) {
	defer func() {
		if p := recover(); p != nil { // in a user's storage or compression
			b.err = fmt.Errorf("panic while reading: %v", p)
		}
	}()
	if b.buf == nil {
		b.buf = make([]byte, readSize)
	}
	for b.unread = b.buf[:0]; len(b.unread) < len(b.buf) && b.err == nil; {
		var n int
		n, b.err = r.src.Read(b.buf[len(b.unread):])
		b.unread = b.buf[:len(b.unread)+n]
	}
}

// stop ends the pass, and waits until src is no longer in use.
func (r *readAhead) stop() {
	if r.done != nil {
		close(r.done)
		r.running.Wait()
	}
	*r = readAhead{direct: aheadAfter, full: make(chan block), current: block{err: io.ErrClosedPipe}}
}
