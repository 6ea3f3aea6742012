package parquet

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/bits"
	"slices"
	"sync"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/klauspost/compress/s2"

	"github.com/weir-ingest/weir/record"
)

// A page ends at the first row past either limit. The limits lie just under
// powers of two, so that a buffer which grows by doubling is nearly full.
const (
	pageBytes  = 62 << 10
	pageLevels = 16_000
)

// column collects one leaf column of a row group: an open page, in the PLAIN
// encoding but for a byte to each bool and level, and the compressed pages before it.
type column struct {
	values, defs, reps []byte
	levels             int   // entries in the open page, NULLs included
	sealed             int64 // the memory of pages and dict
	typ                *record.Type
	width              int // of a value; 0 if each has its length before it
	maxDef, maxRep     byte

	pages []page
	dict  dictionary
	chunk statistics // of this row group
	file  statistics // of the row groups before it

	physical   parquet.Type
	path       []string
	id         int32
	compressor compressor
}

type page struct {
	data         []byte
	uncompressed int
	levels       int
	encoding     parquet.Encoding
}

func (c *column) held() int64 { return c.sealed + int64(cap(c.values)+cap(c.defs)+cap(c.reps)) }

func (c *column) addLevels(def, rep byte) {
	if rep == 0 && (len(c.values) >= pageBytes || c.levels >= pageLevels) {
		c.seal()
	}
	c.levels++
	if c.maxDef > 0 {
		c.defs = append(room(c.defs, 1), def)
	}
	if c.maxRep > 0 {
		c.reps = append(room(c.reps, 1), rep)
	}
}

// room makes room for n more bytes. Doubling leaves less garbage than append's own growth.
func room(b []byte, n int) []byte {
	if cap(b)-len(b) >= n {
		return b
	}
	return append(make([]byte, 0, 1<<bits.Len(uint(len(b)+n-1)|63)), b...)
}

func (c *column) addValue(v *record.Value) {
	var n int64
	switch v.Kind() {
	case record.String, record.Bytes, record.JSON:
		b := v.Bytes()
		c.values = append(binary.LittleEndian.AppendUint32(room(c.values, 4+len(b)), uint32(len(b))), b...)
		return
	case record.UUID:
		c.values = append(room(c.values, c.width), v.Bytes()...)
		return
	case record.Bool:
		if v.Bool() {
			n = 1
		}
	case record.Int32, record.Int64:
		n = v.Int()
	case record.Float32:
		n = int64(math.Float32bits(float32(v.Float())))
	case record.Float64:
		n = int64(math.Float64bits(v.Float()))
	case record.Decimal:
		if c.physical == parquet.Types.FixedLenByteArray {
			c.values = appendDecimal(room(c.values, c.width), *v, c.width)
			return
		}
		n, _ = v.Unscaled()
	case record.Date:
		n = int64(v.Days())
	case record.Time:
		if n = int64(v.Duration()); !c.typ.Nanos {
			n /= 1000
		}
	case record.Timestamp:
		if n = v.Micros(); c.typ.Nanos {
			n = v.Nanos()
		}
	}
	// A narrower value is the first bytes of a little-endian int64.
	c.values = binary.LittleEndian.AppendUint64(room(c.values, 8), uint64(n))[:len(c.values)+c.width]
}

// cut returns the first of the PLAIN values without its length, and the others.
func cut(values []byte, width int) (first, rest []byte) {
	if width == 0 {
		width, values = int(binary.LittleEndian.Uint32(values)), values[4:]
	}
	return values[:width], values[width:]
}

// scratch is what sealing a page needs for a moment. All writers share a few.
type scratch struct {
	plain, compressed []byte
	indexes           []uint32
}

var scratches = sync.Pool{New: func() any { return new(scratch) }}

// seal encodes and compresses the open page.
func (c *column) seal() {
	s := scratches.Get().(*scratch)
	defer scratches.Put(s)
	body := appendLevels(s.plain[:0], c.reps, c.maxRep)
	body = appendLevels(body, c.defs, c.maxDef)

	c.sealed -= c.dict.held()
	encoding, indexed := parquet.Encodings.Plain, false
	if c.physical != parquet.Types.Boolean {
		s.indexes, indexed = c.dict.index(s.indexes[:0], c.values, c.width)
	}
	switch {
	case indexed:
		width := max(1, bits.Len(uint(c.dict.len()-1)))
		c.chunk.nans += c.countNaNs()
		encoding, body = parquet.Encodings.RLEDict, appendHybrid(append(body, byte(width)), s.indexes, width)
	case c.physical == parquet.Types.Boolean:
		body = appendPacked(body, c.values, 1)
	default:
		body = append(body, c.values...)
	}
	if !indexed {
		c.chunk.observe(c, c.values)
	}
	c.chunk.values += int64(c.levels)

	s.plain, s.compressed = body, c.compressor.compress(s.compressed, body)
	data := bytes.Clone(s.compressed)
	c.pages = append(c.pages, page{data, len(body), c.levels, encoding})
	c.sealed += int64(cap(data)) + c.dict.held()
	c.values, c.defs, c.reps, c.levels = c.values[:0], c.defs[:0], c.reps[:0], 0
	if cap(c.values) > 4*pageBytes {
		c.values = nil
	}
}

type compressor struct {
	compression compress.Compression
	codec       compress.Codec
}

// compress returns src compressed, in buf's memory if that is large enough.
func (c compressor) compress(buf, src []byte) []byte {
	buf = slices.Grow(buf[:0], int(c.codec.CompressBound(int64(len(src)))))
	switch c.compression {
	case compress.Codecs.Uncompressed:
		return append(buf, src...)
	case compress.Codecs.Snappy:
		// The library's own Snappy codec spends more time on a slightly smaller result.
		return s2.EncodeSnappy(buf[:cap(buf)], src)
	}
	return c.codec.EncodeLevel(buf, src, compress.DefaultCompressionLevel)
}
