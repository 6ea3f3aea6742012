package avro

import (
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"math/big"
	"time"
	"unicode/utf8"
	"unsafe"

	"github.com/weir-ingest/weir/format"
	"github.com/weir-ingest/weir/internal/ascii"
	"github.com/weir-ingest/weir/record"
)

var errShort = errors.New("the Avro data is cut short")

// RowDecoder reads single rows in Avro's binary encoding, such as messages. It is
// safe for concurrent use.
type RowDecoder struct {
	root   *node
	schema *record.Schema
	limit  int
}

// NewRowDecoder returns a decoder of rows that were written with the schema.
func NewRowDecoder(schema string, limits format.Limits) (*RowDecoder, error) {
	limits = limits.OrDefault()
	root, err := compile(schema, limits)
	if err != nil {
		return nil, fmt.Errorf("avro schema: %w", err)
	}
	columns, err := record.NewSchema(root.typ.Fields...)
	if err != nil {
		return nil, fmt.Errorf("avro schema: %w", err)
	}
	return &RowDecoder{root, columns, limits.RecordBytes}, nil
}

// Schema returns the schema of the decoded records.
func (d *RowDecoder) Schema() *record.Schema { return d.schema }

// Decode reads data, which must be exactly one row. The record points into data
// and the arena. Nothing else is allocated, except for decimals beyond 18 digits.
func (d *RowDecoder) Decode(data []byte, arena *record.Arena) (record.Record, error) {
	c := d.cursor(data, arena)
	values := c.fields(d.root)
	switch {
	case c.broken != nil:
		return record.Record{}, c.broken
	case c.at < len(data):
		return record.Record{}, fmt.Errorf("%d bytes follow the Avro row; was it written with another schema?", len(data)-c.at)
	case c.bad != nil:
		return record.Record{}, c.bad
	}
	return record.Record{Schema: d.schema, Values: values}, nil
}

func (d *RowDecoder) cursor(data []byte, arena *record.Arena) cursor {
	return cursor{data: data, arena: arena, limit: d.limit, room: d.limit}
}

// cursor reads one row. Once it is broken, it yields zeros.
type cursor struct {
	data        []byte
	at          int
	arena       *record.Arena
	limit, room int   // bytes for the row, and what is left of them
	broken      error // the row's end is unknown
	bad         error // the first value that its type cannot hold; the row's end is known
}

func (c *cursor) fail(err error) {
	if c.broken == nil {
		c.broken = err
	}
	c.at = len(c.data)
}

func (c *cursor) refuse(format string, args ...any) {
	if c.bad == nil {
		c.bad = fmt.Errorf(format, args...)
	}
}

// spend takes n items of a size from the row's room.
func (c *cursor) spend(n int64, size int) bool {
	switch {
	case n < 0:
		c.fail(fmt.Errorf("the length %d is negative", n))
	case n > int64(c.room) || int(n)*size > c.room:
		c.fail(fmt.Errorf("the row is larger than the limit of %d bytes; raise source.limits.record.bytes", c.limit))
	default:
		c.room -= int(n) * size
	}
	return c.broken == nil
}

func (c *cursor) long() int64 {
	var zigzag uint64
	for i, b := range c.data[c.at:] {
		if i == binary.MaxVarintLen64-1 && b > 1 {
			c.fail(errors.New("an integer has more than 64 bits"))
			return 0
		}
		zigzag |= uint64(b&0x7f) << (7 * uint(i) & 63)
		if b < 0x80 {
			c.at += i + 1
			return int64(zigzag>>1) ^ -int64(zigzag&1)
		}
	}
	c.fail(errShort)
	return 0
}

// small reads an index or a length below the bound, if it is one byte. Most are, and
// unlike long it is inlined.
func (c *cursor) small(bound int) (int, bool) {
	if c.at < len(c.data) {
		if b := c.data[c.at]; b&0x81 == 0 && int(b>>1) < bound {
			c.at++
			return int(b >> 1), true
		}
	}
	return 0, false
}

func (c *cursor) take(n int64) []byte {
	if uint64(n) > uint64(min(c.room, len(c.data)-c.at)) {
		if c.spend(n, 1) {
			c.fail(errShort)
		}
		return nil
	}
	c.at, c.room = c.at+int(n), c.room-int(n)
	return c.data[c.at-int(n) : c.at]
}

func (c *cursor) index(what string, count int) (int, bool) {
	i := c.long()
	if i < 0 || i >= int64(count) {
		c.fail(fmt.Errorf("the index %d is outside %s of %d", i, what, count))
	}
	return int(i), c.broken == nil
}

const valueSize = int(unsafe.Sizeof(record.Value{}))

func (c *cursor) values(n int) []record.Value {
	if !c.spend(int64(n), valueSize) {
		return nil
	}
	return c.arena.Values(n)
}

func (c *cursor) fields(n *node) []record.Value {
	values, clean := c.values(len(n.children)), c.bad == nil
	for i := c.usual(n.children, values, 0); i < len(values); i = c.usual(n.children, values, i+1) {
		c.value(&values[i], n.children[i])
		if c.broken != nil {
			c.broken = record.InField(n.typ.Fields[i].Name, c.broken)
			break
		}
		if clean && c.bad != nil {
			c.bad, clean = record.InField(n.typ.Fields[i].Name, c.bad), false
		}
	}
	return values
}

// value reads into dst, which is NULL. A Value is too wide to be returned in
// registers, and copying it from call to call would double the cost of a row.
func (c *cursor) value(dst *record.Value, n *node) {
	if n.wire == wireUnion {
		i, ok := c.small(len(n.children))
		if !ok {
			i, ok = c.index("a union", len(n.children))
		}
		if !ok || n.children[i].wire == wireNull {
			return
		}
		if n.members != nil {
			members := c.values(len(n.typ.Fields))
			if members == nil {
				return
			}
			*dst = record.StructValue(members...)
			dst = &members[n.members[i]]
		}
		n = n.children[i]
	}
	switch n.wire {
	case wireBool:
		if b := c.take(1); b != nil && b[0] > 1 {
			c.refuse("the byte %d is not a boolean", b[0])
		} else if b != nil {
			*dst = record.BoolValue(b[0] == 1)
		}
	case wireInt, wireLong:
		c.number(dst, n, c.long())
	case wireFloat:
		if b := c.take(4); b != nil {
			*dst = record.Float32Value(math.Float32frombits(binary.LittleEndian.Uint32(b)))
		}
	case wireDouble:
		if b := c.take(8); b != nil {
			*dst = record.Float64Value(math.Float64frombits(binary.LittleEndian.Uint64(b)))
		}
	case wireBytes, wireString:
		var b []byte
		if size, ok := c.small(min(c.room, len(c.data)-c.at)); ok {
			b, c.at, c.room = c.data[c.at:c.at+size], c.at+size, c.room-size
		} else {
			b = c.take(c.long())
		}
		if n.typ.Kind == record.String && (ascii.Is(b) || utf8.Valid(b)) {
			*dst = record.TextValue(b)
		} else {
			c.bytes(dst, n, b)
		}
	case wireFixed:
		c.bytes(dst, n, c.take(int64(n.size)))
	case wireEnum:
		if i, ok := c.index("an enum", len(n.symbols)); ok {
			*dst = record.StringValue(n.symbols[i])
		}
	case wireArray, wireMap:
		if n.typ.Kind == record.Map {
			*dst = record.MapValue(c.items(n)...)
		} else {
			*dst = record.ListValue(c.items(n)...)
		}
	case wireRecord:
		*dst = record.StructValue(c.fields(n)...)
	}
}

// items reads the blocks of an array or a map.
func (c *cursor) items(n *node) []record.Value {
	var items []record.Value
	width := len(n.children)
	for {
		count := c.long()
		if count < 0 {
			count = -count
			c.long() // the block's size, for readers that skip it
		}
		if count == 0 || !c.spend(count, width*valueSize) {
			return items
		}
		if n.children[0].sized && int(count) > len(c.data)-c.at {
			c.fail(errShort)
			return nil
		}
		if need := len(items) + int(count)*width; need > cap(items) {
			items = append(c.arena.Values(max(need, 2*cap(items)))[:0], items...)
		}
		for range count {
			for _, child := range n.children {
				items = items[:len(items)+1]
				c.value(&items[len(items)-1], child)
			}
			if c.broken != nil {
				return nil
			}
		}
	}
}

func (c *cursor) number(dst *record.Value, n *node, x int64) {
	switch kind := n.typ.Kind; {
	case kind == record.Int64:
		*dst = record.Int64Value(x)
	case n.wire == wireInt && x != int64(int32(x)):
		c.refuse("%d is not a 32-bit integer", x)
	case kind == record.Int32:
		*dst = record.Int32Value(int32(x))
	case kind == record.Date:
		*dst = record.DateValue(int32(x))
	case kind == record.Time && (x < 0 || x >= int64(24*time.Hour)/n.scale):
		c.refuse("%d is not a time of day", x)
	case kind == record.Time:
		*dst = record.TimeValue(time.Duration(x * n.scale))
	case n.typ.Nanos:
		*dst = record.NanosValue(x, n.typ.Zoned)
	case n.scale > 1 && (x > math.MaxInt64/1000 || x < math.MinInt64/1000):
		c.refuse("%d milliseconds are beyond the range of a timestamp", x)
	default:
		*dst = record.MicrosValue(x*n.scale, n.typ.Zoned)
	}
}

func (c *cursor) bytes(dst *record.Value, n *node, b []byte) {
	switch kind := n.typ.Kind; {
	case c.broken != nil:
	case kind == record.Bytes:
		*dst = record.BytesValue(b)
	case kind == record.Decimal:
		c.decimal(dst, &n.typ, b)
	case kind == record.UUID && n.wire == wireFixed:
		*dst = record.UUIDValue((*[16]byte)(b))
	case kind == record.UUID:
		if id, ok := parseUUID(b); ok {
			*dst = record.UUIDValue((*[16]byte)(c.arena.Bytes(id[:])))
			return
		}
		fallthrough
	default:
		var err error
		if *dst, err = record.Parse(&n.typ, b); err != nil {
			c.refuse("%w", err)
		}
	}
}

// uuidGroups are the bounds of the bytes between a UUID's dashes.
var uuidGroups = [...][2]int{{0, 4}, {4, 6}, {6, 8}, {8, 10}, {10, 16}}

// parseUUID is record.Parse without its allocation.
func parseUUID(text []byte) (id [16]byte, ok bool) {
	if len(text) != 36 {
		return id, false
	}
	for dashes, g := range uuidGroups {
		start, end := 2*g[0]+dashes, 2*g[1]+dashes
		if _, err := hex.Decode(id[g[0]:g[1]], text[start:end]); err != nil || dashes > 0 && text[start-1] != '-' {
			return id, false
		}
	}
	return id, true
}

// decimal reads a big-endian two's complement integer.
func (c *cursor) decimal(dst *record.Value, t *record.Type, b []byte) {
	for len(b) > 1 && b[0] == byte(int8(b[1])>>7) { // padding repeats the sign
		b = b[1:]
	}
	const longest = 32 // bytes of record.MaxPrecision digits
	switch {
	case len(b) == 0 || len(b) > longest:
		c.refuse("%d bytes are not a %v", len(b), *t)
	case len(b) <= 8:
		x := int64(int8(b[0]))
		for _, digit := range b[1:] {
			x = x<<8 | int64(digit)
		}
		*dst = record.DecimalValue(x, t.Scale)
	default:
		x := new(big.Int).SetBytes(b)
		if b[0] >= 0x80 {
			x.Sub(x, new(big.Int).Lsh(big.NewInt(1), uint(8*len(b))))
		}
		*dst = record.BigDecimalValue(x, t.Scale)
	}
	if !t.Holds(*dst) {
		c.refuse("%v has more than %d digits", *dst, t.Precision)
	}
}
