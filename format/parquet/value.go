package parquet

import (
	"encoding/binary"
	"math/big"
	"time"

	"github.com/weir-ingest/weir/record"
)

// integerValue returns what n stands for in a column of the type, where times are
// in microseconds or nanoseconds.
func integerValue(t *record.Type, n int64) record.Value {
	switch t.Kind {
	case record.Int32:
		return record.Int32Value(int32(n))
	case record.Decimal:
		return record.DecimalValue(n, t.Scale)
	case record.Date:
		return record.DateValue(int32(n))
	case record.Time:
		if t.Nanos {
			return record.TimeValue(time.Duration(n))
		}
		return record.TimeValue(time.Duration(n) * time.Microsecond)
	case record.Timestamp:
		if t.Nanos {
			return record.NanosValue(n, t.Zoned)
		}
		return record.MicrosValue(n, t.Zoned)
	}
	return record.Int64Value(n)
}

// bytesValue returns what b stands for in a column of the type, as a view of b.
func bytesValue(t *record.Type, b []byte) record.Value {
	switch t.Kind {
	case record.String:
		return record.TextValue(b)
	case record.JSON:
		return record.JSONValue(b)
	case record.UUID:
		return record.UUIDValue((*[16]byte)(b))
	case record.Decimal:
		return decimalOf(b, t.Scale)
	}
	return record.BytesValue(b)
}

// appendDecimal appends a decimal's digits as a big-endian two's complement number
// of 9 to 32 bytes.
func appendDecimal(dst []byte, v record.Value, width int) []byte {
	if n, ok := v.Unscaled(); ok {
		for range width - 8 {
			dst = append(dst, byte(n>>63))
		}
		return binary.BigEndian.AppendUint64(dst, uint64(n))
	}
	n, flip := v.BigUnscaled(), byte(0)
	if n.Sign() < 0 {
		n, flip = n.Not(n), 0xff
	}
	var buf [32]byte
	for _, b := range n.FillBytes(buf[:width]) {
		dst = append(dst, b^flip)
	}
	return dst
}

// decimalOf reads a big-endian two's complement number of any length.
func decimalOf(b []byte, scale int) record.Value {
	if len(b) == 0 {
		return record.DecimalValue(0, scale)
	}
	n := int64(int8(b[0]))
	for _, next := range b[1:] {
		if n<<8>>8 != n {
			wide := new(big.Int).SetBytes(b)
			if n < 0 {
				wide.Sub(wide, new(big.Int).Lsh(big.NewInt(1), uint(8*len(b))))
			}
			return record.BigDecimalValue(wide, scale)
		}
		n = n<<8 | int64(next)
	}
	return record.DecimalValue(n, scale)
}
