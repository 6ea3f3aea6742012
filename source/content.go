package source

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"hash/crc32"
	"io"
	"sync"

	"github.com/weir-ingest/weir/fault"
	"github.com/weir-ingest/weir/format"
)

const readSize = 256 << 10

var errChanging = fault.Transient(errors.New("it changed while it was read; to wait for uploads, set source.filebased.min.age or source.filebased.done.suffix, and to read growing logs, source.filebased.whole.lines"))

// checksum covers a file's first bytes with two CRCs, both of which processors
// compute in hardware.
type checksum struct {
	summed           int64
	castagnoli, ieee uint32
}

func (c *checksum) add(p []byte) {
	c.summed += int64(len(p))
	c.castagnoli = crc32.Update(c.castagnoli, crc32.MakeTable(crc32.Castagnoli), p)
	c.ieee = crc32.Update(c.ieee, crc32.IEEETable, p)
}

// content is the first size bytes of an open file. It sums them as they are read,
// in however many passes.
type content struct {
	ctx         context.Context
	file        io.ReaderAt
	size        int64
	compression format.Compression // or nil

	mu      sync.Mutex
	sum     checksum
	jumped  bool    // bytes beyond the sum were read
	tail    [2]byte // the last bytes of the sum
	failure error   // the first, which a decoder may have taken for the end
	streams []*inflated
	passes  []*readAhead
}

func (c *content) ReadAt(p []byte, offset int64) (int, error) {
	n, err := 0, c.ctx.Err()
	if err == nil {
		n, err = c.file.ReadAt(p, offset)
	}
	if n < len(p) {
		if errors.Is(err, io.EOF) {
			err = errChanging
		}
		return n, c.fail(err)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if seen := c.sum.summed - offset; seen < 0 {
		c.jumped = true
	} else if seen < int64(n) {
		c.sum.add(p[seen:])
		c.tail = lastTwo(c.tail, p[seen:])
	}
	return n, nil
}

func lastTwo(before [2]byte, p []byte) [2]byte {
	for _, b := range p[max(len(p)-2, 0):] {
		before = [2]byte{before[1], b}
	}
	return before
}

func (c *content) fail(err error) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.failure == nil {
		c.failure = err
	}
	return err
}

// status returns the sum so far, whether it covers all that was read, and the
// first error in reading.
func (c *content) status() (sum checksum, covers bool, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.sum, !c.jumped || c.sum.summed == c.size, c.failure
}

// sumTo reads on until the sum covers n bytes, and returns it.
func (c *content) sumTo(n int64) (checksum, error) {
	var buf []byte
	for {
		sum, _, err := c.status()
		if err != nil || sum.summed >= n {
			return sum, err
		}
		if buf == nil {
			buf = make([]byte, min(n-sum.summed, readSize))
		}
		if _, err := c.ReadAt(buf[:min(int64(len(buf)), n-sum.summed)], sum.summed); err != nil {
			return sum, err
		}
	}
}

// random is format.Input.Random.
func (c *content) random() *io.SectionReader {
	if c.compression != nil {
		return nil
	}
	return io.NewSectionReader(c, 0, c.size)
}

// pass is format.Input.Open.
func (c *content) pass() (io.Reader, error) {
	src, err := c.open()
	if err != nil {
		return nil, err
	}
	r := &readAhead{src: src}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.passes = append(c.passes, r)
	return r, nil
}

// endPasses follows the decoder's return.
func (c *content) endPasses() {
	for _, r := range c.passes {
		r.stop()
	}
	c.passes = nil
}

// open returns the content from its start, decompressed.
func (c *content) open() (io.Reader, error) {
	raw := io.NewSectionReader(c, 0, c.size)
	if c.compression == nil {
		return raw, nil
	}
	r, err := c.compression.NewReader(bufio.NewReaderSize(raw, int(min(c.size, readSize))))
	if err != nil {
		return nil, c.fail(brokenCompression(err))
	}
	stream := &inflated{ReadCloser: r, content: c}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.streams = append(c.streams, stream)
	return stream, nil
}

func brokenCompression(err error) error {
	if errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF) {
		return errors.New("the compressed file is cut short")
	}
	return err
}

// inflated is one pass over a compressed file.
type inflated struct {
	io.ReadCloser
	content *content
	length  int64
	tail    [2]byte
	ended   bool
}

func (s *inflated) Read(p []byte) (int, error) {
	if err := s.content.ctx.Err(); err != nil {
		return 0, err
	}
	n, err := s.ReadCloser.Read(p)
	s.length, s.tail = s.length+int64(n), lastTwo(s.tail, p[:n])
	if s.ended = errors.Is(err, io.EOF); err != nil && !s.ended {
		err = s.content.fail(brokenCompression(err))
	}
	return n, err
}

// finish reads what the decoder has left, which proves that a compressed file is
// whole. It returns the length and the last bytes of the decompressed content.
func (c *content) finish() (length int64, tail [2]byte, err error) {
	if c.compression == nil || c.size == 0 {
		_, err = c.sumTo(c.size)
		return c.size, c.tail, err
	}
	if len(c.streams) == 0 {
		if _, err := c.open(); err != nil {
			return 0, tail, err
		}
	}
	furthest := c.streams[0]
	for _, s := range c.streams {
		if s.length >= furthest.length {
			furthest = s
		}
	}
	if !furthest.ended {
		_, err = io.Copy(io.Discard, furthest)
	}
	if err == nil {
		_, err = c.sumTo(c.size)
	}
	return furthest.length, furthest.tail, err
}

func (c *content) close() {
	c.endPasses()
	for _, s := range c.streams {
		_ = s.Close() // its errors have come from Read
	}
}

// breaksAt reports whether the decompressed text ends, or has a line break, at offset.
func (c *content) breaksAt(offset int64) (bool, error) {
	var r io.Reader = io.NewSectionReader(c.file, offset, c.size-offset)
	if c.compression != nil {
		var err error
		if r, err = c.open(); err != nil {
			return false, err
		}
		if _, err := io.CopyN(io.Discard, r, offset); err != nil {
			return false, err
		}
	}
	next, err := io.ReadAll(io.LimitReader(r, 2))
	next = bytes.TrimPrefix(next, []byte{0})
	return len(next) == 0 || isBreak(next[0]), err
}

func isBreak(b byte) bool { return b == '\n' || b == '\r' }

// endsLine reports whether a text's last bytes are a line break, in UTF-16 too.
func endsLine(tail [2]byte) bool { return isBreak(tail[1]) || tail[1] == 0 && isBreak(tail[0]) }

// wholeLines returns the length of a text up to and with its last line feed.
func wholeLines(file io.ReaderAt, size int64) (int64, error) {
	const block = 32 << 10
	buf := make([]byte, min(size, block+1))
	for end := size; end > 0; end -= block {
		start := max(end-block, 0)
		text := buf[:min(end+1, size)-start] // with one byte more, for UTF-16
		if n, err := file.ReadAt(text, start); n < len(text) {
			return 0, err
		}
		if i := bytes.LastIndexByte(text[:end-start], '\n') + 1; i > 0 {
			if i < len(text) && text[i] == 0 {
				i++
			}
			return start + int64(i), nil
		}
	}
	return 0, nil
}
