package json

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
)

const windowSize = 64 << 10

// window is the part of the input that is in memory.
type window struct {
	ctx  context.Context
	src  io.Reader
	buf  []byte
	rest []byte // what is unread of buf; more may move it
	line int64  // the line on which rest starts
	err  error  // why no more can be read
}

// more adds to rest, and reports whether it could.
func (w *window) more() bool {
	if w.err == nil {
		w.err = w.ctx.Err()
	}
	if w.err != nil {
		return false
	}
	if 2*len(w.rest) >= len(w.buf) {
		w.buf = make([]byte, max(windowSize, 2*len(w.buf)))
	}
	had := copy(w.buf, w.rest)
	n := had
	for n < len(w.buf) && w.err == nil {
		var got int
		got, w.err = w.src.Read(w.buf[n:])
		n += got
	}
	w.rest = w.buf[:n]
	return n > had
}

// failure is the reason why more gave nothing, or nil at the end of the input.
func (w *window) failure() error {
	if w.err == nil || w.err == io.EOF { //nolint:errorlint // a wrapped EOF is not a clean end
		return nil
	}
	return fmt.Errorf("line %d: %w", w.line+breaks(w.rest), w.err)
}

// ahead returns the next n bytes, or as many as there are.
func (w *window) ahead(n int) []byte {
	for more := true; more && len(w.rest) < n; {
		more = w.more()
	}
	return w.rest[:min(n, len(w.rest))]
}

// next passes over white space and returns the byte after it, if there is one.
func (w *window) next() (byte, bool) {
	for {
		for i, c := range w.rest {
			if c == '\n' {
				w.line++
			} else if !isSpace(c) {
				w.rest = w.rest[i:]
				return c, true
			}
		}
		if w.rest = nil; !w.more() {
			return 0, false
		}
	}
}

// take passes over n bytes, and returns them and the line on which they start.
func (w *window) take(n int) (text []byte, line int64) {
	text, line = w.rest[:n], w.line
	w.rest = w.rest[n:]
	w.line += breaks(text)
	return text, line
}

var errTooLarge = errors.New("too large")

// until returns the number of bytes before the next delimiter, or before the end.
func (w *window) until(delimiter byte, limit int) (int, error) {
	for searched := 0; ; {
		if i := bytes.IndexByte(w.rest[searched:], delimiter); i >= 0 {
			return searched + i, nil
		}
		if searched = len(w.rest); searched > limit+1 { // a line may end in a carriage return too
			return 0, errTooLarge
		}
		if !w.more() {
			return searched, w.failure()
		}
	}
}

func breaks(text []byte) int64 { return int64(bytes.Count(text, []byte{'\n'})) }

const space = " \t\r\n"

func isSpace(c byte) bool { return c == ' ' || c == '\n' || c == '\r' || c == '\t' }
