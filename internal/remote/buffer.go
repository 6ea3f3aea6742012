package remote

import (
	"context"
	"io"
	"io/fs"
	"slices"
	"sync"
)

const (
	minAhead = 32 << 10
	maxAhead = 2 << 20
)

// Handle is an open file on a server. It is used by one goroutine at a time.
type Handle interface {
	io.ReaderAt
	io.Closer
}

// Buffered is a storage.File on a handle whose reads cost a round trip each and take
// no context. It reads further ahead the longer that reads follow one another.
type Buffered struct {
	Context context.Context
	Length  int64
	Handle  Handle
	Wrap    func(error) error // says where an error happened

	mu    sync.Mutex
	start int64 // of buf, in the file
	buf   []byte

	busy   sync.Mutex // guards Handle, which a cancelled read may still use, and closed
	closed bool
}

// Size implements storage.File.
func (f *Buffered) Size() int64 { return f.Length }

// ReadAt implements storage.File.
func (f *Buffered) ReadAt(p []byte, off int64) (int, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return readAt(f.Context, p, off, f.Length, func(p []byte) error {
		for at := off; len(p) > 0; {
			if at < f.start || at >= f.start+int64(len(f.buf)) {
				if err := f.load(at, len(p)); err != nil {
					return err
				}
			}
			n := copy(p, f.buf[at-f.start:])
			p, at = p[n:], at+int64(n)
		}
		return nil
	}, f.Wrap)
}

func (f *Buffered) load(off int64, wanted int) (err error) {
	if off == f.start+int64(len(f.buf)) {
		wanted = max(wanted, 2*len(f.buf))
	}
	size := int(min(int64(max(wanted, minAhead)), maxAhead, f.Length-off))
	buf := slices.Grow(f.buf[:0], size)[:size]
	f.start = off
	f.buf, err = Await(f.Context, func() ([]byte, error) {
		f.busy.Lock()
		defer f.busy.Unlock()
		if f.closed {
			return nil, fs.ErrClosed
		}
		if n, err := f.Handle.ReadAt(buf, off); n < size {
			return nil, err
		}
		return buf, nil
	})
	return err
}

// Close implements storage.File. It does not wait for the server once the context has ended.
func (f *Buffered) Close() error {
	done := make(chan struct{})
	go func() {
		defer close(done)
		f.busy.Lock()
		defer f.busy.Unlock()
		if !f.closed {
			_ = f.Handle.Close() // nothing was written
		}
		f.closed = true
	}()
	select {
	case <-done:
	case <-f.Context.Done():
	}
	return nil
}
