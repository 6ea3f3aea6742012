package avro

import (
	"encoding/binary"
	"encoding/hex"
	"errors"
	"math"
	"math/big"
	"math/bits"

	"github.com/weir-ingest/weir/record"
)

// AppendRow appends the record in Avro's binary encoding, for the schema that
// FormatSchema gives. The record's types must hold its values. On an error, which
// is a *record.FieldError, it returns dst as it was.
func AppendRow(dst []byte, rec record.Record) ([]byte, error) {
	out, err := appendFields(dst, rec.Schema.Fields(), rec.Values)
	if err != nil {
		return dst, err
	}
	return out, nil
}

func appendFields(dst []byte, fields []record.Field, values []record.Value) (_ []byte, err error) {
	for i := range fields {
		if dst, err = appendValue(dst, &fields[i].Type, values[i]); err != nil {
			return nil, record.InField(fields[i].Name, err)
		}
	}
	return dst, nil
}

func appendValue(dst []byte, t *record.Type, v record.Value) ([]byte, error) {
	switch {
	case t.Kind == record.Null:
		return dst, nil
	case t.Nullable && v.IsNull():
		return append(dst, 0), nil
	case t.Nullable:
		dst = append(dst, 2) // the second branch of ["null", T]
	case v.IsNull():
		return nil, errors.New("NULL is not allowed")
	}
	switch t.Kind {
	case record.Bool:
		if v.Bool() {
			return append(dst, 1), nil
		}
		return append(dst, 0), nil
	case record.Int32, record.Int64, record.Date, record.Time, record.Timestamp:
		return binary.AppendVarint(dst, integer(t, v)), nil
	case record.Float32:
		return binary.LittleEndian.AppendUint32(dst, math.Float32bits(float32(v.Float()))), nil
	case record.Float64:
		return binary.LittleEndian.AppendUint64(dst, math.Float64bits(v.Float())), nil
	case record.Decimal:
		return appendDecimal(dst, v), nil
	case record.UUID:
		dst = binary.AppendVarint(dst, 36)
		for _, g := range uuidGroups {
			dst = append(hex.AppendEncode(dst, v.Bytes()[g[0]:g[1]]), '-')
		}
		return dst[:len(dst)-1], nil
	case record.List, record.Map:
		return appendItems(dst, t, v.Values())
	case record.Struct:
		return appendFields(dst, t.Fields, v.Values())
	}
	return appendBytes(dst, v.Bytes()), nil
}

func integer(t *record.Type, v record.Value) int64 {
	switch {
	case t.Kind == record.Date:
		return int64(v.Days())
	case t.Kind == record.Time && t.Nanos:
		return v.Duration().Nanoseconds()
	case t.Kind == record.Time:
		return v.Duration().Microseconds()
	case t.Kind == record.Timestamp && t.Nanos:
		return v.Nanos()
	case t.Kind == record.Timestamp:
		return v.Micros()
	}
	return v.Int()
}

func appendBytes(dst, b []byte) []byte {
	return append(binary.AppendVarint(dst, int64(len(b))), b...)
}

func appendItems(dst []byte, t *record.Type, items []record.Value) (_ []byte, err error) {
	isMap, count := t.Kind == record.Map, len(items)
	if isMap {
		count /= 2
	}
	if count > 0 {
		dst = binary.AppendVarint(dst, int64(count))
	}
	for i, v := range items {
		switch {
		case !isMap || i%2 == 1:
			dst, err = appendValue(dst, t.Elem, v)
		case t.Key.Kind != record.String:
			dst, err = appendValue(dst, t.Key, v)
		case v.IsNull():
			err = errors.New("the key of an Avro map cannot be NULL")
		default:
			dst = appendBytes(dst, v.Bytes())
		}
		if err != nil {
			return nil, err
		}
	}
	return append(dst, 0), nil
}

// appendDecimal appends the shortest big-endian two's complement form.
func appendDecimal(dst []byte, v record.Value) []byte {
	if x, ok := v.Unscaled(); ok {
		var b [8]byte
		binary.BigEndian.PutUint64(b[:], uint64(x))
		return appendBytes(dst, b[7-bits.Len64(uint64(x^x>>63))/8:])
	}
	x := v.BigUnscaled()
	size := x.BitLen()/8 + 1
	if x.Sign() < 0 {
		size = new(big.Int).Not(x).BitLen()/8 + 1
		x.Add(x, new(big.Int).Lsh(big.NewInt(1), uint(8*size)))
	}
	return appendBytes(dst, x.FillBytes(make([]byte, size)))
}
