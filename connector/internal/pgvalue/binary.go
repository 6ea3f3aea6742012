package pgvalue

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/big"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/weir-ingest/weir/record"
)

// PostgreSQL counts time from 2000-01-01.
const (
	epochDays   = 10957
	dayMicros   = 24 * 60 * 60 * 1_000_000
	epochMicros = epochDays * dayMicros
)

// The signs of a numeric.
const (
	positive      = 0x0000
	negative      = 0x4000
	notANumber    = 0xC000
	plusInfinity  = 0xD000
	minusInfinity = 0xF000
)

func int16At(b []byte, i int) int { return int(int16(binary.BigEndian.Uint16(b[i:]))) }
func int32At(b []byte, i int) int { return int(int32(binary.BigEndian.Uint32(b[i:]))) }
func int64Of(b []byte) int64      { return int64(binary.BigEndian.Uint64(b)) }

// DecodeBinary decodes a value that the server sent in the binary format; nil is
// NULL. It allocates only for a decimal of more than 18 digits.
func (c *Column) DecodeBinary(src []byte, arena *record.Arena) (record.Value, error) {
	if src == nil {
		return record.Value{}, nil
	}
	switch c.Type.Kind {
	case record.Bool:
		return record.BoolValue(src[0] != 0), nil
	case record.Int32:
		if len(src) == 2 {
			return record.Int32Value(int32(int16At(src, 0))), nil
		}
		return record.Int32Value(int32(int32At(src, 0))), nil
	case record.Int64:
		return record.Int64Value(int64Of(src)), nil
	case record.Float32:
		return record.Float32Value(math.Float32frombits(binary.BigEndian.Uint32(src))), nil
	case record.Float64:
		return record.Float64Value(math.Float64frombits(binary.BigEndian.Uint64(src))), nil
	case record.Decimal:
		return c.numeric(src)
	case record.Bytes:
		return record.BytesValue(src), nil
	case record.Date:
		days := int32At(src, 0)
		if days == math.MaxInt32 || days == math.MinInt32 {
			return c.infinity(days < 0)
		}
		return record.DateValue(int32(days + epochDays)), nil
	case record.Time:
		if int64Of(src) >= dayMicros {
			return c.unfit("24:00:00")
		}
		return record.TimeValue(time.Duration(int64Of(src)) * time.Microsecond), nil
	case record.Timestamp:
		return c.timestamp(int64Of(src))
	case record.UUID:
		return record.UUIDValue((*[16]byte)(src)), nil
	case record.JSON:
		if c.oid == pgtype.JSONBOID {
			src = src[1:] // the version of the format
		}
		return record.JSONValue(src), nil
	case record.List:
		return c.array(src, arena)
	}
	return record.TextValue(src), nil
}

func (c *Column) unfit(text string) (record.Value, error) {
	return record.Value{}, &Unfit{Text: text, Type: &c.Type}
}

func (c *Column) infinity(minus bool) (record.Value, error) {
	if minus {
		return c.unfit("-infinity")
	}
	return c.unfit("infinity")
}

func (c *Column) timestamp(micros int64) (record.Value, error) {
	switch {
	case micros == math.MaxInt64 || micros == math.MinInt64:
		return c.infinity(micros < 0)
	case micros > math.MaxInt64-epochMicros:
		return c.unfit(time.UnixMicro(micros).UTC().AddDate(0, 0, epochDays).Format("2006-01-02 15:04:05.999999"))
	}
	return record.MicrosValue(micros+epochMicros, c.Type.Zoned), nil
}

var powersOfTen = [...]int64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17}

// numeric reads digits of base 10,000, the first of which counts 10,000^weight.
// The column's scale says that the decimal digits beyond it are zero.
func (c *Column) numeric(src []byte) (record.Value, error) {
	count, weight, sign, digits := int16At(src, 0), int16At(src, 2), binary.BigEndian.Uint16(src[4:]), src[8:]
	switch sign {
	case notANumber:
		return c.unfit("NaN")
	case plusInfinity, minusInfinity:
		return c.infinity(sign == minusInfinity)
	}
	scale := c.Type.Scale
	if count == 0 {
		return record.DecimalValue(0, scale), nil
	}
	if exponent := 4*weight + scale; exponent < len(powersOfTen) && (c.Type.Precision <= 18 || exponent+4 <= 18) {
		var n int64
		for i := range count {
			if digit := int64(int16At(digits, 2*i)); exponent >= 0 {
				n += digit * powersOfTen[exponent]
			} else {
				n += digit / powersOfTen[-exponent]
			}
			exponent -= 4
		}
		if sign == negative {
			n = -n
		}
		return record.DecimalValue(n, scale), nil
	}
	var n, operand big.Int
	for i := range count {
		n.Mul(&n, operand.SetInt64(10_000))
		n.Add(&n, operand.SetInt64(int64(int16At(digits, 2*i))))
	}
	exponent := 4*(weight-count+1) + scale
	if exponent < 0 {
		n.Quo(&n, operand.SetInt64(powersOfTen[-exponent]))
	}
	for ; exponent > 0; exponent -= len(powersOfTen) - 1 {
		n.Mul(&n, operand.SetInt64(powersOfTen[min(exponent, len(powersOfTen)-1)]))
	}
	if sign != positive {
		n.Neg(&n)
	}
	return record.BigDecimalValue(&n, scale), nil
}

// array reads the number of dimensions, two words that are not needed, each
// dimension's length and first index, and the elements, each after its size.
func (c *Column) array(src []byte, arena *record.Arena) (record.Value, error) {
	dimensions := int32At(src, 0)
	if dimensions == 0 {
		return record.ListValue(), nil
	}
	count := 1
	for d := range dimensions {
		count *= int32At(src, 12+8*d)
	}
	fits := dimensions == 1
	elems, rest := arena.Values(count), src[12+8*dimensions:]
	for i := range elems {
		size := int32At(rest, 0)
		if rest = rest[4:]; size < 0 {
			continue
		}
		var err error
		if elems[i], err = c.elem.DecodeBinary(rest[:size], arena); err != nil {
			elems[i], fits = record.StringValue(err.(*Unfit).Text), false //nolint:errorlint // the only error
		}
		rest = rest[size:]
	}
	if !fits {
		return c.unfit(spellArray(elems, src[12:12+8*dimensions]))
	}
	return record.ListValue(elems...), nil
}

func spellArray(elems []record.Value, dimensions []byte) string {
	if len(dimensions) == 0 {
		return string(appendElement(nil, elems[0]))
	}
	parts := make([]string, int32At(dimensions, 0))
	for i := range parts {
		parts[i] = spellArray(elems[i*len(elems)/len(parts):(i+1)*len(elems)/len(parts)], dimensions[8:])
	}
	return fmt.Sprintf("{%s}", strings.Join(parts, ","))
}
