package parquet

import (
	"encoding/binary"
	"encoding/json"
	"math"
	"math/big"
	"time"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/weir-ingest/weir/record"
)

// bind gives the cursor its type and its way to read. A stored value that the type
// cannot hold stays the number or the bytes that it is, so that its row is rejected.
func (c *cursor) bind(s *schema.PrimitiveNode) {
	t := &c.typ
	*t = logicalType(s)
	switch s.PhysicalType() {
	case parquet.Types.Boolean:
		readAs(c, record.BoolValue)
	case parquet.Types.Float:
		readAs(c, record.Float32Value)
	case parquet.Types.Double:
		readAs(c, record.Float64Value)
	case parquet.Types.Int32:
		convert := fromInteger(t, s.LogicalType())
		readAs(c, func(n int32) record.Value { return convert(int64(n)) })
	case parquet.Types.Int64:
		readAs(c, fromInteger(t, s.LogicalType()))
	case parquet.Types.Int96:
		readAs(c, fromInt96)
	case parquet.Types.ByteArray:
		readAs(c, func(b parquet.ByteArray) record.Value { return fromBytes(t, b) })
	default:
		readAs(c, func(b parquet.FixedLenByteArray) record.Value { return fromBytes(t, b) })
	}
}

// logicalType returns the type that holds every value of a column.
func logicalType(s *schema.PrimitiveNode) record.Type {
	switch l := s.LogicalType().(type) {
	case schema.NullLogicalType:
		return record.Type{Kind: record.Null}
	case schema.StringLogicalType, schema.EnumLogicalType:
		return record.Type{Kind: record.String}
	case schema.JSONLogicalType:
		return record.Type{Kind: record.JSON}
	case schema.UUIDLogicalType:
		return record.Type{Kind: record.UUID}
	case schema.Float16LogicalType:
		return record.Type{Kind: record.Float32}
	case schema.DecimalLogicalType:
		return record.Type{Kind: record.Decimal, Precision: int(l.Precision()), Scale: int(l.Scale())}
	case schema.DateLogicalType:
		return record.Type{Kind: record.Date}
	case schema.TimeLogicalType:
		return record.Type{Kind: record.Time, Nanos: l.TimeUnit() == schema.TimeUnitNanos}
	case schema.TimestampLogicalType:
		return record.Type{Kind: record.Timestamp, Zoned: l.IsAdjustedToUTC(), Nanos: l.TimeUnit() == schema.TimeUnitNanos}
	case schema.IntLogicalType:
		if !l.IsSigned() && l.BitWidth() == 64 {
			return record.Type{Kind: record.Decimal, Precision: 20}
		} else if !l.IsSigned() && l.BitWidth() == 32 {
			return record.Type{Kind: record.Int64}
		}
	}
	switch s.PhysicalType() {
	case parquet.Types.Boolean:
		return record.Type{Kind: record.Bool}
	case parquet.Types.Int32:
		return record.Type{Kind: record.Int32}
	case parquet.Types.Int64:
		return record.Type{Kind: record.Int64}
	case parquet.Types.Int96:
		return record.Type{Kind: record.Timestamp}
	case parquet.Types.Float:
		return record.Type{Kind: record.Float32}
	case parquet.Types.Double:
		return record.Type{Kind: record.Float64}
	}
	return record.Type{Kind: record.Bytes}
}

func fromInteger(t *record.Type, logical schema.LogicalType) func(int64) record.Value {
	if l, ok := logical.(schema.IntLogicalType); ok && !l.IsSigned() {
		switch t.Kind {
		case record.Int64:
			return func(n int64) record.Value { return record.Int64Value(int64(uint32(n))) }
		case record.Decimal:
			return func(n int64) record.Value {
				if n >= 0 {
					return record.DecimalValue(n, 0)
				}
				return record.BigDecimalValue(new(big.Int).SetUint64(uint64(n)), 0)
			}
		}
	}
	l, ok := logical.(schema.TemporalLogicalType)
	if !ok {
		return func(n int64) record.Value { return integerValue(t, n) }
	}
	factor, least, most := int64(1), int64(math.MinInt64), int64(math.MaxInt64)
	if l.TimeUnit() == schema.TimeUnitMillis {
		factor = 1000
	}
	if t.Kind == record.Time && !t.Nanos {
		least, most = 0, (24 * time.Hour).Microseconds()
	}
	least, most = least/factor, most/factor
	return func(n int64) record.Value {
		if n < least || n > most {
			return record.Int64Value(n)
		}
		return integerValue(t, n*factor)
	}
}

// fromInt96 reads nanoseconds of a day, and that day's Julian number.
func fromInt96(b parquet.Int96) record.Value {
	const julian1970, maxDays = 2_440_588, 100_000_000
	days := int64(int32Of(b[8:])) - julian1970
	if days < -maxDays || days > maxDays {
		return record.BytesValue(append([]byte(nil), b[:]...))
	}
	return record.WallClockValue(time.Unix(days*24*60*60, int64Of(b[:])).UTC())
}

func fromBytes(t *record.Type, b []byte) record.Value {
	switch {
	case t.Kind == record.Float32:
		return record.Float32Value(fromFloat16(binary.LittleEndian.Uint16(b)))
	case t.Kind == record.String && !utf8.Valid(b), t.Kind == record.JSON && (!utf8.Valid(b) || !json.Valid(b)):
		return record.BytesValue(b)
	}
	return bytesValue(t, b)
}

// fromFloat16 stands in for the library's conversion, which misreads subnormal numbers.
func fromFloat16(bits uint16) float32 {
	sign, exponent, fraction := uint32(bits>>15)<<31, uint32(bits>>10&0x1f), uint32(bits&0x3ff)
	switch exponent {
	case 0:
		return math.Float32frombits(sign | math.Float32bits(float32(fraction)/(1<<24)))
	case 0x1f:
		return math.Float32frombits(sign | 0xff<<23 | fraction<<13)
	}
	return math.Float32frombits(sign | (exponent+127-15)<<23 | fraction<<13)
}
