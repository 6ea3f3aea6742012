package json

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/go-faster/jx"
)

var (
	errSyntax  = errors.New("not valid JSON")
	errShort   = errors.New("the text ends within a value")
	errTooDeep = errors.New("too deep")
)

// frame finds where a value ends, in text that arrives in parts. It checks only
// as much as it takes to stop within two lines of a JSON line that was cut short.
type frame struct {
	room     int // how much deeper values may nest
	depth    int
	at       int
	last     byte // the last one outside strings and white space
	inString bool
}

// scan goes on through text, which starts with the value. It returns the length of
// the value or, with an error, of what it has seen.
func (f *frame) scan(text []byte) (int, error) {
	for ; f.at < len(text); f.at++ {
		c := text[f.at]
		switch {
		case f.inString && c == '\\':
			f.at++
		case f.inString && c == '\n':
			return f.at + 1, errSyntax
		case f.inString:
			if f.inString = c != '"'; !f.inString && f.depth == 0 {
				return f.at + 1, nil
			}
		case f.depth == 0 && f.at > 0 && strings.IndexByte(space+`,]}{["`, c) >= 0:
			return f.at, nil
		case c == '{' || c == '[':
			if f.depth > 0 && f.last != ':' && f.last != ',' && f.last != '[' {
				return f.at + 1, errSyntax
			}
			if f.depth, f.last = f.depth+1, c; f.depth > f.room {
				return f.at + 1, errTooDeep
			}
		case c == '}' || c == ']':
			if f.depth, f.last = f.depth-1, c; f.depth <= 0 {
				return f.at + 1, nil
			}
		case !isSpace(c):
			f.last, f.inString = c, c == '"'
		}
	}
	return len(text), errShort
}

// finish is scan for the last part of the text. It also checks the value.
func (f *frame) finish(text []byte, d *jx.Decoder) (int, error) {
	n, err := f.scan(text)
	if errors.Is(err, errShort) && f.depth == 0 && !f.inString {
		err = nil // a number or a word ends with the text
	}
	return n, validated(text[:n], err, d)
}

func validated(value []byte, err error, d *jx.Decoder) error {
	if d.ResetBytes(value); err == nil && d.Validate() != nil {
		return errSyntax
	}
	return err
}

// value returns the length of the valid value that the window starts with, reading
// as much as that takes. With an error, the length reaches at least to the fault.
func (r *reader) value(room int) (int, error) {
	f := frame{room: room}
	for {
		n, err := f.scan(r.rest)
		switch {
		case n > r.in.Limits.RecordBytes:
			return n, errTooLarge
		case !errors.Is(err, errShort):
			return n, validated(r.rest[:n], err, &r.jx)
		case r.more():
		case r.failure() != nil:
			return n, r.failure()
		default:
			return f.finish(r.rest, &r.jx)
		}
	}
}

// malformed reports whether err, from value, blames the text rather than its size or its reader.
func malformed(err error) bool {
	return errors.Is(err, errSyntax) || errors.Is(err, errShort) || errors.Is(err, errTooDeep)
}

// explain words an error that was met in text, and returns the offset of the fault.
func (r *reader) explain(text []byte, err error) (at int, reason error) {
	switch {
	case errors.Is(err, errTooLarge):
		return 0, fmt.Errorf("a row is larger than the limit of %d bytes; raise source.limits.record.bytes or, if it holds the records, set source.records.path", r.in.Limits.RecordBytes)
	case errors.Is(err, errTooDeep):
		return 0, fmt.Errorf("values nest deeper than the limit of %d; raise source.limits.depth", r.in.Limits.Depth)
	}
	// The standard library is slower than jx, but says what it expected, and where.
	syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(text, new(json.RawMessage)))
	if !ok {
		return 0, errSyntax
	}
	at = max(0, int(syntax.Offset)-1)
	hint := ""
	switch tail := text[at:]; {
	case bytes.IndexByte(text[:min(len(text), 4)], 0) >= 0:
		hint = "; if the text is UTF-16, set source.encoding to utf-16le or utf-16be"
	case bytes.HasSuffix(bytes.TrimRight(text[:at], space), []byte(",")) && (tail[0] == '}' || tail[0] == ']'):
		hint = "; remove the comma before it"
	case bytes.HasPrefix(tail, []byte("//")), bytes.HasPrefix(tail, []byte("/*")):
		hint = "; JSON has no comments"
	case bytes.HasPrefix(tail, []byte("NaN")), bytes.HasPrefix(tail, []byte("Infinity")):
		hint = "; JSON has no NaN or Infinity, so write null or a string"
	}
	return at, fmt.Errorf("%w: %w, near %q%s", errSyntax, syntax, text[max(0, at-40):min(len(text), at+40)], hint)
}

// broken returns the error that ends the input, for a fault in the next n bytes.
func (r *reader) broken(n int, err error) error {
	if !malformed(err) && !errors.Is(err, errTooLarge) {
		return err
	}
	at, reason := r.explain(r.rest[:n], err)
	return fmt.Errorf("line %d: %w", r.line+breaks(r.rest[:at]), reason)
}

// unexpected returns the error for an input that does not go on as it must.
func (r *reader) unexpected(want string) error {
	if found := r.ahead(80); len(found) > 0 {
		return fmt.Errorf("line %d: %w: expected %s, found %q", r.line, errSyntax, want, found)
	}
	if err := r.failure(); err != nil {
		return err
	}
	return fmt.Errorf("line %d: %w: expected %s, but the text is cut short", r.line, errSyntax, want)
}
