package parquet

import (
	"encoding/binary"
	"math/bits"
	"slices"

	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/golang/snappy"
)

type compressor struct {
	compression compress.Compression
	codec       compress.Codec
}

// compress returns src compressed, in buf's memory if that is large enough.
// It ends in so many 64-bit integers.
func (c compressor) compress(buf, src []byte, words int) []byte {
	switch c.compression {
	case compress.Codecs.Uncompressed:
		return append(buf[:0], src...)
	case compress.Codecs.Snappy:
		if out, ok := appendSnappyWords(buf[:0], src, words); ok {
			return out
		}
		// Arrow's Snappy codec takes much more time for the same size.
		return snappy.Encode(buf[:cap(buf)], src)
	}
	buf = slices.Grow(buf[:0], int(c.codec.CompressBound(int64(len(src)))))
	return c.codec.EncodeLevel(buf, src, compress.DefaultCompressionLevel)
}

// appendSnappyWords appends, in Snappy's format, a page that ends in 64-bit integers. It
// reports false unless nearly all differ from the one before, and only in their lower half, as
// counts and ids do. The search for matches, which costs more than all else that is done to such a
// column, is then not needed: each is its low bytes, and a copy from eight bytes back.
func appendSnappyWords(dst, page []byte, words int) ([]byte, bool) {
	if words < 2 {
		return dst, false
	}
	head, rest := page[:len(page)-8*(words-1)], page[len(page)-8*(words-1):]
	// A tag of 63<<2 is a literal whose length, less one, follows in four bytes.
	out := append(binary.AppendUvarint(dst, uint64(len(page))), 63<<2)
	out = append(binary.LittleEndian.AppendUint32(out, uint32(len(head)-1)), head...)
	at, spare := len(out), words/16
	out = slices.Grow(out, 9*words)[:at+9*words]
	for last := binary.LittleEndian.Uint64(head[len(head)-8:]); len(rest) >= 8; rest = rest[8:] {
		word, to := binary.LittleEndian.Uint64(rest), (*[9]byte)(out[at:])
		binary.LittleEndian.PutUint64(to[1:], word)
		if differ := word ^ last; differ-1 < 1<<32-1 {
			low := (bits.Len32(uint32(differ)) + 7) / 8
			// A literal of low bytes, and a copy whose tag holds its length less four.
			to[0], to[low+1], to[low+2] = byte(low-1)<<2, byte(4-low)<<2|1, 8
			at += low + 3
		} else if spare--; spare < 0 {
			return dst, false
		} else {
			to[0], at = 7<<2, at+9
		}
		last = word
	}
	return out[:at], true
}
