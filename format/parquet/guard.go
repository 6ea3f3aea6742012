package parquet

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/apache/thrift/lib/go/thrift"
	"github.com/golang/snappy"
)

// guard runs library code, which may panic on a damaged file.
func guard(f func() error) (err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("%v", p)
		}
	}()
	return f()
}

var errGroupSize = errors.New("a group counts more fields than the schema has")

// checkGroups refuses a schema whose counts of fields the library would allocate
// for unchecked. Any other damage is left for the library to name.
func checkGroups(ctx context.Context, content io.ReaderAt, size int64) error {
	const schemaField, childrenField = 2, 5 // of FileMetaData and SchemaElement
	var tail [8]byte
	if n, _ := content.ReadAt(tail[:], max(size-8, 0)); n < 8 || string(tail[4:]) != magic {
		return nil
	}
	length := min(int64(binary.LittleEndian.Uint32(tail[:])), size-8)
	p := thrift.NewTCompactProtocolConf(thrift.NewStreamTransportR(io.NewSectionReader(content, size-8-length, length)), nil)
	err := readField(ctx, p, schemaField, func() error {
		_, elements, err := p.ReadListBegin(ctx)
		for i := 0; i < elements && err == nil; i++ {
			err = readField(ctx, p, childrenField, func() error {
				n, err := p.ReadI32(ctx)
				if int(n) > elements {
					return errGroupSize
				}
				return err
			})
		}
		return errors.Join(err, io.EOF) // what follows the schema is not needed
	})
	if errors.Is(err, errGroupSize) {
		return errGroupSize
	}
	return nil
}

// readField passes over a Thrift struct, and calls read at the field with the id.
func readField(ctx context.Context, p thrift.TProtocol, id int16, read func() error) error {
	_, err := p.ReadStructBegin(ctx)
	for err == nil {
		var kind thrift.TType
		var at int16
		switch _, kind, at, err = p.ReadFieldBegin(ctx); {
		case err != nil:
		case kind == thrift.STOP:
			return p.ReadStructEnd(ctx)
		case at == id:
			err = read()
		default:
			err = p.Skip(ctx, kind)
		}
	}
	return err
}

// boundedOffset is added to a codec's number to name its boundedCodec.
const boundedOffset = 0x5745_0000

// bounded holds the codecs that have a boundedCodec. The library finds codecs only in
// a table of its own, which may be written only while the program starts.
var bounded = registerBounded(compress.Codecs.Snappy, compress.Codecs.Gzip, compress.Codecs.Brotli, compress.Codecs.Zstd)

func registerBounded(compressions ...compress.Compression) map[compress.Compression]bool {
	done := map[compress.Compression]bool{}
	for _, c := range compressions {
		if codec, err := compress.GetCodec(c); err == nil {
			compress.RegisterCodec(c+boundedOffset, boundedCodec{codec, c})
			done[c] = true
		}
	}
	return done
}

// useBoundedCodecs changes the codecs that a footer in memory names.
func useBoundedCodecs(footer *metadata.FileMetaData) {
	for _, group := range footer.RowGroups {
		for _, chunk := range group.Columns {
			if m := chunk.MetaData; m != nil && bounded[compress.Compression(m.Codec)] {
				m.Codec += boundedOffset
			}
		}
	}
}

// boundedCodec stops at the size that a page's header gives, which has been checked
// against the limits. The library's own codecs first decompress all that there is.
type boundedCodec struct {
	compress.Codec
	compression compress.Compression
}

var errPageSize = errors.New("the page is larger than its header says")

// DecodeWithError implements compress.ErrorCodec. dst has the page's size.
func (c boundedCodec) DecodeWithError(dst, src []byte) ([]byte, error) {
	if len(src) == 0 {
		return dst[:0], nil
	}
	if c.compression == compress.Codecs.Snappy {
		if n, err := snappy.DecodedLen(src); err == nil && n > len(dst) {
			return nil, errPageSize
		}
		return compress.Decode(c.Codec, dst, src)
	}
	r := c.Codec.(compress.StreamingCodec).NewReader(bytes.NewReader(src))
	defer r.Close()
	if _, err := io.ReadFull(r, dst); err != nil {
		return nil, err
	}
	// Reading on to the end also verifies a checksum.
	switch _, err := io.ReadFull(r, make([]byte, 1)); err {
	case io.EOF:
		return dst, nil
	case nil:
		return nil, errPageSize
	default:
		return nil, err
	}
}
