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

func (c *cursor) refuse(format string, args ...any) record.Value {
	if c.bad == nil {
		c.bad = fmt.Errorf(format, args...)
	}
	return record.Value{}
}

// spend takes n items of a size from the row's room.
func (c *cursor) spend(n int64, size int) bool {
	switch {
	case n < 0:
		c.fail(fmt.Errorf("the length %d is negative", n))
	case n > int64(c.room) || int(n)*size > c.room:
		c.fail(fmt.Errorf("the row is larger than the limit of %d bytes for a record", c.limit))
	default:
		c.room -= int(n) * size
	}
	return c.broken == nil
}

func (c *cursor) long() int64 {
	if c.at < len(c.data) && c.data[c.at] < 0x80 {
		b := int64(c.data[c.at])
		c.at++
		return b>>1 ^ -(b & 1)
	}
	n, size := binary.Varint(c.data[c.at:])
	if size == 0 {
		c.fail(errShort)
	} else if size < 0 {
		c.fail(errors.New("an integer has more than 64 bits"))
	} else {
		c.at += size
	}
	return n
}

func (c *cursor) take(n int64) []byte {
	if !c.spend(n, 1) {
		return nil
	}
	if int(n) > len(c.data)-c.at {
		c.fail(errShort)
		return nil
	}
	c.at += int(n)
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
	for i := range values {
		values[i] = c.value(n.children[i])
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

func (c *cursor) value(n *node) record.Value {
	switch n.wire {
	case wireBool:
		b := c.take(1)
		if b != nil && b[0] > 1 {
			return c.refuse("the byte %d is not a boolean", b[0])
		}
		return record.BoolValue(b != nil && b[0] == 1)
	case wireInt, wireLong:
		return c.number(n, c.long())
	case wireFloat:
		if b := c.take(4); b != nil {
			return record.Float32Value(math.Float32frombits(binary.LittleEndian.Uint32(b)))
		}
	case wireDouble:
		if b := c.take(8); b != nil {
			return record.Float64Value(math.Float64frombits(binary.LittleEndian.Uint64(b)))
		}
	case wireBytes, wireString:
		return c.bytes(n, c.take(c.long()))
	case wireFixed:
		return c.bytes(n, c.take(int64(n.size)))
	case wireEnum:
		if i, ok := c.index("an enum", len(n.symbols)); ok {
			return record.StringValue(n.symbols[i])
		}
	case wireArray, wireMap:
		if n.typ.Kind == record.Map {
			return record.MapValue(c.items(n)...)
		}
		return record.ListValue(c.items(n)...)
	case wireRecord:
		return record.StructValue(c.fields(n)...)
	case wireUnion:
		if i, ok := c.index("a union", len(n.children)); ok {
			return c.branch(n, i)
		}
	}
	return record.Value{}
}

func (c *cursor) branch(union *node, i int) record.Value {
	v := c.value(union.children[i])
	if union.members == nil || v.IsNull() {
		return v
	}
	members := c.values(len(union.typ.Fields))
	if members != nil {
		members[union.members[i]] = v
	}
	return record.StructValue(members...)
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
				items = append(items, c.value(child))
			}
			if c.broken != nil {
				return nil
			}
		}
	}
}

func (c *cursor) number(n *node, x int64) record.Value {
	if n.wire == wireInt && x != int64(int32(x)) {
		return c.refuse("%d is not a 32-bit integer", x)
	}
	switch n.typ.Kind {
	case record.Int32:
		return record.Int32Value(int32(x))
	case record.Int64:
		return record.Int64Value(x)
	case record.Date:
		return record.DateValue(int32(x))
	case record.Time:
		if x < 0 || x >= int64(24*time.Hour)/n.scale {
			return c.refuse("%d is not a time of day", x)
		}
		return record.TimeValue(time.Duration(x * n.scale))
	}
	if n.typ.Nanos {
		return record.NanosValue(x, n.typ.Zoned)
	}
	if n.scale > 1 && (x > math.MaxInt64/1000 || x < math.MinInt64/1000) {
		return c.refuse("%d milliseconds are beyond the range of a timestamp", x)
	}
	return record.MicrosValue(x*n.scale, n.typ.Zoned)
}

func (c *cursor) bytes(n *node, b []byte) record.Value {
	switch {
	case c.broken != nil:
		return record.Value{}
	case n.typ.Kind == record.String && utf8.Valid(b):
		return record.TextValue(b)
	case n.typ.Kind == record.Bytes:
		return record.BytesValue(b)
	case n.typ.Kind == record.Decimal:
		return c.decimal(&n.typ, b)
	case n.typ.Kind == record.UUID && n.wire == wireFixed:
		return record.UUIDValue((*[16]byte)(b))
	case n.typ.Kind == record.UUID:
		if id, ok := parseUUID(b); ok {
			return record.UUIDValue((*[16]byte)(c.arena.Bytes(id[:])))
		}
	}
	v, err := record.Parse(&n.typ, b)
	if err != nil {
		return c.refuse("%w", err)
	}
	return v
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
func (c *cursor) decimal(t *record.Type, b []byte) record.Value {
	for len(b) > 1 && b[0] == byte(int8(b[1])>>7) { // padding repeats the sign
		b = b[1:]
	}
	const longest = 32 // bytes of record.MaxPrecision digits
	var v record.Value
	switch {
	case len(b) == 0 || len(b) > longest:
		return c.refuse("%d bytes are not a %v", len(b), *t)
	case len(b) <= 8:
		x := int64(int8(b[0]))
		for _, digit := range b[1:] {
			x = x<<8 | int64(digit)
		}
		v = record.DecimalValue(x, t.Scale)
	default:
		x := new(big.Int).SetBytes(b)
		if b[0] >= 0x80 {
			x.Sub(x, new(big.Int).Lsh(big.NewInt(1), uint(8*len(b))))
		}
		v = record.BigDecimalValue(x, t.Scale)
	}
	if !t.Holds(v) {
		return c.refuse("%v has more than %d digits", v, t.Precision)
	}
	return v
}
