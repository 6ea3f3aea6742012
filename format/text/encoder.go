package text

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/weir-ingest/weir/format"
	"github.com/weir-ingest/weir/record"
)

// Encoder is the format.Encoder that writes one string or bytes column, a value a
// line. It refuses a value that would not read back as the same line: NULL, one
// with a line feed, and one that ends in a carriage return.
type Encoder struct {
	Column string `key:"writer.text.column" doc:"The column to write as lines, leaving out all others; by default the records must have one column only."`
}

// Extension returns ".txt".
func (Encoder) Extension() string { return ".txt" }

// NewWriter implements format.Encoder.
func (e Encoder) NewWriter(w io.Writer, schema *record.Schema) (format.Writer, error) {
	column := 0
	if e.Column != "" {
		var err error
		if column, err = schema.Find(e.Column); err != nil {
			return nil, fmt.Errorf("writer.text.column: %w", err)
		}
	} else if schema.Len() != 1 {
		return nil, fmt.Errorf("text holds one column, but the records have %d (%v); name one in writer.text.column", schema.Len(), schema)
	}
	f := schema.Fields()[column]
	if f.Kind != record.String && f.Kind != record.Bytes {
		return nil, fmt.Errorf("column %q is %v, but text holds a string or bytes; cast it first", f.Name, f.Kind)
	}
	return &writer{w: bufio.NewWriter(w), column: column, name: f.Name}, nil
}

type writer struct {
	w      *bufio.Writer
	column int
	name   string
	begun  bool
}

const byteOrderMark = "\uFEFF"

func (w *writer) Write(rec record.Record) error {
	v := rec.Values[w.column]
	line := v.Bytes()
	if v.IsNull() {
		return record.InField(w.name, errors.New("a line of text cannot hold NULL"))
	}
	if bytes.IndexByte(line, '\n') >= 0 || bytes.HasSuffix(line, []byte("\r")) {
		return record.InField(w.name, errors.New("a line of text cannot hold a line break"))
	}
	if !w.begun && v.Kind() == record.String && bytes.HasPrefix(line, []byte(byteOrderMark)) {
		line = append([]byte(byteOrderMark), line...) // readers drop the first
	}
	w.begun = true
	if _, err := w.w.Write(line); err != nil {
		return err
	}
	return w.w.WriteByte('\n')
}

func (w *writer) Close() error { return w.w.Flush() }
