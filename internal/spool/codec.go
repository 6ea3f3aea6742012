// Package spool is Weir's own file of records, in which sinks that are not files
// stage, and to which partitions spill.
//
// A file is a series of frames: a length and a CRC-32, both four bytes
// little-endian, and that many bytes. The first frame is JSON with the format's
// version and the schema. The last is empty. Each of the others holds whole
// records as Append writes them.
package spool

import (
	"encoding/binary"
	"errors"
	"math"
	"math/big"
	"time"

	"github.com/weir-ingest/weir/record"
)

// Append appends a record without its schema: its change, its origin, and each
// value as its kind and its content.
func Append(dst []byte, rec record.Record) []byte {
	dst = append(dst, byte(rec.Change))
	dst = append(binary.AppendVarint(dst, int64(len(rec.Origin.Source))), rec.Origin.Source...)
	return appendValues(binary.AppendVarint(dst, rec.Origin.Position), rec.Values)
}

func appendBytes(dst, b []byte) []byte { return append(binary.AppendVarint(dst, int64(len(b))), b...) }

func appendValues(dst []byte, vs []record.Value) []byte {
	dst = binary.AppendVarint(dst, int64(len(vs)))
	for _, v := range vs {
		dst = append(dst, byte(v.Kind()))
		switch v.Kind() {
		case record.Null:
		case record.Bool:
			dst = binary.AppendVarint(dst, bit(v.Bool()))
		case record.Int32, record.Int64:
			dst = binary.AppendVarint(dst, v.Int())
		case record.Float32, record.Float64:
			dst = binary.AppendVarint(dst, int64(math.Float64bits(v.Float())))
		case record.Decimal:
			n, small := v.Unscaled()
			if dst = binary.AppendVarint(dst, int64(v.Scale())<<1|bit(small)); small {
				dst = binary.AppendVarint(dst, n)
			} else {
				dst = appendBytes(dst, v.BigUnscaled().Append(nil, 10))
			}
		case record.Date:
			dst = binary.AppendVarint(dst, int64(v.Days()))
		case record.Time:
			dst = binary.AppendVarint(dst, int64(v.Duration()))
		case record.Timestamp:
			nanos := v.Nanos() - v.Micros()*1000 // right even where both overflow
			dst = binary.AppendVarint(binary.AppendVarint(dst, v.Micros()), nanos<<1|bit(v.Zoned()))
		case record.List, record.Map, record.Struct:
			dst = appendValues(dst, v.Values())
		default:
			dst = appendBytes(dst, v.Bytes())
		}
	}
	return dst
}

func bit(b bool) int64 {
	if b {
		return 1
	}
	return 0
}

var errDamaged = errors.New("the spool is damaged")

// Decoder reads what Append wrote. The zero Decoder is ready.
type Decoder struct {
	data   []byte
	bad    bool
	room   int // for values in this record, each of which takes a byte or more
	arena  record.Arena
	source string
}

// Each calls fn with each record in data. The record is lent for the call.
func (d *Decoder) Each(data []byte, schema *record.Schema, fn func(record.Record) error) error {
	for d.data, d.bad = data, false; len(d.data) > 0; {
		d.arena.Reset()
		d.room = len(d.data)
		change := record.Change(d.byte())
		if source := d.bytes(); string(source) != d.source {
			d.source = string(source)
		}
		origin := record.Origin{Source: d.source, Position: d.int()}
		values := d.values()
		if d.bad || change > record.Delete || len(values) != schema.Len() {
			return errDamaged
		}
		if err := fn(record.Record{Schema: schema, Values: values, Origin: origin, Change: change}); err != nil {
			return err
		}
	}
	return nil
}

func (d *Decoder) fail() { d.bad, d.data = true, nil }

func (d *Decoder) byte() byte {
	if len(d.data) == 0 {
		d.fail()
		return 0
	}
	b := d.data[0]
	d.data = d.data[1:]
	return b
}

func (d *Decoder) int() int64 {
	n, size := binary.Varint(d.data)
	if size <= 0 {
		d.fail()
		return 0
	}
	d.data = d.data[size:]
	return n
}

// count reads a number of things that take a byte or more each.
func (d *Decoder) count() int {
	n := d.int()
	if n < 0 || n > int64(len(d.data)) {
		d.fail()
		return 0
	}
	return int(n)
}

func (d *Decoder) bytes() []byte {
	n := d.count()
	b := d.data[:n]
	d.data = d.data[n:]
	return b
}

func (d *Decoder) values() []record.Value {
	n := d.count()
	if d.room -= n; d.room < 0 {
		d.fail()
		return nil
	}
	vs := d.arena.Values(n)
	for i := 0; i < len(vs) && !d.bad; i++ {
		vs[i] = d.value()
	}
	return vs
}

func (d *Decoder) value() record.Value {
	switch record.Kind(d.byte()) {
	case record.Null:
		return record.Value{}
	case record.Bool:
		return record.BoolValue(d.int() != 0)
	case record.Int32:
		return record.Int32Value(int32(d.int()))
	case record.Int64:
		return record.Int64Value(d.int())
	case record.Float32:
		return record.Float32Value(float32(math.Float64frombits(uint64(d.int()))))
	case record.Float64:
		return record.Float64Value(math.Float64frombits(uint64(d.int())))
	case record.Decimal:
		tag := d.int()
		if tag&1 == 1 {
			return record.DecimalValue(d.int(), int(tag>>1))
		}
		if n, ok := new(big.Int).SetString(string(d.bytes()), 10); ok {
			return record.BigDecimalValue(n, int(tag>>1))
		}
	case record.String:
		return record.TextValue(d.bytes())
	case record.Bytes:
		return record.BytesValue(d.bytes())
	case record.JSON:
		return record.JSONValue(d.bytes())
	case record.UUID:
		if b := d.bytes(); len(b) == 16 {
			return record.UUIDValue((*[16]byte)(b))
		}
	case record.Date:
		return record.DateValue(int32(d.int()))
	case record.Time:
		return record.TimeValue(time.Duration(d.int()))
	case record.Timestamp:
		micros, tag := d.int(), d.int()
		if tag>>1 == 0 {
			return record.MicrosValue(micros, tag&1 == 1)
		}
		t := time.UnixMicro(micros).Add(time.Duration(tag >> 1)).UTC()
		if tag&1 == 1 {
			return record.TimestampValue(t)
		}
		return record.WallClockValue(t)
	case record.List:
		return record.ListValue(d.values()...)
	case record.Map:
		return record.MapValue(d.values()...)
	case record.Struct:
		return record.StructValue(d.values()...)
	}
	d.fail()
	return record.Value{}
}
