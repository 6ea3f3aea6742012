package avro

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/weir-ingest/weir/fault"
	"github.com/weir-ingest/weir/format"
	"github.com/weir-ingest/weir/internal/checked"
	"github.com/weir-ingest/weir/record"
)

// Decoder reads Avro container files with the codecs null, deflate, snappy and
// zstandard. Each file is read in its own schema.
//
// A row with a value that its type cannot hold, such as text that is not UTF-8, is
// a reject, whose Prefix and Raw together are a container file of that row.
type Decoder struct{}

// Decode implements format.Decoder.
func (Decoder) Decode(ctx context.Context, in format.Input, out format.Output) error {
	content, err := in.Open()
	if err != nil {
		return err
	}
	f := fileReader{emitter: checked.To(out), r: bufio.NewReaderSize(content, blockBytes), in: in, out: out}
	if f.header, err = readHeader(f.r); err != nil {
		return fmt.Errorf("header: %w", cutShort(err))
	}
	if f.rows, err = NewRowDecoder(f.header.schema, in.Limits); err != nil {
		return err
	}
	if f.blocks, err = newDecompressor(f.header.codec, f.rows.limit); err != nil {
		return err
	}
	defer f.blocks.close()
	for {
		if _, err := f.r.Peek(1); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return cutShort(err)
		}
		if err := f.readBlock(ctx); err != nil {
			return err
		}
	}
}

func cutShort(err error) error {
	if (errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)) && !fault.IsTransient(err) {
		return errShort
	}
	return err
}

// fileReader streams each block through a window, so that its memory follows the
// largest row and not the largest block.
type fileReader struct {
	emitter checked.Emitter
	rec     record.Record // that is being emitted
	r       *bufio.Reader
	in      format.Input
	out     format.Output
	header  header
	rows    *RowDecoder
	blocks  *decompressor
	arena   record.Arena
	done    int64 // rows

	block  io.Reader // nil once it is all in the window
	buffer []byte
	window []byte // the unread part of buffer
}

func (f *fileReader) broken(err error) error {
	return fmt.Errorf("at row %d: %w", f.done+1, cutShort(err))
}

func (f *fileReader) readBlock(ctx context.Context) error {
	var head [2]int64
	for i := range head {
		var err error
		if head[i], err = binary.ReadVarint(f.r); err != nil {
			return f.broken(err)
		}
	}
	count, stored := head[0], &io.LimitedReader{R: f.r, N: head[1]}
	// Rows of no bytes would let a tiny file run for ever.
	if count < 0 || stored.N < 0 || !f.rows.root.sized && count > int64(f.rows.limit) {
		return f.broken(fmt.Errorf("a block of %d rows in %d bytes; the file is damaged", count, stored.N))
	}
	if count <= f.in.Skip-f.done {
		f.done += count
	} else if err := f.readRows(ctx, count, stored); err != nil {
		return err
	}
	// Python's writers leave part of a zlib trailer after the deflate stream.
	if _, err := io.Copy(io.Discard, stored); err != nil {
		return f.broken(err)
	}
	var sync [16]byte
	if _, err := io.ReadFull(f.r, sync[:]); err != nil {
		return f.broken(err)
	}
	if sync != f.header.sync {
		return f.broken(errors.New("a block does not end in the file's sync marker; the file is damaged"))
	}
	return ctx.Err()
}

func (f *fileReader) readRows(ctx context.Context, count int64, stored *io.LimitedReader) (err error) {
	if f.block, err = f.blocks.open(stored); err != nil {
		return f.broken(err)
	}
	for range count {
		if f.done%1024 == 0 && ctx.Err() != nil {
			return ctx.Err()
		}
		if err := f.readRow(); err != nil {
			return err
		}
	}
	if f.block != nil && len(f.window) == 0 {
		if err := f.fill(); err != nil {
			return f.broken(err)
		}
	}
	if len(f.window) > 0 {
		return f.broken(fmt.Errorf("a block holds more than its %d rows; the file is damaged", count))
	}
	return nil
}

func (f *fileReader) readRow() error {
	for {
		f.arena.Reset()
		c := f.rows.cursor(f.window, &f.arena)
		values := c.fields(f.rows.root)
		if c.broken != nil {
			if f.block == nil || !errors.Is(c.broken, errShort) {
				return f.broken(c.broken)
			}
			if err := f.fill(); err != nil {
				return f.broken(err)
			}
			continue
		}
		raw := f.window[:c.at]
		f.window = f.window[c.at:]
		f.done++
		origin := record.Origin{Source: f.in.Name, Position: f.done}
		switch {
		case f.done <= f.in.Skip:
			return nil
		case c.bad != nil:
			alone := header{schema: f.header.schema, codec: headerNone}
			return f.out.Reject(format.BadRow{Origin: origin, Prefix: alone.appendTo(nil), Raw: alone.appendBlock(nil, 1, raw), Reason: c.bad})
		}
		f.rec = record.Record{Schema: f.rows.schema, Values: values, Origin: origin}
		return f.emitter.Emit(&f.rec)
	}
}

// fill at least doubles the window, or reaches the block's end. The row's limit
// bounds the window, since a row is only found short while it is within it.
func (f *fileReader) fill() error {
	f.buffer = append(f.buffer[:0], f.window...)
	f.buffer = slices.Grow(f.buffer, max(len(f.buffer), 2*blockBytes))
	for f.block != nil && len(f.buffer) < cap(f.buffer) {
		n, err := f.block.Read(f.buffer[len(f.buffer):cap(f.buffer)])
		f.buffer = f.buffer[:len(f.buffer)+n]
		if errors.Is(err, io.EOF) {
			f.block = nil
		} else if err != nil {
			return err
		}
	}
	f.window = f.buffer
	return nil
}
