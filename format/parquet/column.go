package parquet

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/bits"
	"sync"

	"github.com/apache/arrow-go/v18/parquet"

	"github.com/weir-ingest/weir/record"
)

// A page ends at the first row past either limit. The limits lie just under
// powers of two, so that a buffer which grows by doubling is nearly full.
const (
	defaultPageBytes = 62 << 10
	pageLevels       = 16_000
)

// column collects one leaf column of a row group: an open page, in the PLAIN
// encoding but for a byte to each bool and level, and the compressed pages before it.
type column struct {
	// What each value touches comes first, to share a cache line.
	values         []byte
	levels         int // entries in the open page, NULLs included
	pageBytes      int
	width          int // of a value; 0 if each has its length before it
	maxDef, maxRep byte
	nanos          bool
	// numbered is set while values holds no text, but its numbers in dict, in four bytes each.
	numbered bool

	defs []byte // up to the last entry without a value; those after it have maxDef
	reps []byte

	pages []page
	dict  dictionary
	chunk statistics // of this row group
	file  statistics // of the row groups before it

	sealed, counted int64  // the memory of pages; what this column has added to held
	held            *int64 // the memory of all the file's columns

	typ        *record.Type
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

// account follows every change to the memory that the column holds.
func (c *column) account() {
	now := c.sealed + c.dict.held() + int64(cap(c.values)+cap(c.defs)+cap(c.reps))
	*c.held += now - c.counted
	c.counted = now
}

// reserve makes room for n more bytes in one of the open page's buffers.
func (c *column) reserve(buf *[]byte, n int) {
	if cap(*buf)-len(*buf) < n {
		c.grow(buf, n)
	}
}

func (c *column) grow(buf *[]byte, n int) {
	*buf = room(*buf, n)
	c.account()
}

func (c *column) full() bool {
	return len(c.values) >= c.pageBytes || c.levels >= pageLevels || c.numbered && c.dict.full()
}

// begin starts an entry at the repetition level rep.
func (c *column) begin(rep byte) {
	if rep == 0 && c.full() {
		c.seal()
	}
	if c.maxRep > 0 {
		c.reserve(&c.reps, 1)
		c.reps = append(c.reps, rep)
	}
}

// addAbsent adds an entry that is defined only to the level def.
func (c *column) addAbsent(def, rep byte) {
	c.begin(rep)
	c.reserve(&c.defs, c.levels+1-len(c.defs))
	c.defs = append(padded(c.defs, c.levels, c.maxDef), def)
	c.levels++
	c.chunk.nulls++
}

func padded(levels []byte, length int, level byte) []byte {
	from := len(levels)
	if from >= length {
		return levels
	}
	for levels = append(levels, level); len(levels) < length; {
		levels = append(levels, levels[from:from+min(len(levels)-from, length-len(levels))]...)
	}
	return levels
}

func (c *column) addValue(v *record.Value, rep byte) {
	if c.maxRep > 0 || c.full() {
		c.begin(rep)
	}
	c.levels++
	var n int64
	switch v.Kind() {
	case record.String, record.Bytes, record.JSON:
		b := v.Bytes()
		if c.numbered {
			c.reserve(&c.values, 4)
			c.values = binary.LittleEndian.AppendUint32(c.values, c.dict.number(b))
			c.account()
			return
		}
		c.reserve(&c.values, 4+len(b))
		c.values = append(binary.LittleEndian.AppendUint32(c.values, uint32(len(b))), b...)
		return
	case record.UUID:
		c.reserve(&c.values, c.width)
		c.values = append(c.values, v.Bytes()...)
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
		if c.width > 8 {
			c.reserve(&c.values, c.width)
			c.values = appendDecimal(c.values, *v, c.width)
			return
		}
		n, _ = v.Unscaled()
	case record.Date:
		n = int64(v.Days())
	case record.Time:
		if n = int64(v.Duration()); !c.nanos {
			n /= 1000
		}
	case record.Timestamp:
		if n = v.Micros(); c.nanos {
			n = v.Nanos()
		}
	}
	// A narrower value is the first bytes of a little-endian int64.
	c.reserve(&c.values, 8)
	end := len(c.values)
	binary.LittleEndian.PutUint64(c.values[end:end+8], uint64(n))
	c.values = c.values[:end+c.width]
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
	plain, compressed, defs []byte
	indexes                 []uint32
}

var scratches = sync.Pool{New: func() any { return new(scratch) }}

// seal encodes and compresses the open page.
func (c *column) seal() {
	s := scratches.Get().(*scratch)
	defer scratches.Put(s)
	body := appendLevels(s.plain[:0], c.reps, c.maxRep)
	s.defs = padded(append(s.defs[:0], c.defs...), c.levels, c.maxDef)
	body = appendLevels(body, s.defs, c.maxDef)

	encoding, indexed := parquet.Encodings.Plain, false
	switch {
	case c.numbered:
		s.indexes, indexed = s.indexes[:0], true
		for rest := c.values; len(rest) >= 4; rest = rest[4:] {
			s.indexes = append(s.indexes, binary.LittleEndian.Uint32(rest))
		}
	case c.physical != parquet.Types.Boolean:
		s.indexes, indexed = c.dict.index(s.indexes[:0], c.values, c.width, c.full())
	}
	c.dict.closeIfFull()
	c.numbered = indexed && c.width == 0 && !c.dict.closed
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

	words := 0
	if !indexed && c.physical == parquet.Types.Int64 {
		words = len(c.values) / 8
	}
	s.plain, s.compressed = body, c.compressor.compress(s.compressed, body, words)
	data := bytes.Clone(s.compressed)
	c.pages = append(c.pages, page{data, len(body), c.levels, encoding})
	c.sealed += int64(cap(data))
	c.values, c.defs, c.reps, c.levels = c.values[:0], c.defs[:0], c.reps[:0], 0
	if cap(c.values)/4 > c.pageBytes {
		c.values = nil
	}
	c.account()
}
