package json

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"

	"github.com/weir-ingest/weir/format"
	"github.com/weir-ingest/weir/internal/checked"
	"github.com/weir-ingest/weir/record"
)

// separator stands before each row of a JSON text sequence. It lets a rejected row
// be replayed without the document that it was in.
const separator = "\x1e"

// reader is one call of Decode. A row is bound where it stands in the window, in
// one pass. Only if that fails is it framed, checked, and asked for its types.
type reader struct {
	Decoder
	window
	binder
	in      format.Input // with the current Schema, and what is left of Skip
	out     format.Output
	emitter checked.Emitter
	rec     record.Record // that is being emitted
	root    *node         // the plan for in.Schema, or nil
	grown   int           // how many rows have added columns
	plans   map[[2]*record.Schema]*node
}

func (r *reader) begin(ctx context.Context, d Decoder, in format.Input, out format.Output, src io.Reader) {
	r.Decoder, r.in, r.out, r.emitter = d, in, out, checked.To(out)
	r.in.Limits, r.in.Schema = in.Limits.OrDefault(), cmp.Or(in.Schema, in.Declared)
	r.window = window{ctx: ctx, src: src, buf: r.buf, line: 1}
	r.root, r.grown = r.plan(r.in.Schema), 0
}

// end lets go of the caller's values, and reports whether r is small enough to keep.
func (r *reader) end() bool {
	r.in, r.out, r.emitter, r.window = format.Input{}, nil, checked.Emitter{}, window{buf: r.buf}
	return len(r.buf) <= 16*windowSize && !r.bloated
}

func (r *reader) read() error {
	if r.Layout == Single {
		return r.single()
	}
	switch c, _ := r.next(); {
	case c == separator[0]:
		return r.sequence()
	case r.Path != "", c == '[' && r.Layout == Auto && r.startsArray():
		return r.documents()
	}
	return r.lines()
}

// plan returns the compiled schema.
func (r *reader) plan(s *record.Schema) *node {
	const most = 8 // datasets that take turns on one processor
	key := [2]*record.Schema{s, r.in.Declared}
	if n, ok := r.plans[key]; ok || s == nil {
		return n
	}
	if r.plans == nil || len(r.plans) == most {
		r.plans = make(map[[2]*record.Schema]*node, most)
	}
	r.plans[key] = compileSchema(s, r.in.Declared)
	return r.plans[key]
}

// bindNext binds the row that the window starts with, if it is whole and fits the schema.
func (r *reader) bindNext() (n int, bound bool) {
	if r.root == nil || r.in.Skip > 0 {
		return 0, false
	}
	n, err := r.bind(r.root, r.rest, &r.in.Limits)
	return n, err == nil && n <= r.in.Limits.RecordBytes
}

// skipped reports whether the next row was handled earlier, and counts it if so.
func (r *reader) skipped() bool {
	if r.in.Skip <= 0 {
		return false
	}
	r.in.Skip--
	return true
}

// row hands on a valid JSON value, which may be bound already.
func (r *reader) row(text []byte, line int64, bound bool) error {
	if !bound {
		if r.skipped() {
			return nil
		}
		if reason := r.fit(text); reason != nil {
			return r.reject(text, line, reason)
		}
		// Each such row costs time for every column, so the limit itself would be slow to reach.
		if limit := r.in.Limits.Columns; r.grown > max(mostMembers, limit/10) {
			return fmt.Errorf("line %d: %d rows have each added columns, so their keys look like data and would pass the limit of %d columns; "+
				"read the rows with source.format=text, or raise source.limits.columns", line, r.grown, limit)
		}
	}
	rec := &r.rec
	rec.Schema, rec.Values, rec.Origin.Source, rec.Origin.Position = r.in.Schema, r.values, r.in.Name, line
	return r.emitter.Emit(rec)
}

func (r *reader) reject(text []byte, line int64, reason error) error {
	var prefix []byte
	if r.Encoding != "" {
		prefix = append(prefix, byteOrderMark...)
	}
	if r.Path != "" || len(text) == 0 || text[0] != '{' {
		prefix = append(prefix, separator...)
	}
	return r.out.Reject(format.BadRow{Origin: record.Origin{Source: r.in.Name, Position: line}, Raw: text, Prefix: prefix, Reason: reason})
}

// check says why text is not exactly one JSON value.
func (r *reader) check(text []byte) error {
	f := frame{room: r.in.Limits.Depth}
	n, err := f.finish(text, &r.jx)
	if err == nil && n == len(text) {
		return nil
	}
	_, reason := r.explain(text, err)
	return reason
}

var errNotUTF8 = errors.New("the text is not valid UTF-8; if it is in another encoding, name that in source.encoding")

// fit binds a valid JSON value, widening the schema if it must, or says why the row
// is a reject. A row that is a reject leaves the schema as it was.
func (r *reader) fit(text []byte) error {
	if text[0] != '{' {
		return notObject(text)
	}
	if !utf8.Valid(text) {
		return errNotUTF8
	}
	schema, root := r.in.Schema, r.root
	// One guess is enough, unless an element of a list undoes that for an earlier one.
	for {
		var misfit error
		if root != nil {
			if _, misfit = r.bind(root, text, &r.in.Limits); misfit == nil {
				break
			} else if errors.Is(misfit, errTooMany) {
				return misfit
			}
		}
		wider, err := r.guess(schema, text)
		if err != nil {
			return err
		}
		if root != nil && wider.Equal(schema) {
			return misfit
		}
		schema, root = wider, r.plan(wider)
	}
	if schema != r.in.Schema {
		if err := r.out.Widen(schema); err != nil {
			return err
		}
		if schema.Len() > r.in.Schema.Len() {
			r.grown++
		}
		r.in.Schema, r.root = schema, root
	}
	return nil
}

func notObject(text []byte) error {
	return fmt.Errorf("a row must be a JSON object, but this is %s", noun(text[0]))
}

// noun names a value by its first byte.
func noun(first byte) string {
	switch first {
	case '{':
		return "an object"
	case '[':
		return "an array"
	case '"':
		return "a string"
	case 't', 'f':
		return "a boolean"
	case 'n':
		return "null"
	}
	return "a number"
}
