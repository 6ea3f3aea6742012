package partition

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/weir-ingest/weir/format"
	"github.com/weir-ingest/weir/record"
	"github.com/weir-ingest/weir/state"
	"github.com/weir-ingest/weir/storage"
)

// file is one staged file. It lets go of each layer as soon as it is done with it,
// since a Writer may keep thousands of files.
type file struct {
	name   string
	extra  func(format.Writer) ([]byte, error)
	staged state.Staged

	rows       format.Writer
	buffering  format.Buffering                    // rows, or nil
	writeRows  func([][]record.Value) (int, error) // or nil
	compressor io.WriteCloser                      // or nil
	buf        *bufio.Writer
	upload     storage.Upload

	size  int64 // what was written to buf
	held  int64 // the memory that a flush would free
	floor int64 // the memory that the last flush did not free
}

func createFile(ctx context.Context, cfg *Config, p Partition, n int) (*file, error) {
	f := &file{name: p.Name(n), extra: p.Extra, staged: state.Staged{Dataset: cfg.Dataset}}
	var err error
	if f.upload, err = cfg.Staging.Stage(ctx, f.name); err != nil {
		return nil, f.wrap(err)
	}
	f.buf = bufio.NewWriterSize(f.upload, 32<<10)
	var dst io.Writer = f
	if cfg.Compression != nil {
		if f.compressor, err = cfg.Compression.NewWriter(f); err != nil {
			return nil, errors.Join(f.wrap(err), f.upload.Close())
		}
		dst = f.compressor
	}
	if f.rows, err = cfg.Encoder.NewWriter(dst, cfg.Schema); err != nil {
		return nil, errors.Join(f.wrap(err), f.discard(ctx, cfg.Staging))
	}
	f.buffering, _ = f.rows.(format.Buffering)
	if b, ok := f.rows.(batching); ok && min(cfg.FileBytes, cfg.MemoryBytes) >= batchingBytes {
		f.writeRows = b.Batching(f.rows)
	}
	return f, nil
}

// batching is a format.Writer that takes the values of several records at once.
type batching interface {
	// Batching returns nil, or a function that writes the first n rows: at least one,
	// unless its error is about the next.
	Batching(outer format.Writer) func(rows [][]record.Value) (n int, err error)
}

// batchingBytes is the least limit that may be checked only after several rows.
const batchingBytes = 4 << 20

// write writes a record, or as many rows of a run that starts with it as the format
// takes at once. It returns how many.
func (f *file) write(first record.Record, run [][]record.Value) (n int, err error) {
	if f.writeRows != nil && run != nil {
		n, err = f.writeRows(run)
	} else if err = f.rows.Write(first); err == nil {
		n = 1
	}
	f.staged.Records += int64(n)
	return n, f.wrap(err)
}

func (f *file) Write(p []byte) (int, error) {
	f.size += int64(len(p))
	return f.buf.Write(p)
}

// wrap names the file in an error, unless it is about a record.
func (f *file) wrap(err error) error {
	if _, refused := errors.AsType[*record.FieldError](err); refused || err == nil {
		return err
	}
	return fmt.Errorf("writing %s: %w", f.name, err)
}

// measure updates held, and returns by how much it has grown.
func (f *file) measure() int64 {
	if f.buffering == nil {
		return 0
	}
	before := f.held
	f.held = max(f.buffering.Buffered()-f.floor, 0)
	return f.held - before
}

func (f *file) flush() error {
	if f.held == 0 {
		return nil
	}
	err := f.buffering.Flush()
	f.held, f.floor = 0, f.buffering.Buffered()
	return f.wrap(err)
}

func (f *file) commit() error {
	if err := f.end(); err != nil {
		return err
	}
	return f.sync()
}

// end writes the rest of the content.
func (f *file) end() error {
	err := f.rows.Close()
	if err == nil && f.compressor != nil {
		err, f.compressor = f.compressor.Close(), nil
	}
	if err == nil {
		err = f.buf.Flush()
	}
	if err == nil && f.extra != nil && f.staged.Records > 0 {
		f.staged.Extra, err = f.extra(f.rows)
	}
	if err == nil {
		f.rows, f.buffering, f.writeRows, f.buf = nil, nil, nil, nil
	}
	return f.wrap(err)
}

// sync makes an ended file durable, or drops it if all its records were refused.
func (f *file) sync() error {
	if f.staged.Records > 0 {
		staged, err := f.upload.Commit()
		if err != nil {
			return f.wrap(err)
		}
		f.staged.File = staged
	}
	err := f.upload.Close()
	f.upload = nil
	return f.wrap(err)
}

func (f *file) discard(ctx context.Context, staging storage.Remover) error {
	if f.compressor != nil {
		_ = f.compressor.Close() // only to free it
	}
	switch {
	case f.upload != nil:
		return f.wrap(f.upload.Close())
	case f.staged.Records > 0:
		return f.wrap(staging.Discard(context.WithoutCancel(ctx), f.staged.File))
	}
	return nil
}
