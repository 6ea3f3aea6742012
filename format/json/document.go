package json

import (
	"errors"
	"fmt"
	"strings"
)

// documents reads the rows of arrays, or those under the path, in one document or several.
func (r *reader) documents() error {
	for {
		c, ok := r.next()
		var err error
		switch {
		case !ok:
			return r.failure()
		case r.skipPrefix(byteOrderMark):
		case r.Path != "":
			err = r.document()
		case c == '[':
			err = r.rows()
		default:
			err = r.unexpected("nothing after the array")
		}
		if err != nil {
			return err
		}
	}
}

var errNoRecords = errors.New("check source.records.path")

// search is the look for the path in one document.
type search struct {
	found bool
	keys  []string // the first few that were met instead
}

func (r *reader) document() error {
	if c := r.rest[0]; c == '[' {
		return fmt.Errorf("line %d: the document is an array, which has no %q; %w", r.line, r.Path, errNoRecords)
	} else if c != '{' {
		return r.unexpected("an object")
	}
	var s search
	line := r.line
	if err := r.descend(r.Path, r.in.Limits.Depth, &s); err != nil || s.found {
		return err
	}
	return fmt.Errorf("line %d: the document has no array or object at %q, but has the keys %q; %w", line, r.Path, s.keys, errNoRecords)
}

// descend reads an object, and the rows that it has under the path. A key may hold dots itself.
func (r *reader) descend(path string, room int, s *search) error {
	return r.members(func(key string) error {
		below, within := strings.CutPrefix(path, key+".")
		switch c := r.rest[0]; {
		case key == path && (c == '[' || c == '{'):
			s.found = true
			return r.rows()
		case key == path && c == 'n':
			s.found = true
		case within && c == '{':
			return r.descend(below, room-1, s)
		case len(s.keys) < 20:
			s.keys = append(s.keys, strings.TrimSuffix(r.Path, path)+key[:min(len(key), 80)])
		}
		return r.pass(room - 1)
	})
}

// rows reads an array of rows, or one row.
func (r *reader) rows() error {
	element := func() error {
		n, bound := r.bindNext()
		if !bound {
			var err error
			if n, err = r.value(r.in.Limits.Depth); err != nil {
				return r.broken(n, err)
			}
		}
		text, line := r.take(n)
		return r.row(text, line, bound)
	}
	if r.rest[0] != '[' {
		return element()
	}
	return r.items(']', element)
}

// pass checks a value of any size and keeps nothing of it.
func (r *reader) pass(room int) error {
	switch c := r.rest[0]; {
	case c == '{' && room > 0:
		return r.members(func(string) error { return r.pass(room - 1) })
	case c == '[' && room > 0:
		return r.items(']', func() error { return r.pass(room - 1) })
	}
	n, err := r.value(room)
	if err != nil {
		return r.broken(n, err)
	}
	r.take(n)
	return nil
}

// items reads an array or an object. It calls item with the window at the start of each.
func (r *reader) items(closer byte, item func() error) error {
	r.take(1)
	if r.accept(closer) {
		return nil
	}
	for {
		if c, ok := r.next(); !ok {
			return r.unexpected("a value")
		} else if c == closer {
			return fmt.Errorf("line %d: %w: remove the comma before %q", r.line, errSyntax, closer)
		}
		if err := item(); err != nil {
			return err
		}
		if r.accept(closer) {
			return nil
		}
		if !r.accept(',') {
			return r.unexpected(fmt.Sprintf("',' or %q", closer))
		}
	}
}

// members reads an object. It calls member with the window at the start of each value.
func (r *reader) members(member func(key string) error) error {
	return r.items('}', func() error {
		if r.rest[0] != '"' {
			return r.unexpected("a key in double quotes")
		}
		n, err := r.value(0)
		if err != nil {
			return r.broken(n, err)
		}
		quoted, _ := r.take(n)
		r.jx.ResetBytes(quoted)
		key, _ := r.jx.Str() // value has checked it
		if !r.accept(':') {
			return r.unexpected("':'")
		}
		if _, ok := r.next(); !ok {
			return r.unexpected("a value")
		}
		return member(key)
	})
}

func (r *reader) accept(want byte) bool {
	c, ok := r.next()
	if ok = ok && c == want; ok {
		r.rest = r.rest[1:]
	}
	return ok
}
