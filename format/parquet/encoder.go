// Package parquet reads and writes Apache Parquet files.
//
// Apache Arrow's Parquet library supplies the file structure: schemas, page
// headers, footers and, for reading, every value encoding. The pages that an
// [Encoder] writes are filled here, straight from rows, so that a writer holds
// little but compressed pages and many writers can be open at once.
package parquet

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/metadata"

	"github.com/weir-ingest/weir/format"
	"github.com/weir-ingest/weir/record"
)

// Codec is a way to compress pages.
type Codec string

// The codecs. LZ4 is Parquet's LZ4_RAW.
const (
	Snappy Codec = "snappy"
	Zstd   Codec = "zstd"
	Gzip   Codec = "gzip"
	LZ4    Codec = "lz4"
	None   Codec = "none"
)

func (c Codec) compression() (compress.Compression, error) {
	switch Codec(strings.ToLower(string(c))) {
	case Snappy, "":
		return compress.Codecs.Snappy, nil
	case Zstd:
		return compress.Codecs.Zstd, nil
	case Gzip:
		return compress.Codecs.Gzip, nil
	case LZ4, "lz4_raw":
		return compress.Codecs.Lz4Raw, nil
	case None, "uncompressed":
		return compress.Codecs.Uncompressed, nil
	}
	return 0, fmt.Errorf("there is no Parquet codec %q; set writer.codec.type to snappy, zstd, gzip, lz4 or none", c)
}

// Encoder writes Parquet files. The zero Encoder is ready.
type Encoder struct {
	// Codec compresses the pages. It is Snappy if empty.
	Codec Codec `key:"writer.codec.type" enum:"snappy,zstd,gzip,lz4,lz4_raw,none,uncompressed" doc:"How Parquet pages are compressed; lz4 means LZ4_RAW. The default is snappy."`
	// RowGroupBytes is the memory at which a writer ends a row group by itself:
	// 64 MiB if zero. Small row groups make files larger and slower to scan.
	RowGroupBytes int64 `key:"writer.parquet.row.group.size" unit:"bytes" doc:"The compressed size at which a Parquet row group ends. The default is 64MiB."`
	// PageBytes is the size before compression at which a page ends: 62 KiB if zero.
	// Each column of each open file holds one such page. A page also ends at 16,000 values.
	PageBytes int64 `key:"writer.parquet.page.size" unit:"bytes" doc:"The size before compression at which a Parquet page ends. The default is 62KiB."`
	// FieldID, if set, gives each field at every depth its id, as table formats
	// require. In a path, the items of a list are "element", and those of a map
	// "key" and "value". The path is lent for the call.
	FieldID func(path []string) (id int32, ok bool)
}

// Extension implements format.Encoder.
func (Encoder) Extension() string { return ".parquet" }

// NewWriter implements format.Encoder. The result is a [*Writer]. It writes
// nothing to w before its first row group ends.
func (e Encoder) NewWriter(w io.Writer, schema *record.Schema) (format.Writer, error) {
	compression, err := e.Codec.compression()
	if err != nil {
		return nil, err
	}
	codec, err := compress.GetCodec(compression)
	if err != nil {
		return nil, err
	}
	if e.RowGroupBytes < 0 || e.PageBytes < 0 || e.PageBytes > 1<<30 {
		return nil, errors.New("writer.parquet.row.group.size and writer.parquet.page.size cannot be negative, nor a page larger than 1GiB")
	}
	file := &Writer{out: sink{dst: w}, compression: compression, rowGroupBytes: cmp.Or(e.RowGroupBytes, 64<<20)}
	l := layout{
		fieldID: e.FieldID, compressor: compressor{compression, codec},
		pageBytes: int(cmp.Or(e.PageBytes, defaultPageBytes)), held: &file.held,
	}
	fields, fileSchema, err := l.root(schema)
	if err != nil {
		return nil, err
	}
	props := parquet.NewWriterProperties(parquet.WithCompression(compression))
	file.fields, file.columns, file.footer = fields, l.columns, metadata.NewFileMetadataBuilder(fileSchema, props, nil)
	return file, nil
}
