package avro

import (
	"encoding/binary"
	"math"
	"math/bits"

	"github.com/weir-ingest/weir/internal/ascii"
	"github.com/weir-ingest/weir/record"
)

// usual reads fields from the given one on, for as long as they are longs, timestamps in
// microseconds, doubles, booleans and short ASCII strings, nullable or not. It returns the
// first that is left to value.
func (c *cursor) usual(fields []*node, values []record.Value, i int) int {
	const highs, longest = 0x8080808080808080, 63 // of a string whose length is one byte
	data, at, room := c.data, c.at, c.room
	for ; i < len(values) && at < len(data) && room >= longest; i++ {
		n, start := fields[i], at
		if n.wire == wireUnion {
			b := data[at]
			if n.members != nil || b&0x81 != 0 || int(b>>1) >= len(n.children) {
				break
			}
			n, start = n.children[b>>1], at+1
		}
		// The next eight bytes, or fewer and then what ends no number.
		rest, word := data[start:], uint64(highs)
		if len(rest) >= 8 {
			word = binary.LittleEndian.Uint64(rest)
		} else if len(rest) > 0 {
			word = word&^0xff | uint64(rest[0])
		}
		size := -1
		switch kind := n.typ.Kind; {
		case n.wire == wireString && kind == record.String:
			if end := 1 + int(byte(word)>>1); word&0x81 == 0 && end <= len(rest) && ascii.Is(rest[1:end]) {
				values[i], room, size = record.TextValue(rest[1:end]), room-(end-1), end
			}
		case n.wire == wireLong && ^word&highs != 0:
			length := bits.TrailingZeros64(^word&highs)/8 + 1
			if x := unpack(word << (64 - 8*length) >> (64 - 8*length)); kind == record.Int64 {
				values[i], size = record.Int64Value(x), length
			} else if kind == record.Timestamp && n.scale == 1 && !n.typ.Nanos {
				values[i], size = record.MicrosValue(x, n.typ.Zoned), length
			}
		case n.wire == wireDouble && len(rest) >= 8:
			values[i], room, size = record.Float64Value(math.Float64frombits(word)), room-8, 8
		case n.wire == wireBool && byte(word) <= 1:
			values[i], room, size = record.BoolValue(byte(word) == 1), room-1, 1
		case n.wire == wireNull:
			size = 0
		}
		if size < 0 {
			break
		}
		at = start + size
	}
	c.at, c.room = at, room
	return i
}

// unpack joins the seven low bits of each byte, and undoes the zigzag.
func unpack(w uint64) int64 {
	w = w&0x007f007f007f007f | w&0x7f007f007f007f00>>1
	w = w&0x00003fff00003fff | w&0x3fff00003fff0000>>2
	w = w&0x000000000fffffff | w&0x0fffffff00000000>>4
	return int64(w>>1) ^ -int64(w&1)
}
