package parquet

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/metadata"

	"github.com/weir-ingest/weir/record"
)

// boundBytes is the longest minimum or maximum that is kept.
const boundBytes = 4096

// statistics describes the values of a column, in a row group or a file.
type statistics struct {
	values, nulls, nans, bytes int64
	// The bounds are PLAIN values without a length, cut to one byte more than
	// boundBytes. They are nil until there is a value.
	min, max []byte
}

// observe takes PLAIN values into the bounds and the count of NaNs.
func (s *statistics) observe(c *column, values []byte) {
	if len(values) == 0 {
		return
	}
	var lo, hi []byte
	var nans int64
	switch c.physical {
	case parquet.Types.Int32:
		lo, hi, _ = extremes(values, int32Of)
	case parquet.Types.Int64:
		// The most common case is spelled out, since extremes makes a call for each value.
		least, most := int64Of(values), int64Of(values)
		for ; len(values) >= 8; values = values[8:] {
			least, most = min(least, int64Of(values)), max(most, int64Of(values))
		}
		lo, hi = binary.LittleEndian.AppendUint64(nil, uint64(least)), binary.LittleEndian.AppendUint64(nil, uint64(most))
	case parquet.Types.Float:
		lo, hi, nans = extremes(values, float32Of)
	case parquet.Types.Double:
		lo, hi, nans = doubleExtremes(values)
	case parquet.Types.ByteArray:
		lo, hi = textExtremes(values)
	case parquet.Types.Boolean:
		lo, hi = []byte{slices.Min(values)}, []byte{slices.Max(values)}
	default:
		lo, values = cut(values, c.width)
		for hi = lo; len(values) > 0; {
			var v []byte
			if v, values = cut(values, c.width); c.less(v, lo) {
				lo = v
			} else if c.less(hi, v) {
				hi = v
			}
		}
	}
	s.add(c, statistics{nans: nans, min: lo, max: hi})
}

func int32Of(b []byte) int32     { return int32(binary.LittleEndian.Uint32(b)) }
func int64Of(b []byte) int64     { return int64(binary.LittleEndian.Uint64(b)) }
func float32Of(b []byte) float32 { return math.Float32frombits(binary.LittleEndian.Uint32(b)) }
func float64Of(b []byte) float64 { return math.Float64frombits(binary.LittleEndian.Uint64(b)) }

func extremes[T int32 | float32](values []byte, read func([]byte) T) (lo, hi []byte, nans int64) {
	const width = 4
	var least, most T
	for ; len(values) > 0; values = values[width:] {
		n := read(values)
		if n != n { // only NaN differs from itself
			nans++
			continue
		}
		if lo == nil || n < least {
			least, lo = n, values[:width]
		}
		if hi == nil || n > most {
			most, hi = n, values[:width]
		}
	}
	return lo, hi, nans
}

func doubleExtremes(values []byte) (lo, hi []byte, nans int64) {
	least, most := math.NaN(), math.NaN()
	for ; len(values) >= 8; values = values[8:] {
		switch n := float64Of(values); {
		case n >= least && n <= most:
		case math.IsNaN(n):
			nans++
		case lo == nil:
			least, most, lo, hi = n, n, values[:8], values[:8]
		case n < least:
			least, lo = n, values[:8]
		default:
			most, hi = n, values[:8]
		}
	}
	return lo, hi, nans
}

// textExtremes settles most values by the two bytes at which the bounds so far part.
func textExtremes(values []byte) (lo, hi []byte) {
	lo, values = cut(values, 0)
	hi = lo
	for shared := len(lo); len(values) > 0; {
		var v []byte
		v, values = cut(values, 0)
		if at := shared + 2; at <= min(len(v), len(lo), len(hi)) {
			if n := binary.BigEndian.Uint16(v[shared:]); n > binary.BigEndian.Uint16(lo[shared:]) && n < binary.BigEndian.Uint16(hi[shared:]) &&
				bytes.Equal(v[:shared], lo[:shared]) {
				continue
			}
		}
		if bytes.Compare(v, lo) < 0 {
			lo = v
		} else if bytes.Compare(v, hi) > 0 {
			hi = v
		} else {
			continue
		}
		for shared = 0; shared < min(len(lo), len(hi)) && lo[shared] == hi[shared]; {
			shared++
		}
	}
	return lo, hi
}

// countNaNs counts those of the open page.
func (c *column) countNaNs() (nans int64) {
	switch c.physical {
	case parquet.Types.Float:
		_, _, nans = extremes(c.values, float32Of)
	case parquet.Types.Double:
		_, _, nans = doubleExtremes(c.values)
	}
	return nans
}

// less orders two PLAIN values as Parquet does for the column's type.
func (c *column) less(a, b []byte) bool {
	switch c.physical {
	case parquet.Types.Boolean:
		return a[0] < b[0]
	case parquet.Types.Int32:
		return int32Of(a) < int32Of(b)
	case parquet.Types.Int64:
		return int64Of(a) < int64Of(b)
	case parquet.Types.Float:
		return float32Of(a) < float32Of(b)
	case parquet.Types.Double:
		return float64Of(a) < float64Of(b)
	}
	if len(a) > 0 && len(b) > 0 && a[0] != b[0] {
		if c.typ.Kind == record.Decimal {
			return int8(a[0]) < int8(b[0])
		}
		return a[0] < b[0]
	}
	return bytes.Compare(a, b) < 0
}

func (s *statistics) add(c *column, t statistics) {
	s.values, s.nulls, s.nans, s.bytes = s.values+t.values, s.nulls+t.nulls, s.nans+t.nans, s.bytes+t.bytes
	if t.min == nil {
		return
	}
	if s.min == nil || c.less(t.min, s.min) {
		s.min = bytes.Clone(t.min[:min(len(t.min), boundBytes+1)])
	}
	if s.max == nil || c.less(s.max, t.max) {
		s.max = bytes.Clone(t.max[:min(len(t.max), boundBytes+1)])
	}
}

// bounds returns the minimum and maximum, if they are known. A floating-point zero
// is -0 as the one and +0 as the other, so that both zeros lie within.
func (s *statistics) bounds(c *column) (lo, hi []byte, ok bool) {
	if s.min == nil || len(s.min) > boundBytes || len(s.max) > boundBytes {
		return nil, nil, false
	}
	lo, hi = s.min, s.max
	if c.typ.Kind == record.Float32 || c.typ.Kind == record.Float64 {
		if c.value(lo).Float() == 0 {
			lo = append(make([]byte, c.width-1), 0x80)
		}
		if c.value(hi).Float() == 0 {
			hi = make([]byte, c.width)
		}
	}
	return lo, hi, true
}

func (s *statistics) encoded(c *column) (e metadata.EncodedStatistics) {
	e.SetNullCount(s.nulls)
	if lo, hi, ok := s.bounds(c); ok {
		e.SetMin(lo).SetMax(hi)
	}
	// Old readers know only the bounds of numbers, which have fields of their own.
	e.Signed = c.physical != parquet.Types.ByteArray && c.physical != parquet.Types.FixedLenByteArray
	return e
}

// value is the inverse of addValue.
func (c *column) value(b []byte) record.Value {
	switch c.physical {
	case parquet.Types.Boolean:
		return record.BoolValue(b[0] != 0)
	case parquet.Types.Int32:
		return integerValue(c.typ, int64(int32Of(b)))
	case parquet.Types.Int64:
		return integerValue(c.typ, int64Of(b))
	case parquet.Types.Float:
		return record.Float32Value(float32Of(b))
	case parquet.Types.Double:
		return record.Float64Value(float64Of(b))
	}
	return bytesValue(c.typ, b)
}

// Metrics describes a finished file, as the manifest of a table format does.
type Metrics struct {
	Rows      int64
	Bytes     int64
	RowGroups []int64 // the offset at which each starts
	Columns   []ColumnMetrics
}

// ColumnMetrics describes one column that is not nested, at any depth.
type ColumnMetrics struct {
	Path    []string // as Encoder.FieldID gets it
	FieldID int32    // -1 if it has none
	Bytes   int64    // in the file
	// Values includes NULLs and NaNs. Nulls includes the rows in which something
	// above the column is NULL or empty.
	Values, Nulls, NaNs int64
	// Min and Max leave out NaN. They are NULL if there is no other value, or if
	// one of the two is longer than 4096 bytes.
	Min, Max record.Value
}

// Metrics describes the file. Call it after Close.
func (w *Writer) Metrics() Metrics {
	m := Metrics{Rows: w.fileRows, Bytes: w.out.offset, RowGroups: slices.Clone(w.offsets)}
	for _, c := range w.columns {
		s := &c.file
		cm := ColumnMetrics{Path: c.path, FieldID: c.id, Bytes: s.bytes, Values: s.values, Nulls: s.nulls, NaNs: s.nans}
		if lo, hi, ok := s.bounds(c); ok {
			cm.Min, cm.Max = c.value(lo), c.value(hi)
		}
		m.Columns = append(m.Columns, cm)
	}
	return m
}
