package parquet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"

	"github.com/weir-ingest/weir/format"
	"github.com/weir-ingest/weir/record"
)

// Decoder reads Parquet files, holding one page and the dictionary of each column
// at a time. The zero Decoder is ready.
//
// A row with a value that its column's type does not allow, such as text that is
// not UTF-8, is a reject. Input without random access is first copied to the
// system's folder for temporary files, since Parquet is read from its end.
type Decoder struct {
	// OnFieldID, if set, is told the id of each field that has one, before a file's
	// first record. The path is as for Encoder.FieldID, and is lent for the call.
	OnFieldID func(path []string, id int32)
	// Only, if set, chooses the top-level columns to read, after OnFieldID has been
	// told of all. If it chooses none, the first is read.
	Only func(name string) bool
}

// Decode implements format.Decoder.
func (d Decoder) Decode(ctx context.Context, in format.Input, out format.Output) error {
	if in.Random == nil {
		temp, err := os.CreateTemp("", "weir-parquet-")
		if err != nil {
			return err
		}
		// Where an open file can be removed, not even a crash leaves it behind.
		if os.Remove(temp.Name()) != nil {
			defer os.Remove(temp.Name())
		}
		defer temp.Close()
		if in.Random, err = copyContent(ctx, temp, in); err != nil {
			return err
		}
	}
	r := reader{content: content{ReaderAt: in.Random}, name: in.Name, limits: in.Limits.OrDefault()}
	if err := r.open(ctx, in.Random.Size(), d); err != nil {
		if row, ok := keptRow(in); ok {
			return out.Reject(row)
		}
		return r.content.blame(err)
	}
	for i := range r.file.NumRowGroups() {
		if err := r.rowGroup(ctx, i, in.Skip, out); err != nil {
			return err
		}
	}
	return nil
}

// rejectPrefix stands before a rejected row, which is kept as JSON because no valid
// Parquet file could hold it.
const rejectPrefix = "weir parquet reject 1\n"

// keptRow recognises a rejected row that is replayed. No change to a job mends it.
func keptRow(in format.Input) (format.BadRow, bool) {
	prefix := make([]byte, len(rejectPrefix))
	if _, err := in.Random.ReadAt(prefix, 0); err != nil || string(prefix) != rejectPrefix {
		return format.BadRow{}, false
	}
	raw, err := io.ReadAll(io.NewSectionReader(in.Random, int64(len(prefix)), in.Random.Size()))
	return format.BadRow{
		Origin: record.Origin{Source: in.Name, Position: 1}, Raw: raw, Prefix: prefix,
		Reason: errors.New("the row has a value that its Parquet type does not allow; correct it in the program that wrote the file"),
	}, err == nil
}

func copyContent(ctx context.Context, to *os.File, in format.Input) (*io.SectionReader, error) {
	from, err := in.Open()
	if err != nil {
		return nil, err
	}
	for size := int64(0); ctx.Err() == nil; {
		n, err := io.CopyN(to, from, 1<<20)
		if size += n; err == io.EOF { //nolint:errorlint // a wrapped EOF is a stream that broke
			return io.NewSectionReader(to, 0, size), nil
		} else if err != nil {
			return nil, err
		}
	}
	return nil, ctx.Err()
}

// content keeps a failure to read, which the library may report as a damaged file.
type content struct {
	io.ReaderAt
	err error
}

func (c *content) ReadAt(p []byte, offset int64) (int, error) {
	n, err := c.ReaderAt.ReadAt(p, offset)
	if err != nil && err != io.EOF {
		c.err = err
	}
	return n, err
}

func (c *content) blame(err error) error { return cmp.Or(c.err, err) }

// reader reads one file.
type reader struct {
	content content
	name    string
	limits  format.Limits

	file     *file.Reader
	schema   *record.Schema
	root     *node
	position int64 // of the last row that was read or passed over
	row      assembler
}

func (r *reader) open(ctx context.Context, size int64, d Decoder) error {
	pageLimit := 4 * max(r.limits.RecordBytes, 1<<20)
	props := parquet.NewReaderProperties(memory.NewGoAllocator())
	props.BufferedStreamEnabled = true
	props.MaxCompressedPageSize, props.MaxUncompressedPageSize = int64(pageLimit), int64(pageLimit)
	err := guard(func() (err error) {
		if err := checkGroups(ctx, &r.content, size); err != nil {
			return err
		}
		if r.file, err = file.NewParquetReader(io.NewSectionReader(&r.content, 0, size), file.WithReadProps(props)); err != nil {
			return err
		}
		useBoundedCodecs(r.file.MetaData())
		left := r.file.NumRows()
		for i := range r.file.NumRowGroups() {
			rows := r.file.RowGroup(i).NumRows()
			if left -= rows; rows < 0 {
				return errors.New("a row group has fewer than no rows")
			}
		}
		if left > 0 {
			return errors.New("its row groups lack rows that its footer counts")
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("this is not a whole Parquet file; it is cut short, damaged, encrypted, or of another format (see source.format): %w", err)
	}
	fileSchema := r.file.MetaData().Schema
	if fileSchema.NumColumns() == 0 && r.file.NumRows() == 0 {
		return nil
	}
	// Wide files share the memory that narrow ones spend on few, large reads.
	columns := max(fileSchema.NumColumns(), 1)
	props.BufferSize = int64(min(max(16<<20/columns, 16<<10), 1<<20))
	t := tree{
		limits: r.limits, onFieldID: d.OnFieldID, batch: int(max(min(int64(64<<10/columns), r.file.NumRows(), 1024), 16)),
		hasNanos: func(c *cursor) (bool, error) { return c.hasNanos(ctx, r.file) },
	}
	if r.root, err = t.group(fileSchema.Root(), place{}); err != nil {
		return err
	}
	if d.Only != nil {
		r.root = r.root.only(d.Only)
	}
	r.schema, err = record.NewSchema(r.root.typ.Fields...)
	return err
}

func (r *reader) rowGroup(ctx context.Context, i int, skip int64, out format.Output) error {
	group := r.file.RowGroup(i)
	end := r.position + group.NumRows()
	if end <= max(skip, r.position) || r.root == nil {
		r.position = end
		return nil
	}
	fail := func(err error) error { return fmt.Errorf("row %d: %w", r.position, r.content.blame(err)) }
	for _, c := range r.root.leaves {
		c.start(group)
	}
	for r.position < end {
		if r.position++; r.position%256 == 1 && ctx.Err() != nil {
			return ctx.Err()
		}
		row, err := r.row.next(r.root, r.limits.RecordBytes)
		if err != nil {
			return fail(err)
		}
		rec := record.Record{Schema: r.schema, Values: row, Origin: record.Origin{Source: r.name, Position: r.position}}
		switch {
		case r.position <= skip:
		case r.row.unfit != nil:
			err = out.Reject(format.BadRow{Origin: rec.Origin, Raw: rec.AppendJSON(nil), Prefix: []byte(rejectPrefix), Reason: r.row.unfit})
		default:
			err = out.Emit(rec)
		}
		if err != nil {
			return err
		}
	}
	for _, c := range r.root.leaves {
		if c.more() || c.err != nil {
			return fail(c.damage())
		}
	}
	return nil
}
