// Package format has the interfaces between Weir and file formats. The formats
// themselves are in the packages below it, so that a program links only those
// that it names.
package format

import (
	"bytes"
	"cmp"
	"context"
	"io"

	"github.com/weir-ingest/weir/record"
)

// Decoder reads records from a file or a message. One Decoder serves many inputs
// at once.
type Decoder interface {
	// Decode hands each row of in to out, in order, as a record or as a reject.
	// A row that is wrong on its own is a reject. Input that is ambiguous, cut
	// short or otherwise broken as a whole is an error, with the position and the
	// cause; the caller adds the name. An error from out.Emit or out.Reject is
	// returned at once, wrapped or not.
	Decode(ctx context.Context, in Input, out Output) error
}

// Textual is implemented by decoders whose rows end in a line break. A file source
// asks, to tell a file that has grown by rows from one whose last row has grown.
type Textual interface {
	Textual() bool
}

// Input is one thing to decode.
type Input struct {
	// Name becomes the Origin.Source of the records. Their Origin.Position is the
	// line on which the row starts or, in other formats, its number, from 1.
	Name string
	// Open returns the content from its start, decompressed. It may be called again
	// for another pass. The readers need no closing.
	Open func() (io.Reader, error)
	// Random reads the content at any offset. It is nil for a compressed file.
	Random *io.SectionReader
	// Schema is the dataset's schema so far, or nil. A decoder that infers types
	// reads rows into it, and proposes a wider one to Output.Widen when it must.
	// A decoder of a format that carries its own schema ignores it.
	Schema *record.Schema
	// Declared is the part of Schema that the user declared, or nil. Its types are
	// not guesses: 0042 in a declared integer column is 42.
	Declared *record.Schema
	// Skip is a number of rows, good or bad, that were handled earlier. The decoder
	// passes over them without calling out.
	Skip int64
	// Times names columns that must hold times. A decoder that infers types rejects
	// a row with other text there, rather than making the column a string.
	Times  []string
	Limits Limits
}

// InputOf returns an Input that reads data.
func InputOf(name string, data []byte) Input {
	return Input{
		Name:   name,
		Open:   func() (io.Reader, error) { return bytes.NewReader(data), nil },
		Random: io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data))),
	}
}

// Output receives what a Decoder reads.
type Output interface {
	// Emit takes a record, which is lent for the call.
	Emit(rec record.Record) error
	// Reject takes a row that could not be read.
	Reject(row BadRow) error
	// Widen proposes an inferred schema that holds the next row. If it returns nil,
	// the decoder goes on with that schema. Otherwise it keeps the one that it has,
	// and rejects the row with this error as the reason.
	Widen(proposed *record.Schema) error
}

// BadRow is a row that could not be read. Its bytes are lent for the call.
type BadRow struct {
	Origin record.Origin
	Raw    []byte // the row as it came, without its line break; text is in UTF-8 if it could be decoded
	// Prefix is what must stand before Raw so that the same decoder can read the
	// two as a whole input when the row is replayed, such as a header line.
	Prefix []byte
	Reason error
}

// Limits bound what a decoder allocates for hostile or broken input. They are
// checked before allocating, and an error names the one that was passed.
type Limits struct {
	RecordBytes int // the size of one row; 64 MiB if zero
	Depth       int // the nesting of values; 100 if zero
	Columns     int // the fields of a schema, at all depths together; 10,000 if zero
}

// OrDefault returns the limits with the defaults filled in.
func (l Limits) OrDefault() Limits {
	return Limits{cmp.Or(l.RecordBytes, 64<<20), cmp.Or(l.Depth, 100), cmp.Or(l.Columns, 10_000)}
}

// Encoder writes files of one format. One Encoder serves many files at once.
type Encoder interface {
	// Extension is the end of the files' names, such as ".parquet".
	Extension() string
	// NewWriter begins a file of records of the schema. It returns an error that
	// names the column if the format cannot hold its type at all.
	NewWriter(w io.Writer, schema *record.Schema) (Writer, error)
}

// Writer writes one file. It is used by one goroutine, and may be dropped without Close.
type Writer interface {
	// Write adds a record, which is lent for the call and whose values the schema's
	// types hold. A *record.FieldError means that the format cannot hold a value
	// exactly: nothing of the record was written, and the Writer is still good.
	Write(rec record.Record) error
	// Close ends the file. It does not close the io.Writer.
	Close() error
}

// Buffering is implemented by writers that hold many rows back. The file writer
// uses it to bound the memory of all its open files together, and to roll files.
type Buffering interface {
	// Buffered estimates the memory that is held. It must be cheap.
	Buffered() int64
	// Flush writes out what is held, as a row group or a block.
	Flush() error
}

// Compression is a way to compress whole files.
type Compression interface {
	// Extension is the end of the files' names, such as ".gz".
	Extension() string
	// NewReader decompresses r. Input that is cut short must give an error.
	NewReader(r io.Reader) (io.ReadCloser, error)
	// NewWriter compresses into w. Closing the result does not close w.
	NewWriter(w io.Writer) (io.WriteCloser, error)
}
