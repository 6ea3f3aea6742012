package xitongsys

import (
	"context"
	"encoding/binary"
	"errors"
	"io"

	"github.com/apache/thrift/lib/go/thrift"
	"github.com/xitongsys/parquet-go/parquet"
	"github.com/xitongsys/parquet-go/writer"

	"github.com/weir-ingest/weir/record"
)

// file implements format.Writer and format.Buffering.
type file[T any] struct {
	out           sink
	library       *writer.ParquetWriter
	fill          func(record.Record, *T) error
	columns       columns
	rowGroupBytes int64
	err           error // once set, the file cannot go on
}

// sink keeps the first error, since the library drops some.
type sink struct {
	io.Writer
	err error
}

func (s *sink) Write(p []byte) (n int, err error) {
	if s.err == nil {
		n, s.err = s.Writer.Write(p)
	}
	return n, s.err
}

func (f *file[T]) Write(rec record.Record) error {
	if f.err != nil {
		return f.err
	}
	var row T
	if err := f.fill(rec, &row); err != nil {
		return err
	}
	if f.err = f.library.Write(row); f.err == nil && f.Buffered() >= f.rowGroupBytes {
		return f.Flush()
	}
	return f.err
}

func (f *file[T]) Buffered() int64 {
	// A dictionary's entry is in a map and in a slice, behind an interface.
	const entryBytes = 80
	held := f.library.Size + f.library.ObjsSize
	for _, c := range f.columns {
		if dict := f.library.DictRecs[c.path]; dict != nil {
			held += int64(len(dict.DictSlice)) * (entryBytes + c.textBytes/max(c.texts, 1))
		}
	}
	return held
}

func (f *file[T]) Flush() error {
	if f.err == nil {
		f.err = f.endRowGroup()
	}
	return f.err
}

func (f *file[T]) endRowGroup() error {
	if err := f.library.Flush(false); err != nil || f.library.NumRows == 0 {
		return err
	}
	// With a dictionary, the library sums the pages' counts even when told to omit them.
	for _, pages := range f.library.PagesMapBuf {
		for _, page := range pages {
			page.NullCount = new(int64)
		}
	}
	if err := f.library.Flush(true); err != nil {
		return err
	}
	f.library.ColumnIndexes, f.library.OffsetIndexes = nil, nil
	groups := f.library.Footer.RowGroups
	for i, chunk := range groups[len(groups)-1].Columns {
		chunk.MetaData.Statistics = f.columns[i].finish()
	}
	return nil
}

// Close writes the footer itself, because the library's way adds page indexes.
func (f *file[T]) Close() error {
	if err := f.Flush(); err != nil {
		return err
	}
	f.err = errors.New("the Parquet file is closed")
	f.library.RenameSchema()
	footer := f.library.Footer
	for range f.columns {
		footer.ColumnOrders = append(footer.ColumnOrders, &parquet.ColumnOrder{TYPE_ORDER: &parquet.TypeDefinedOrder{}})
	}
	serializer := thrift.NewTSerializer()
	serializer.Protocol = thrift.NewTCompactProtocolConf(serializer.Transport, nil)
	data, err := serializer.Write(context.Background(), footer)
	if err == nil {
		_, err = f.out.Write(append(binary.LittleEndian.AppendUint32(data, uint32(len(data))), "PAR1"...))
	}
	return err
}
