// Package text reads and writes plain text, a record for each line, and reads a
// whole file as one record of bytes.
package text

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"

	"github.com/weir-ingest/weir/format"
	"github.com/weir-ingest/weir/internal/charset"
	"github.com/weir-ingest/weir/record"
)

// Decoder is the format.Decoder for lines of text. Each line, a blank one too,
// becomes a record of one string column, without its LF or CRLF.
type Decoder struct {
	Column   string `key:"source.text.column" doc:"The name of the column that holds each line; line by default."`
	Encoding string `key:"source.encoding" doc:"The encoding of text without a byte-order mark, such as windows-1252; UTF-8 by default."`
}

// Textual implements format.Textual.
func (Decoder) Textual() bool { return true }

var errNotUTF8 = errors.New("the text is not valid UTF-8; if it is in another encoding, name that in source.encoding")

// Decode implements format.Decoder. A line that is not valid UTF-8 is a reject.
func (d Decoder) Decode(ctx context.Context, in format.Input, out format.Output) error {
	src, err := in.Open()
	if err != nil {
		return err
	}
	if src, err = charset.NewReader(src, d.Encoding); err != nil {
		return err
	}
	schema, err := schemaOf(in, record.Col(cmp.Or(d.Column, "line"), record.String))
	if err != nil {
		return err
	}
	lines := lineReader{src: bufio.NewReader(src), limit: in.Limits.OrDefault().RecordBytes}
	rec := record.Record{Schema: schema, Values: make([]record.Value, 1), Origin: record.Origin{Source: in.Name}}
	for ctx.Err() == nil {
		rec.Origin.Position++
		line, ok, err := lines.next()
		switch {
		case err != nil:
			return fmt.Errorf("line %d: %w", rec.Origin.Position, err)
		case !ok:
			return nil
		case rec.Origin.Position <= in.Skip:
		case !utf8.Valid(line):
			err = out.Reject(format.BadRow{Origin: rec.Origin, Raw: line, Reason: errNotUTF8})
		default:
			rec.Values[0] = record.TextValue(line)
			err = out.Emit(rec)
		}
		if err != nil {
			return err
		}
	}
	return ctx.Err()
}

// schemaOf returns the input's own schema if it has just these fields, so that a
// stream of small inputs shares one.
func schemaOf(in format.Input, fields ...record.Field) (*record.Schema, error) {
	if in.Schema.Type().Equal(record.Type{Kind: record.Struct, Fields: fields}) {
		return in.Schema, nil
	}
	return record.NewSchema(fields...)
}

func tooLarge(what string, limit int) error {
	return fmt.Errorf("the %s is larger than the limit of %d bytes; raise source.limits.record.bytes", what, limit)
}

// lineReader is not a bufio.Scanner, which hands out the half line before a failed read.
type lineReader struct {
	src   *bufio.Reader
	limit int
	long  []byte
}

func (r *lineReader) next() (line []byte, ok bool, err error) {
	line, err = r.src.ReadSlice('\n')
	for r.long = r.long[:0]; errors.Is(err, bufio.ErrBufferFull); {
		if len(r.long)+len(line) > r.limit+len("\r") {
			return nil, false, tooLarge("line", r.limit)
		}
		r.long = append(r.long, line...)
		line, err = r.src.ReadSlice('\n')
	}
	if len(r.long) > 0 {
		r.long = append(r.long, line...)
		line = r.long
	}
	if err != nil && err != io.EOF {
		return nil, false, err
	}
	ok = len(line) > 0
	line = bytes.TrimSuffix(bytes.TrimSuffix(line, []byte("\n")), []byte("\r"))
	if len(line) > r.limit {
		return nil, false, tooLarge("line", r.limit)
	}
	return line, ok, nil
}
