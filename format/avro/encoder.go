package avro

import (
	"bytes"
	"crypto/rand"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io"
	"strings"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"

	"github.com/weir-ingest/weir/format"
	"github.com/weir-ingest/weir/record"
)

// Codec is the compression of a container file's blocks.
type Codec string

// The codecs.
const (
	None    Codec = "none"
	Deflate Codec = "deflate"
	Snappy  Codec = "snappy"
	Zstd    Codec = "zstd"
)

// What the specification calls the codecs in a file's header.
const (
	headerNone    = "null"
	headerDeflate = "deflate"
	headerSnappy  = "snappy"
	headerZstd    = "zstandard"
)

func (c Codec) header() (string, error) {
	switch Codec(strings.ToLower(string(c))) {
	case None, headerNone:
		return headerNone, nil
	case Deflate, "":
		return headerDeflate, nil
	case Snappy:
		return headerSnappy, nil
	case Zstd:
		return headerZstd, nil
	}
	return "", fmt.Errorf("unknown Avro codec %q; set writer.codec.type to none, deflate, snappy or zstd", c)
}

// Encoder writes Avro container files, in the schema that FormatSchema gives.
type Encoder struct {
	Codec Codec `key:"writer.codec.type" enum:"null,none,deflate,snappy,zstd" doc:"The compression of an Avro file's blocks; deflate by default."`
}

// Extension returns ".avro".
func (Encoder) Extension() string { return ".avro" }

// NewWriter implements format.Encoder.
func (e Encoder) NewWriter(w io.Writer, schema *record.Schema) (format.Writer, error) {
	codec, err := e.Codec.header()
	if err != nil {
		return nil, err
	}
	text, err := FormatSchema(schema)
	if err != nil {
		return nil, err
	}
	h := header{schema: text, codec: codec}
	rand.Read(h.sync[:])
	if _, err := w.Write(h.appendTo(nil)); err != nil {
		return nil, err
	}
	return &fileWriter{w: w, header: h}, nil
}

// blockBytes is the size, before compression, at which a block is written.
const blockBytes = 64 << 10

// fileWriter keeps no compressor, because a partitioned job has many files open.
type fileWriter struct {
	w             io.Writer
	header        header
	rows          []byte
	count         int64
	packed, block []byte
}

func (f *fileWriter) Write(rec record.Record) (err error) {
	if f.rows, err = AppendRow(f.rows, rec); err != nil {
		return err
	}
	if f.count++; len(f.rows) >= blockBytes || f.count >= blockBytes {
		return f.writeBlock()
	}
	return nil
}

func (f *fileWriter) writeBlock() error {
	if f.count == 0 {
		return nil
	}
	data := f.rows
	switch f.header.codec {
	case headerDeflate:
		buf := bytes.NewBuffer(f.packed[:0])
		if err := flate.StatelessDeflate(buf, f.rows, true, nil); err != nil {
			return err
		}
		f.packed = buf.Bytes()
	case headerSnappy:
		f.packed = binary.BigEndian.AppendUint32(snappy.Encode(f.packed[:cap(f.packed)], f.rows), crc32.ChecksumIEEE(f.rows))
	case headerZstd:
		f.packed = zstd.EncodeTo(f.packed[:0], f.rows)
	}
	if f.header.codec != headerNone {
		data = f.packed
	}
	f.block = f.header.appendBlock(f.block[:0], f.count, data)
	f.rows, f.count = f.rows[:0], 0
	_, err := f.w.Write(f.block)
	return err
}

// Buffered implements format.Buffering.
func (f *fileWriter) Buffered() int64 { return int64(len(f.rows)) }

// Flush implements format.Buffering.
func (f *fileWriter) Flush() error {
	err := f.writeBlock()
	f.rows, f.packed, f.block = nil, nil, nil
	return err
}

func (f *fileWriter) Close() error { return f.Flush() }
