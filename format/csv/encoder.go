package csv

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"strings"

	"github.com/weir-ingest/weir/format"
	"github.com/weir-ingest/weir/record"
)

// Encoder writes UTF-8 text with a header and a line feed after each row. NULL is an
// empty cell and the empty string is "". Nested values are JSON, and others have the
// spelling of record.Value.AppendText. The zero Encoder is ready for use.
type Encoder struct {
	Delimiter      string `key:"writer.csv.delimiter" doc:"One ASCII character, or tab or space; a comma by default."`
	NoHeader       bool   `key:"writer.csv.omit.header" doc:"Leaves out the row of column names; by default it is written."`
	DisarmFormulas bool   `key:"writer.csv.disarm.formulas" doc:"Puts an apostrophe before text that a spreadsheet would run as a formula; by default text is written as it is."`
}

func (e Encoder) delimiter() (byte, error) {
	c := byte(',')
	err := setCharacter(&c, "writer.csv.delimiter", e.Delimiter)
	if c == '"' {
		err = errors.New("writer.csv.delimiter: it must not be the quote")
	}
	return c, err
}

// Validate reports the settings that are wrong, as NewWriter would.
func (e Encoder) Validate() error {
	_, err := e.delimiter()
	return err
}

// Extension returns ".tsv" if the delimiter is a tab, and otherwise ".csv".
func (e Encoder) Extension() string {
	if c, _ := e.delimiter(); c == '\t' {
		return ".tsv"
	}
	return ".csv"
}

// NewWriter implements format.Encoder.
func (e Encoder) NewWriter(w io.Writer, schema *record.Schema) (format.Writer, error) {
	delimiter, err := e.delimiter()
	if err != nil {
		return nil, err
	}
	out := &writer{out: bufio.NewWriterSize(w, 32<<10), fields: schema.Fields(), delimiter: delimiter, disarm: e.DisarmFormulas}
	// Quotes around the other usual delimiters leave a reader no doubt about this one.
	for _, c := range []byte{delimiter, '"', '\r', '\n', ',', ';', '\t', '|', 0x1a} {
		out.special[c] = true
	}
	if e.NoHeader {
		return out, nil
	}
	names := make([]record.Value, schema.Len())
	for i, f := range schema.Fields() {
		names[i] = record.StringValue(f.Name)
	}
	return out, out.Write(record.Record{Values: names})
}

type writer struct {
	out        *bufio.Writer
	fields     []record.Field
	delimiter  byte
	disarm     bool
	special    [256]bool // the bytes that need quotes
	line, text []byte
}

func (w *writer) Write(rec record.Record) error {
	line := w.line[:0]
	for i, v := range rec.Values {
		if i > 0 {
			line = append(line, w.delimiter)
		}
		switch kind := v.Kind(); {
		case kind == record.Null:
			continue
		case kind == record.String && !w.disarm:
			line = w.appendCell(line, v.Bytes())
			continue
		case kind.Nested():
			w.text = w.fields[i].AppendJSON(w.text[:0], v)
		case kind == record.String && isFormula(v.Bytes()):
			w.text = append(append(w.text[:0], '\''), v.Bytes()...)
		default:
			w.text, _ = v.AppendText(w.text[:0])
		}
		line = w.appendCell(line, w.text)
	}
	w.line = append(line, '\n')
	_, err := w.out.Write(w.line)
	return err
}

func isFormula(text []byte) bool {
	text = bytes.TrimLeft(text, " ")
	return len(text) > 0 && strings.IndexByte("=+-@\t\r\n", text[0]) >= 0
}

// appendCell also quotes text whose ends a reader could take for padding or a byte-order mark.
func (w *writer) appendCell(dst, text []byte) []byte {
	quote := len(text) == 0 || len(trim(text)) < len(text) || bytes.HasPrefix(text, []byte(byteOrderMark))
	for i := 0; i < len(text) && !quote; i++ {
		quote = w.special[text[i]]
	}
	if !quote {
		return append(dst, text...)
	}
	dst = append(dst, '"')
	for i := bytes.IndexByte(text, '"'); i >= 0; i = bytes.IndexByte(text, '"') {
		dst, text = append(append(dst, text[:i+1]...), '"'), text[i+1:]
	}
	return append(append(dst, text...), '"')
}

func (w *writer) Close() error { return w.out.Flush() }
