package remote

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"slices"
	"sync"

	"github.com/weir-ingest/weir/fault"
)

// maxSkip is the gap up to which reading on costs less than a new request.
const maxSkip = 256 << 10

var errShort = fault.Transient(errors.New("the transfer ended before the file's end"))

// readAt does what io.ReaderAt owes around fill, which gets a span within the file.
func readAt(ctx context.Context, p []byte, off, size int64, fill func([]byte) error, wrap func(error) error) (int, error) {
	switch {
	case off < 0:
		return 0, wrap(fs.ErrInvalid)
	case ctx.Err() != nil:
		return 0, wrap(ctx.Err())
	case off >= size:
		return 0, io.EOF
	}
	n := int(min(int64(len(p)), size-off))
	if err := fill(p[:n]); err != nil {
		if ctx.Err() != nil {
			err = ctx.Err()
		} else if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			err = errShort
		}
		return 0, wrap(err)
	}
	if n < len(p) {
		return n, io.EOF
	}
	return n, nil
}

// Streamed is a storage.File on a server that sends a file from an offset to its end.
// A read that follows an earlier one goes on in that one's stream.
type Streamed struct {
	Context context.Context // which Open's streams obey
	Length  int64
	Limit   int // of streams that are open at once
	Open    func(off int64) (io.ReadCloser, error)
	Wrap    func(error) error // says where an error happened

	mu      sync.Mutex
	streams []stream // the one used last is last
	closed  bool
}

type stream struct {
	io.ReadCloser
	at int64
}

// Adopt hands over a stream from the file's start, before the first read.
func (f *Streamed) Adopt(r io.ReadCloser) { f.streams = append(f.streams, stream{r, 0}) }

// Size implements storage.File.
func (f *Streamed) Size() int64 { return f.Length }

// ReadAt implements storage.File.
func (f *Streamed) ReadAt(p []byte, off int64) (int, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return readAt(f.Context, p, off, f.Length, func(p []byte) error { return f.fill(p, off) }, f.Wrap)
}

func (f *Streamed) fill(p []byte, off int64) error {
	if f.closed {
		return fs.ErrClosed
	}
	nearest := -1
	for i, s := range f.streams {
		if s.at <= off && off-s.at <= maxSkip && (nearest < 0 || s.at > f.streams[nearest].at) {
			nearest = i
		}
	}
	// Servers drop a stream that a slow sink holds back, so an old one may fail once.
	if nearest >= 0 && f.read(f.take(nearest), p, off) == nil {
		return nil
	}
	if len(f.streams) >= f.Limit {
		_ = f.take(0).Close() // the rest of it is not wanted
	}
	r, err := f.Open(off)
	if err != nil {
		return err
	}
	return f.read(stream{r, off}, p, off)
}

func (f *Streamed) take(i int) stream {
	s := f.streams[i]
	f.streams = slices.Delete(f.streams, i, i+1)
	return s
}

// read keeps s for later reads, or closes it.
func (f *Streamed) read(s stream, p []byte, off int64) (err error) {
	if off > s.at {
		_, err = io.CopyN(io.Discard, s, off-s.at)
	}
	if err == nil {
		_, err = io.ReadFull(s, p)
	}
	if s.at = off + int64(len(p)); err != nil || s.at == f.Length {
		_ = s.Close() // it has nothing more to give
		return err
	}
	f.streams = append(f.streams, s)
	return nil
}

// Close implements storage.File.
func (f *Streamed) Close() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, s := range f.streams {
		_ = s.Close() // the rest of it is not wanted
	}
	f.streams, f.closed = nil, true
	return nil
}
