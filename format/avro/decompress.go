package avro

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"
)

// maxWindow is the most that the zstd command accepts unless told otherwise.
const maxWindow = 128 << 20

// decompressor opens the blocks of one file, one after another.
type decompressor struct {
	open  func(stored *io.LimitedReader) (io.Reader, error)
	close func()
}

func newDecompressor(codec string, recordBytes int) (*decompressor, error) {
	d := &decompressor{close: func() {}}
	switch codec {
	case headerNone:
		d.open = func(stored *io.LimitedReader) (io.Reader, error) { return stored, nil }
	case headerDeflate:
		buffered := bufio.NewReader(nil)
		inflater := flate.NewReader(buffered)
		d.open = func(stored *io.LimitedReader) (io.Reader, error) {
			buffered.Reset(stored)
			return inflater, inflater.(flate.Resetter).Reset(buffered, nil)
		}
	case headerZstd:
		dec, err := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindow))
		if err != nil {
			return nil, err
		}
		d.open = func(stored *io.LimitedReader) (io.Reader, error) { return dec, dec.Reset(stored) }
		d.close = dec.Close
	case headerSnappy:
		d.open = (&snappyBlocks{limit: max(2*recordBytes, 64<<20)}).open
	default:
		return nil, fmt.Errorf("the Avro codec %q is not supported; write the file with null, deflate, snappy or zstandard", codec)
	}
	return d, nil
}

// snappyBlocks holds a whole block, because that format cannot be streamed.
type snappyBlocks struct {
	limit  int
	packed bytes.Buffer
	plain  []byte
}

func (s *snappyBlocks) open(stored *io.LimitedReader) (io.Reader, error) {
	if stored.N > int64(s.limit) {
		return nil, s.tooLarge()
	}
	s.packed.Reset()
	if _, err := io.CopyN(&s.packed, stored, stored.N); err != nil {
		return nil, err
	}
	end := s.packed.Len() - crc32.Size
	if end < 0 {
		return nil, errShort
	}
	data, sum := s.packed.Bytes()[:end], s.packed.Bytes()[end:]
	size, err := snappy.DecodedLen(data)
	const bestRatio = 22 // three bytes copy 64 at most
	switch {
	case err != nil:
		return nil, err
	case size > s.limit:
		return nil, s.tooLarge()
	case size > bestRatio*len(data):
		return nil, snappy.ErrCorrupt
	}
	if s.plain, err = snappy.Decode(s.plain[:cap(s.plain)], data); err != nil {
		return nil, err
	}
	if crc32.ChecksumIEEE(s.plain) != binary.BigEndian.Uint32(sum) {
		return nil, errors.New("a block's checksum is wrong; the file is damaged")
	}
	return bytes.NewReader(s.plain), nil
}

func (s *snappyBlocks) tooLarge() error {
	return fmt.Errorf("a snappy block is larger than the limit of %d bytes, which follows the limit for a record", s.limit)
}
