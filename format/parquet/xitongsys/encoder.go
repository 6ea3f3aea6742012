// Package xitongsys writes Parquet files whose layout is given by the struct tags
// of github.com/xitongsys/parquet-go, for programs that have such structs already.
//
// That library fills the pages. Its statistics, which count NULLs wrongly and so
// make query engines skip rows, are replaced, and its page indexes are left out.
// The Encoder of package parquet needs no tags, and holds every type.
package xitongsys

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"reflect"
	"strings"

	"github.com/xitongsys/parquet-go/parquet"
	"github.com/xitongsys/parquet-go/writer"

	"github.com/weir-ingest/weir/format"
	"github.com/weir-ingest/weir/record"
)

// Encoder writes records as values of the struct T. The zero Encoder is ready.
//
// A record fills a T as [record.Binding.Reader] does, so the records are best made
// from a T. The `parquet` tags then name and type the file's columns, and a field
// without one is left out. As always with these tags, a field holds the stored
// number: days, milliseconds, or a decimal's digits without the point.
type Encoder[T any] struct {
	// Codec compresses the pages: "snappy" if empty, "zstd", "gzip" or "none".
	Codec string
	// RowGroupBytes is the memory at which a row group ends: 64 MiB if zero.
	RowGroupBytes int64
}

// Extension implements format.Encoder.
func (Encoder[T]) Extension() string { return ".parquet" }

// NewWriter implements format.Encoder. It refuses a column that T has no field for,
// and tags under which the library would change or drop a value.
func (e Encoder[T]) NewWriter(w io.Writer, schema *record.Schema) (format.Writer, error) {
	codec, ok := map[string]parquet.CompressionCodec{
		"": parquet.CompressionCodec_SNAPPY, "snappy": parquet.CompressionCodec_SNAPPY,
		"zstd": parquet.CompressionCodec_ZSTD, "gzip": parquet.CompressionCodec_GZIP,
		"none": parquet.CompressionCodec_UNCOMPRESSED, "uncompressed": parquet.CompressionCodec_UNCOMPRESSED,
	}[strings.ToLower(e.Codec)]
	if !ok {
		return nil, fmt.Errorf("there is no codec %q; use snappy, zstd, gzip or none", e.Codec)
	}
	f := &file[T]{out: sink{Writer: w}, rowGroupBytes: cmp.Or(max(e.RowGroupBytes, 0), 64<<20)}
	if err := f.open(schema); err != nil {
		return nil, fmt.Errorf("writing Parquet from %v: %w", reflect.TypeFor[T](), err)
	}
	// Row groups end in Flush alone, which gives them their statistics.
	f.library.CompressionType, f.library.RowGroupSize = codec, math.MaxInt64
	return f, nil
}

func (f *file[T]) open(schema *record.Schema) error {
	binding, err := record.Bind[T]()
	if err != nil {
		return err
	}
	if err = covers(binding.Schema().Type(), schema.Type()); err != nil {
		return err
	}
	if f.fill, err = binding.Reader(schema); err != nil {
		return err
	}
	if f.library, err = writer.NewParquetWriterFromWriter(&f.out, new(T), 1); err != nil {
		return err
	}
	f.columns, err = planColumns(reflect.TypeFor[T](), f.library.SchemaHandler)
	f.library.MarshalFunc = f.columns.marshal
	return cmp.Or(err, f.out.err)
}

// covers finds a column, at any depth, that a binding would ignore.
func covers(bound, given record.Type) error {
	if bound.Elem != nil && given.Elem != nil {
		return covers(*bound.Elem, *given.Elem)
	}
	if bound.Kind != record.Struct {
		return nil
	}
	fields, err := record.NewSchema(bound.Fields...)
	if err != nil {
		return err
	}
	for _, column := range given.Fields {
		i, err := fields.Find(column.Name)
		if err != nil {
			err = errors.New("the struct has no field for it; name one so in a weir tag, or drop the column with a converter")
		} else {
			err = covers(bound.Fields[i].Type, column.Type)
		}
		if err != nil {
			return record.InField(column.Name, err)
		}
	}
	return nil
}
