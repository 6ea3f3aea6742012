package remote_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"io"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/weir-ingest/weir/fault"
	"github.com/weir-ingest/weir/internal/remote"
	"github.com/weir-ingest/weir/storage"
)

// server holds one file, and counts requests and open streams.
type server struct {
	data           []byte
	streamLimit    int64 // after which a stream is dropped
	requests, open int
	stall          chan struct{}
}

func newServer(size int) *server {
	s := &server{data: make([]byte, size), streamLimit: int64(size)}
	rand.Read(s.data)
	return s
}

func (s *server) ReadAt(p []byte, off int64) (int, error) {
	if s.requests++; s.stall != nil {
		<-s.stall
	}
	return bytes.NewReader(s.data).ReadAt(p, off)
}

func (s *server) Close() error { s.open--; return nil }

func unchanged(err error) error { return err }

func (s *server) buffered(ctx context.Context) storage.File {
	s.open++
	return &remote.Buffered{Context: ctx, Length: int64(len(s.data)), Handle: s, Wrap: unchanged}
}

func (s *server) streamed(ctx context.Context) storage.File {
	return &remote.Streamed{Context: ctx, Length: int64(len(s.data)), Limit: 3, Wrap: unchanged, Open: func(off int64) (io.ReadCloser, error) {
		s.requests++
		s.open++
		return struct {
			io.Reader
			io.Closer
		}{io.NewSectionReader(bytes.NewReader(s.data), off, s.streamLimit), s}, nil
	}}
}

func TestFilesReadAsBytesDo(t *testing.T) {
	s := newServer(3 << 20)
	rapid.Check(t, func(t *rapid.T) {
		for _, file := range []storage.File{s.buffered(t.Context()), s.streamed(t.Context())} {
			var off int64
			for range 8 {
				off = rapid.OneOf(rapid.Just(off), rapid.Int64Range(off, off+300_000), rapid.Int64Range(0, file.Size()+1)).Draw(t, "off")
				size := rapid.IntRange(1, 2<<20+5).Draw(t, "size")
				got := make([]byte, size)
				n, err := file.ReadAt(got, off)
				want := s.data[min(off, file.Size()):min(off+int64(size), file.Size())]
				require.True(t, bytes.Equal(want, got[:n]))
				require.Equal(t, map[bool]error{true: io.EOF}[n < size], err)
				require.LessOrEqual(t, s.open, 4)
				off += int64(n)
			}
			require.NoError(t, file.Close())
		}
		require.Zero(t, s.open)
	})
}

func TestReadsInOrderTakeFewRequests(t *testing.T) {
	const size, step = 6 << 20, 4096
	s := newServer(size)
	requests := func(file storage.File, columns int64) int {
		s.requests = 0
		for off := int64(0); off < size/columns; off += step {
			for column := range columns {
				_, err := file.ReadAt(make([]byte, step), column*size/columns+off)
				require.NoError(t, err)
			}
		}
		return s.requests
	}
	assert.Equal(t, 1, requests(s.streamed(t.Context()), 1))
	assert.Equal(t, 3, requests(s.streamed(t.Context()), 3))
	assert.Equal(t, 6+3, requests(s.buffered(t.Context()), 1), "32 KiB doubling to 1 MiB, then 2 MiB at a time")
	s.streamLimit = 1 << 20
	assert.Equal(t, 6, requests(s.streamed(t.Context()), 1), "a dropped stream is resumed")
}

func TestAFileThatShrankDoesNotJustEnd(t *testing.T) {
	s := newServer(100)
	files := []storage.File{s.buffered(t.Context()), s.streamed(t.Context())}
	s.data = s.data[:50]
	for _, file := range files {
		_, err := file.ReadAt(make([]byte, 100), 0)
		assert.True(t, fault.IsTransient(err))
		assert.NotErrorIs(t, err, io.EOF)
		assert.NotErrorIs(t, err, io.ErrUnexpectedEOF)
	}
}

func TestCancellingLeavesAStalledRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newServer(100)
		s.stall = make(chan struct{})
		defer close(s.stall)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		file := s.buffered(ctx)
		_, err := file.ReadAt(make([]byte, 10), 0)
		assert.ErrorIs(t, err, context.DeadlineExceeded)
		assert.NoError(t, file.Close())
	})
}

func TestURLs(t *testing.T) {
	u, err := remote.ParseURL("FTP://me:hunter2@[::1]/~/in box/100%25/", "ftp")
	require.NoError(t, err)
	assert.Equal(t, "ftp://me@[::1]/~/in box/100%", remote.Label(u))
	assert.Equal(t, "[::1]:21", remote.Address(u, "21"))
	assert.Equal(t, "in box/100%/a", remote.Path(u, "a"))
	for _, text := range []string{"ftp://me:hunter2%@host", "ftp://me:hunter2/@host", "ftp://me:1/hunter2@host", "ftp://me:1#hunter2@host", "ftp:me:hunter2@host", "me:hunter2@host"} {
		_, err := remote.ParseURL(text, "ftp")
		require.Error(t, err, text)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}
