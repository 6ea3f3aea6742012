package parquet

import (
	"encoding/binary"
	"math"

	"github.com/weir-ingest/weir/record"
)

// runRows is the most rows that are taken apart together. They stay in the nearest cache.
const runRows = 64

// shredRun adds value i of each row. The commonest kinds have loops of their own, which
// leave a NULL, and a value at which the page must grow or end, to shred.
func (f *field) shredRun(rows [][]record.Value, i int) {
	for c := f.column; len(rows) > 0; rows = rows[1:] {
		if c != nil && len(rows) > 1 {
			n, some := 0, rows[:min(len(rows), max(0, pageLevels-c.levels))]
			switch {
			case c.numbered:
				n = c.addNumbered(some, i)
			case c.width == 0:
				n = c.addTexts(some, i)
			case f.kind == record.Int64, f.kind == record.Float64, f.kind == record.Timestamp && !c.nanos:
				n = c.addWords(some, i)
			case f.kind == record.Int32, f.kind == record.Date, f.kind == record.Decimal && c.width <= 8:
				n = c.addSmall(some, i)
			case f.kind == record.Bool:
				n = c.addBools(some, i)
			}
			if c.levels, rows = c.levels+n, rows[n:]; len(rows) == 0 {
				return
			}
		}
		f.shred(&rows[0][i], 0)
	}
}

// spare returns the open page's free room, up to its limit.
func (c *column) spare() []byte {
	used := len(c.values)
	return c.values[used:max(used, min(cap(c.values), c.pageBytes))]
}

func (c *column) addTexts(rows [][]record.Value, i int) (n int) {
	spare, used := c.spare(), 0
	for ; n < len(rows); n++ {
		v := &rows[n][i]
		text := v.Bytes()
		if v.IsNull() || used+4+len(text) > len(spare) {
			break
		}
		binary.LittleEndian.PutUint32(spare[used:], uint32(len(text)))
		used += 4 + copy(spare[used+4:], text)
	}
	c.values = c.values[:len(c.values)+used]
	return n
}

func (c *column) addNumbered(rows [][]record.Value, i int) (n int) {
	for spare := c.spare(); n < len(rows) && len(spare) >= 4 && !c.dict.full(); n, spare = n+1, spare[4:] {
		v := &rows[n][i]
		if v.IsNull() {
			break
		}
		binary.LittleEndian.PutUint32(spare, c.dict.number(v.Bytes()))
	}
	c.values = c.values[:len(c.values)+4*n]
	c.account()
	return n
}

func (c *column) addWords(rows [][]record.Value, i int) (n int) {
	for spare := c.spare(); n < len(rows) && len(spare) >= 8; n, spare = n+1, spare[8:] {
		v := &rows[n][i]
		if v.IsNull() {
			break
		}
		// The accessors of the two other kinds give zero.
		binary.LittleEndian.PutUint64(spare, uint64(v.Int()|v.Micros())|math.Float64bits(v.Float()))
	}
	c.values = c.values[:len(c.values)+8*n]
	return n
}

func (c *column) addSmall(rows [][]record.Value, i int) (n int) {
	for spare := c.spare(); n < len(rows) && len(spare) >= 8; n, spare = n+1, spare[c.width:] {
		v := &rows[n][i]
		if v.IsNull() {
			break
		}
		unscaled, _ := v.Unscaled()
		binary.LittleEndian.PutUint64(spare, uint64(v.Int()|int64(v.Days())|unscaled))
	}
	c.values = c.values[:len(c.values)+c.width*n]
	return n
}

func (c *column) addBools(rows [][]record.Value, i int) (n int) {
	for spare := c.spare(); n < len(rows) && n < len(spare); n++ {
		v := &rows[n][i]
		if v.IsNull() {
			break
		}
		var b byte
		if v.Bool() {
			b = 1
		}
		spare[n] = b
	}
	c.values = c.values[:len(c.values)+n]
	return n
}
