package shape

import (
	"encoding/binary"
	"math"
	"math/big"
	"slices"
	"time"

	"github.com/weir-ingest/weir/record"
)

// Integer returns the number as which Iceberg stores an integer, a date or a time.
func Integer(v record.Value) int64 {
	switch v.Kind() {
	case record.Date:
		return int64(v.Days())
	case record.Time:
		return v.Duration().Microseconds()
	case record.Timestamp:
		return v.Micros()
	}
	return v.Int()
}

// AppendBinary appends a value in Iceberg's binary form for single values.
func AppendBinary(dst []byte, v record.Value) []byte {
	switch v.Kind() {
	case record.Bool:
		if v.Bool() {
			return append(dst, 1)
		}
		return append(dst, 0)
	case record.Int32, record.Date:
		return binary.LittleEndian.AppendUint32(dst, uint32(Integer(v)))
	case record.Int64, record.Time, record.Timestamp:
		return binary.LittleEndian.AppendUint64(dst, uint64(Integer(v)))
	case record.Float32:
		return binary.LittleEndian.AppendUint32(dst, math.Float32bits(float32(v.Float())))
	case record.Float64:
		return binary.LittleEndian.AppendUint64(dst, math.Float64bits(v.Float()))
	case record.Decimal: // the shortest two's complement
		n, flip := v.BigUnscaled(), byte(0)
		if n.Sign() < 0 {
			n, flip = n.Not(n), 0xff
		}
		for _, b := range n.FillBytes(make([]byte, n.BitLen()/8+1)) {
			dst = append(dst, b^flip)
		}
		return dst
	}
	return append(dst, v.Bytes()...)
}

// ParseBinary is the inverse of AppendBinary. It also reads what was written before
// the column was promoted. The result is NULL if data is nil or not of the type.
func ParseBinary(t record.Type, data []byte) record.Value {
	var n int64
	switch {
	case data == nil:
		return record.Value{}
	case t.Kind == record.String:
		return record.TextValue(data)
	case t.Kind == record.Bytes:
		return record.BytesValue(data)
	case t.Kind == record.UUID && len(data) == 16:
		return record.UUIDValue((*[16]byte)(data))
	case t.Kind == record.Bool && len(data) == 1:
		return record.BoolValue(data[0] != 0)
	case t.Kind == record.Decimal && len(data) > 0:
		digits := new(big.Int).SetBytes(data)
		if int8(data[0]) < 0 {
			digits.Sub(digits, new(big.Int).Lsh(big.NewInt(1), uint(8*len(data))))
		}
		return record.BigDecimalValue(digits, t.Scale)
	case len(data) == 4:
		n = int64(int32(binary.LittleEndian.Uint32(data)))
	case len(data) == 8:
		n = int64(binary.LittleEndian.Uint64(data))
	default:
		return record.Value{}
	}
	switch t.Kind {
	case record.Int32:
		return record.Int32Value(int32(n))
	case record.Int64:
		return record.Int64Value(n)
	case record.Date:
		return record.DateValue(int32(n))
	case record.Time:
		return record.TimeValue(time.Duration(n) * time.Microsecond)
	case record.Timestamp:
		return record.MicrosValue(n, t.Zoned)
	case record.Float32:
		return record.Float32Value(math.Float32frombits(uint32(n)))
	case record.Float64:
		if len(data) == 4 {
			return record.Float64Value(float64(math.Float32frombits(uint32(n))))
		}
		return record.Float64Value(math.Float64frombits(uint64(n)))
	}
	return record.Value{}
}

// AppendKey appends bytes that are equal for equal values of one column, before and
// after a promotion, and that end where the value does.
func AppendKey(dst []byte, v record.Value) []byte {
	switch v.Kind() {
	case record.Null:
		return append(dst, 0)
	case record.Int32, record.Int64, record.Date, record.Time, record.Timestamp:
		return binary.AppendVarint(append(dst, 1), Integer(v))
	case record.Float32, record.Float64:
		if math.IsNaN(v.Float()) {
			return append(dst, 2)
		}
		v = record.Float64Value(v.Float())
	}
	dst = append(dst, 3, 0, 0, 0, 0)
	start := len(dst)
	dst = AppendBinary(dst, v)
	binary.LittleEndian.PutUint32(dst[start-4:], uint32(len(dst)-start))
	return dst
}

// Keep returns a value that is not nested, and shares no lent memory with v.
func Keep(v record.Value) record.Value {
	switch v.Kind() {
	case record.String:
		return record.StringValue(v.String())
	case record.Bytes, record.UUID:
		return ParseBinary(record.Type{Kind: v.Kind()}, append([]byte{}, v.Bytes()...))
	}
	return v
}

// Set is some values of one column.
type Set []record.Value

// Sort makes the set ready for Within.
func (s Set) Sort() { slices.SortFunc(s, order) }

func order(v, w record.Value) int {
	n, _ := record.Compare(v, w)
	return n
}

// Within reports whether a value may lie between two bounds, which are NULL if unknown.
func (s Set) Within(lower, upper record.Value) bool {
	i := 0
	if !lower.IsNull() {
		i, _ = slices.BinarySearchFunc(s, lower, order)
	}
	return i < len(s) && order(s[i], upper) <= 0
}
