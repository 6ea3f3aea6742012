package json

import (
	"bytes"
	"errors"
	"fmt"
)

const byteOrderMark = "\xef\xbb\xbf"

// lines reads values that follow one another: JSON Lines, or objects that are
// concatenated or spread over lines.
func (r *reader) lines() error {
	lead := 0 // rows of one line, less rows of several
	for {
		c, ok := r.next()
		if !ok {
			return r.failure()
		}
		if c == byteOrderMark[0] && r.skipPrefix(byteOrderMark) { // files that were joined
			continue
		}
		n, bound := r.bindNext()
		var err error
		if !bound {
			n, err = r.value(r.in.Limits.Depth)
		}
		if err == nil && (n == len(r.rest) || r.rest[n] != '\n') {
			bound, err = r.endsRow(n, bound)
		}
		var spans int64
		if err == nil && (!bound || !r.oneLine) {
			if spans = breaks(r.rest[:n]); spans > 0 && r.Layout == Lines {
				err = errShort
			}
		}
		switch {
		case err == nil:
			text, line := r.rest[:n], r.line
			r.rest, r.line = r.rest[n:], line+spans
			err = r.row(text, line, bound)
		case malformed(err):
			spans, err = 0, r.badLine(n, err, lead > 0 || r.Layout == Lines)
		default:
			err = r.broken(n, err)
		}
		if err != nil {
			return err
		}
		if lead++; spans > 0 {
			lead -= 2
		}
	}
}

// endsRow checks that after the value of n bytes the line ends or, if it is an
// object, another begins. Values that were bound stay good unless the window moves.
func (r *reader) endsRow(n int, bound bool) (stillBound bool, err error) {
	for i := n; i-n <= r.in.Limits.RecordBytes; i++ {
		if i == len(r.rest) {
			if bound = false; !r.more() {
				return false, r.failure()
			}
		}
		if c := r.rest[i]; c == '\n' || c == '\r' || c == '{' && r.rest[0] == '{' {
			return bound, nil
		} else if !isSpace(c) {
			return false, errSyntax
		}
	}
	return false, errTooLarge
}

// badLine rejects the rest of the line, unless the input does not look like JSON
// Lines. Then the fault, within n bytes, breaks it as a whole: to go on would make
// rows of the parts of an object.
func (r *reader) badLine(n int, fault error, knownLines bool) error {
	end, err := r.until('\n', r.in.Limits.RecordBytes)
	if err != nil {
		return r.broken(0, err)
	}
	if !knownLines && !looksLikeLines(r.ahead(end+windowSize), end) {
		if err := r.failure(); err != nil {
			return err
		}
		return fmt.Errorf("%w; if each line is a row, set source.json.layout=lines", r.broken(max(n, end), fault))
	}
	text, line := r.take(end)
	text = bytes.TrimSuffix(text, []byte("\r"))
	if errors.Is(fault, errTooDeep) && n > end {
		fault = errShort
	}
	if r.skipped() {
		return nil
	}
	_, reason := r.explain(text, fault)
	return r.reject(text, line, reason)
}

// looksLikeLines judges by the lines after a malformed one, which is text[:end].
func looksLikeLines(text []byte, end int) bool {
	rows, parts := 0, 0
	for line := range bytes.Lines(text[end:]) {
		whole := line[len(line)-1] == '\n'
		line = bytes.Trim(line, space)
		switch {
		case len(line) == 0:
		case bytes.ContainsAny(line[:1], `"}]`), whole && bytes.ContainsAny(line[len(line)-1:], ",{["):
			parts++
		case line[0] == '{':
			rows++
		}
	}
	return rows > parts || parts == 0 && text[0] == '{'
}

// startsArray tells an array of rows from JSON Lines whose first line is, say,
// "[INFO] started". The window starts with a bracket.
func (r *reader) startsArray() bool {
	first, after, _ := bytes.Cut(r.ahead(windowSize), []byte("\n"))
	f := frame{room: len(first)}
	_, err := f.scan(first)
	return err != nil || !bytes.HasPrefix(bytes.TrimLeft(after, space), []byte("{"))
}

// sequence reads rows that each follow a record separator, as in RFC 7464.
func (r *reader) sequence() error {
	for r.skipPrefix(separator) {
		if c, ok := r.next(); !ok || c == separator[0] {
			continue
		}
		n, err := r.until(separator[0], r.in.Limits.RecordBytes)
		if err != nil {
			return r.broken(0, err)
		}
		text, line := r.take(n)
		if r.skipped() {
			continue
		}
		text = bytes.TrimRight(text, space)
		if reason := r.check(text); reason != nil {
			err = r.reject(text, line, reason)
		} else {
			err = r.row(text, line, false)
		}
		if err != nil {
			return err
		}
	}
	return r.failure()
}

func (r *reader) skipPrefix(prefix string) bool {
	found := string(r.ahead(len(prefix))) == prefix
	if found {
		r.rest = r.rest[len(prefix):]
	}
	return found
}
