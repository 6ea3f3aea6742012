package csv

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/bits"

	"github.com/weir-ingest/weir/format"
)

// dialect is how text is cut into cells. A zero quote or escape means none.
type dialect struct {
	delimiter, quote, escape byte
	trimLeft, trimRight      bool // spaces around a cell are padding
}

type cell struct {
	text   []byte
	quoted bool
}

// row is lent by a scanner until its next call.
type row struct {
	cells []cell // at most one more than the limit on columns
	raw   []byte
	line  int64
	stray bool // text follows a closing quote
}

// blank reports whether the row has nothing but delimiters and spaces, or the
// Ctrl-Z with which DOS ends a file.
func (r *row) blank() bool {
	for _, c := range r.cells {
		if c.quoted || len(trim(c.text)) > 0 && string(c.text) != "\x1a" {
			return false
		}
	}
	return true
}

const (
	firstBuffer  = 4 << 10 // many inputs are one short message
	steadyBuffer = 256 << 10
)

// errShort means that the buffer ends within a row.
var errShort = errors.New("the row is not complete")

// scanner cuts text into rows. A line ends in LF, CRLF or CR.
type scanner struct {
	dialect
	row
	limits    format.Limits
	src       io.Reader
	err       error  // from src, and due once the rows before it are read
	buf       []byte // read from pos on
	pos       int
	lines     int64 // before pos
	openQuote int64 // the line of a quote that the buffer does not close, or 0
	unescaped []byte
}

// rest returns the text that is buffered and not yet read.
func (s *scanner) rest() []byte { return s.buf[s.pos:] }

// fill buffers more text, or sets s.err.
func (s *scanner) fill() {
	rest, into := s.rest(), s.buf[:0]
	if size := cap(s.buf); size < steadyBuffer || len(rest) > size/2 {
		into = make([]byte, 0, max(firstBuffer, min(2*size, max(steadyBuffer, s.limits.RecordBytes+firstBuffer)), len(rest)+1))
	}
	s.buf, s.pos = append(into, rest...), 0
	for len(s.buf) < cap(s.buf) && s.err == nil {
		var n int
		n, s.err = s.src.Read(s.buf[len(s.buf):cap(s.buf)])
		s.buf = s.buf[:len(s.buf)+n]
	}
}

// ended reports whether the buffer holds the end of the text. An error that wraps
// io.EOF is a failure like any other.
func (s *scanner) ended() bool { return s.err == io.EOF } //nolint:errorlint // see above

// next reads a row. It reports false at the end of the text, and on an error.
func (s *scanner) next() (bool, error) {
	for {
		if s.pos == len(s.buf) && s.ended() {
			return false, nil
		}
		err := s.split()
		switch {
		case err == nil && len(s.raw) <= s.limits.RecordBytes:
			return true, nil
		case err != nil && !errors.Is(err, errShort):
			return false, err
		case err == nil || len(s.rest()) > s.limits.RecordBytes+1:
			err = fmt.Errorf("line %d: the row is longer than the limit of %d bytes (source.limits.record.bytes)", s.line, s.limits.RecordBytes)
			if s.openQuote > 0 {
				err = fmt.Errorf("%w; the quote that opens on line %d may lack its end", err, s.openQuote)
			}
			return false, err
		case s.ended():
			return false, unclosed(s.openQuote)
		case s.err != nil:
			return false, fmt.Errorf("line %d: %w", s.line, s.err)
		}
		s.fill()
	}
}

func unclosed(line int64) error {
	return fmt.Errorf("line %d: a quote opens and is not closed; close it, or set source.csv.quote=none if quotes are ordinary text", line)
}

// split cuts the row at pos into cells, and moves past it.
func (s *scanner) split() error {
	buf, i, cells := s.buf, s.pos, s.cells[:0]
	s.line, s.stray, s.openQuote, s.unescaped = s.lines+1, false, 0, s.unescaped[:0]
	delimiters, quotes := ones*uint64(s.delimiter), false
	lineAt := func(i int) int64 { return s.line + countLines(buf[s.pos:i]) }
	for ; ; i++ {
		for s.trimLeft && i < len(buf) && buf[i] == ' ' && s.delimiter != ' ' {
			i++
		}
		var c cell
		if i < len(buf) && buf[i] == s.quote && s.quote != 0 {
			start := i
			text, end := s.unquote(start + 1)
			if end < 0 {
				s.openQuote = lineAt(start)
				return errShort
			}
			if i = end; i < len(buf) && buf[i] != s.delimiter {
				i = cellEnd(buf, end, delimiters)
			}
			if i > end && len(bytes.Trim(buf[end:i], " ")) > 0 {
				if s.stray = true; countLines(buf[start:end]) > 0 {
					return unclosed(lineAt(start)) // what seemed to close it opens a cell of a later row
				}
			}
			c, quotes = cell{text, true}, true
		} else {
			start := i
			i = cellEnd(buf, i, delimiters)
			if c.text = buf[start:i]; s.trimRight {
				c.text = bytes.TrimRight(c.text, " ")
			}
		}
		if len(cells) <= s.limits.Columns {
			cells = append(cells, c)
		}
		if i == len(buf) || buf[i] != s.delimiter {
			break
		}
	}
	s.cells, s.raw = cells, buf[s.pos:i]
	if (i == len(buf) || i == len(buf)-1 && buf[i] == '\r') && !s.ended() {
		return errShort
	}
	if s.lines = s.line; quotes {
		s.lines = lineAt(i)
	}
	if i+1 < len(buf) && buf[i] == '\r' && buf[i+1] == '\n' {
		i++
	}
	s.pos = min(i+1, len(buf))
	return nil
}

// unquote returns the text of the quoted cell that starts at start, and the
// position after its closing quote, which is -1 if the buffer lacks it.
func (s *scanner) unquote(start int) (text []byte, end int) {
	buf, from := s.buf, len(s.unescaped)
	for i := start; ; {
		n := bytes.IndexByte(buf[i:], s.quote)
		if n < 0 {
			return nil, -1
		}
		if s.escape != 0 {
			if e := bytes.IndexByte(buf[i:i+n], s.escape); e >= 0 {
				n = e
			}
		}
		i += n
		switch {
		case i+1 < len(buf) && (buf[i+1] == s.quote || buf[i] != s.quote && buf[i+1] == s.escape):
			s.unescaped = append(s.unescaped, buf[start:i]...)
			start, i = i+1, i+2
		case buf[i] != s.quote:
			i++
		case len(s.unescaped) == from:
			return buf[start:i], i + 1
		default:
			s.unescaped = append(s.unescaped, buf[start:i]...)
			return s.unescaped[from:], i + 1
		}
	}
}

const ones, highBits uint64 = 0x0101010101010101, 0x8080808080808080

// cellEnd returns the position of the first delimiter or line break from i on, or
// len(buf). It looks at eight bytes at a time; delimiters holds the delimiter in each.
func cellEnd(buf []byte, i int, delimiters uint64) int {
	for ; i+8 <= len(buf); i += 8 {
		w := binary.LittleEndian.Uint64(buf[i:])
		d, lf, cr := w^delimiters, w^(ones*'\n'), w^(ones*'\r')
		if found := ((d - ones) | (lf - ones) | (cr - ones)) &^ w & highBits; found != 0 {
			return i + bits.TrailingZeros64(found)/8
		}
	}
	for i < len(buf) && buf[i] != byte(delimiters) && buf[i] != '\n' && buf[i] != '\r' {
		i++
	}
	return i
}

func countLines(text []byte) (n int64) {
	for i := cellEnd(text, 0, ones*'\n'); i < len(text); i = cellEnd(text, i+1, ones*'\n') {
		if text[i] == '\r' || i == 0 || text[i-1] != '\r' {
			n++
		}
	}
	return n
}

// trim removes white space of any script from both ends.
func trim(text []byte) []byte { return bytes.TrimSpace(text) }
