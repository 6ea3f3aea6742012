package parquet

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"sync"

	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/metadata"

	"github.com/weir-ingest/weir/format"
	"github.com/weir-ingest/weir/record"
)

const magic = "PAR1"

var errClosed = errors.New("the Parquet file is closed")

// Writer writes one file. It implements format.Writer and format.Buffering.
type Writer struct {
	fields        []field
	columns       []*column
	rows          int   // in the open row group
	held          int64 // the memory of the open row group
	rowGroupBytes int64
	err           error // once set, the file cannot go on

	out         sink
	compression compress.Compression
	footer      *metadata.FileMetaDataBuilder
	fileRows    int64
	offsets     []int64
}

// Write implements format.Writer.
func (w *Writer) Write(rec record.Record) error {
	_, err := w.writeRows([][]record.Value{rec.Values})
	return err
}

// Batching is for Weir's file writer. It returns a function that writes the values of the
// first few rows, which is quicker than Write, and returns how many and any error that Write
// would for the next. It returns nil unless outer is w itself, since a type that embeds
// a Writer may have a Write of its own.
func (w *Writer) Batching(outer format.Writer) func(rows [][]record.Value) (int, error) {
	if outer != format.Writer(w) {
		return nil
	}
	return w.writeRows
}

func (w *Writer) writeRows(rows [][]record.Value) (n int, err error) {
	if w.err != nil {
		return 0, w.err
	}
	for ; n < min(len(rows), runRows); n++ {
		if len(rows[n]) != len(w.fields) {
			err = fmt.Errorf("the record has %d values, and the Parquet file %d columns", len(rows[n]), len(w.fields))
			break
		}
		if err = check(w.fields, rows[n]); err != nil {
			break
		}
	}
	for i := range w.fields {
		w.fields[i].shredRun(rows[:n], i)
	}
	if w.rows += n; w.held >= w.rowGroupBytes {
		err = cmp.Or(w.Flush(), err)
	}
	return n, err
}

// Buffered implements format.Buffering. It is the capacity of the buffers that the
// open row group holds, and 0 after Flush.
func (w *Writer) Buffered() int64 { return w.held }

// Flush implements format.Buffering. It ends the open row group, if there is one.
func (w *Writer) Flush() error {
	if w.err == nil && w.rows > 0 {
		w.err = w.out.batch(w.writeRowGroup)
	}
	return w.err
}

// Close implements format.Writer.
func (w *Writer) Close() error {
	if w.err != nil {
		return w.err
	}
	if w.err = w.out.batch(w.finish); w.err != nil {
		return w.err
	}
	w.err = errClosed
	return nil
}

func (w *Writer) finish() error {
	if w.rows > 0 {
		if err := w.writeRowGroup(); err != nil {
			return err
		}
	}
	footer, err := w.footer.Finish()
	if err != nil {
		return err
	}
	n, err := footer.WriteTo(&w.out, nil)
	if err != nil {
		return err
	}
	_, err = w.out.Write(append(binary.LittleEndian.AppendUint32(nil, uint32(n)), magic...))
	return err
}

func (w *Writer) writeRowGroup() error {
	ordinal := int16(min(len(w.offsets), math.MaxInt16))
	w.offsets = append(w.offsets, w.out.offset)
	group := w.footer.AppendRowGroup()
	group.SetNumRows(w.rows)
	var pager file.PageWriter
	for i, c := range w.columns {
		chunk := group.NextColumnChunk()
		var err error
		if pager == nil {
			pager, err = file.NewPageWriter(&w.out, w.compression, compress.DefaultCompressionLevel, chunk, ordinal, int16(i), memory.DefaultAllocator, false, nil, nil)
		} else {
			err = pager.Reset(&w.out, w.compression, compress.DefaultCompressionLevel, chunk, ordinal, int16(i), nil, nil)
		}
		if err == nil {
			err = c.writeChunk(pager, chunk)
		}
		if err != nil {
			return err
		}
	}
	w.fileRows += int64(w.rows)
	w.rows = 0
	return group.Finish(0, ordinal)
}

// writeChunk writes the column's pages, and lets go of their memory.
func (c *column) writeChunk(pager file.PageWriter, chunk *metadata.ColumnChunkMetaDataBuilder) error {
	c.seal()
	hasDict, hasPlain := c.dict.len() > 0, false
	if hasDict {
		var distinct statistics
		distinct.observe(c, c.dict.plain)
		c.chunk.add(c, statistics{min: distinct.min, max: distinct.max})
		dict := file.NewDictionaryPage(memory.NewBufferBytes(c.dict.plain), int32(c.dict.len()), parquet.Encodings.Plain)
		if _, err := pager.WriteDictionaryPage(dict); err != nil {
			return err
		}
	}
	for _, p := range c.pages {
		if max(p.uncompressed, len(p.data)) > math.MaxInt32 {
			return fmt.Errorf("column %q: one row has more than the 2 GiB that a Parquet page holds", c.path)
		}
		hasPlain = hasPlain || p.encoding == parquet.Encodings.Plain
		rle := parquet.Encodings.RLE
		data := file.NewDataPageV1(memory.NewBufferBytes(p.data), int32(p.levels), p.encoding, rle, rle, int32(p.uncompressed))
		if _, err := pager.WriteDataPage(data); err != nil {
			return err
		}
	}
	chunk.SetStats(c.chunk.encoded(c))
	if err := pager.Close(hasDict, hasDict && hasPlain); err != nil {
		return err
	}
	c.chunk.bytes = chunk.TotalCompressedSize()
	c.file.add(c, c.chunk)
	for _, buf := range [...][]byte{c.values, c.defs, c.reps, c.dict.plain} {
		release(buf)
	}
	c.values, c.defs, c.reps, c.pages = nil, nil, nil, nil
	c.dict, c.numbered, c.chunk, c.sealed = dictionary{}, false, statistics{}, 0
	c.account()
	return nil
}

// sink counts what goes to a file, and gathers small writes in a buffer that it
// holds only during a batch.
type sink struct {
	dst    io.Writer
	buf    *bufio.Writer
	offset int64
}

var sinkBuffers = sync.Pool{New: func() any { return bufio.NewWriterSize(nil, 256<<10) }}

// batch runs a function that writes to s.
func (s *sink) batch(write func() error) error {
	s.buf = sinkBuffers.Get().(*bufio.Writer)
	s.buf.Reset(s.dst)
	defer func() {
		s.buf.Reset(nil)
		sinkBuffers.Put(s.buf)
		s.buf = nil
	}()
	if s.offset == 0 {
		if _, err := s.Write([]byte(magic)); err != nil {
			return err
		}
	}
	err := write()
	// The buffer keeps the file's own error, which the library may have hidden.
	if cause := s.buf.Flush(); cause != nil {
		return cause
	}
	return err
}

func (s *sink) Write(p []byte) (int, error) {
	n, err := s.buf.Write(p)
	s.offset += int64(n)
	return n, err
}

func (s *sink) Tell() int64 { return s.offset }
