// Package json reads and writes JSON: JSON Lines, one array of objects, objects
// one after another however they are laid out, and records under a path.
//
// Input is streamed, and numbers keep every digit. Types are inferred unless they
// are declared.
package json

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"sync"

	"github.com/weir-ingest/weir/format"
	"github.com/weir-ingest/weir/internal/charset"
)

// Layout says how rows are laid out in an input.
type Layout string

const (
	// Auto tells JSON Lines, arrays and pretty-printed objects apart by their text.
	Auto Layout = "auto"
	// Lines is JSON Lines. No row spans lines, and every malformed line is a reject,
	// even if no line is JSON.
	Lines Layout = "lines"
	// Single is exactly one JSON value, as in a message. Any other input is one
	// reject that holds all its bytes.
	Single Layout = "single"
)

// Decoder is the format.Decoder for JSON. The zero Decoder reads UTF-8 in any
// layout. A call that is given the same Input.Schema as an earlier one is cheap
// enough to make for every message.
type Decoder struct {
	Path     string `key:"source.records.path" doc:"The keys, joined by dots, under which a JSON document holds its records; by default the document is the records."`
	Encoding string `key:"source.encoding" doc:"The encoding of text without a byte-order mark, such as windows-1252; UTF-8 by default."`
	Layout   Layout `key:"source.json.layout" enum:"auto,lines,single" doc:"Whether JSON input is one row a line, a single value, or (the default) recognised from its text."`
}

// idle keeps buffers and compiled schemas between calls. It is not a field, since
// a Decoder is a plain value, and nothing in it affects a result.
var idle = sync.Pool{New: func() any { return new(reader) }}

// Textual implements format.Textual.
func (d Decoder) Textual() bool { return !strings.EqualFold(string(d.Layout), string(Single)) }

// Decode implements format.Decoder. A record's position is the line on which it starts.
func (d Decoder) Decode(ctx context.Context, in format.Input, out format.Output) error {
	d.Layout = Layout(strings.ToLower(string(cmp.Or(d.Layout, Auto))))
	switch {
	case d.Layout != Auto && d.Layout != Lines && d.Layout != Single:
		return fmt.Errorf("source.json.layout: %q is not one of auto, lines and single", d.Layout)
	case d.Layout == Lines && d.Path != "":
		return fmt.Errorf("source.json.layout=lines makes each line a row, but source.records.path puts the rows under %q; drop one of them", d.Path)
	}
	src, err := in.Open()
	if err != nil {
		return err
	}
	if src, err = charset.NewReader(src, d.Encoding); err != nil {
		return err
	}
	r := idle.Get().(*reader)
	r.begin(ctx, d, in, out, src)
	err = r.read()
	if r.end() {
		idle.Put(r)
	}
	return err
}
