package layout

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/big"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/google/uuid"
	"github.com/twmb/murmur3"

	"github.com/weir-ingest/weir/connector/iceberg/internal/shape"
	"github.com/weir-ingest/weir/internal/names"
	"github.com/weir-ingest/weir/record"
)

const (
	microsPerHour = int64(time.Hour / time.Microsecond)
	folderRunes   = 16 // of a value, each of which may take 12 bytes
)

// Layout finds the partitions of rows. It applies the transforms itself, since
// iceberg-go's allocate for each value. It is used by one goroutine.
type Layout struct {
	fields  []field
	scratch []byte
}

type field struct {
	iceberg.PartitionField
	leaf   shape.Leaf
	source iceberg.Type
}

// New returns the layout of rows of a shape, in a table's schema and spec.
func New(spec iceberg.PartitionSpec, schema *iceberg.Schema, rows shape.Shape) (*Layout, error) {
	l, leaves := &Layout{}, rows.Leaves()
	for _, f := range spec.Fields() {
		if _, unknown := f.Transform.(iceberg.UnknownTransform); unknown {
			return nil, fmt.Errorf("the table is partitioned by the transform %v, which Weir does not know", f.Transform)
		}
		source, _ := schema.FindTypeByID(f.SourceID())
		l.fields = append(l.fields, field{f, leaves[f.SourceID()], source})
	}
	return l, nil
}

// Sources returns the columns that decide a row's partition.
func (l *Layout) Sources() (leaves []shape.Leaf) {
	for _, f := range l.fields {
		leaves = append(leaves, f.leaf)
	}
	return leaves
}

// AppendKey appends bytes that are equal for the rows of one partition.
func (l *Layout) AppendKey(dst []byte, row []record.Value) []byte {
	for i := range l.fields {
		dst = shape.AppendKey(dst, l.apply(&l.fields[i], row))
	}
	return dst
}

// Tuple is a partition's values in Iceberg's binary form, with nil for NULL.
type Tuple [][]byte

// Partition returns a row's partition, and the folders for its files, which are for
// people alone.
func (l *Layout) Partition(row []record.Value) (tuple Tuple, folders string) {
	for i := range l.fields {
		f := &l.fields[i]
		var data []byte
		text := "null"
		if v := l.apply(f, row); !v.IsNull() {
			data, text = shape.AppendBinary([]byte{}, v), v.String()
			switch f.Transform.(type) {
			case iceberg.YearTransform, iceberg.MonthTransform, iceberg.HourTransform:
				text = f.Transform.ToHumanStrType(iceberg.PrimitiveTypes.Int32, int32(v.Int()))
			}
		}
		tuple = append(tuple, data)
		folders += fmt.Sprintf("%.48s=%s/", names.Folder(f.Name), names.Escape(fmt.Sprintf("%.*s", folderRunes, text)))
	}
	return tuple, folders
}

func (l *Layout) apply(f *field, row []record.Value) record.Value {
	v := f.leaf.In(row)
	if v.IsNull() {
		return v
	}
	switch t := f.Transform.(type) {
	case iceberg.IdentityTransform:
		return v
	case iceberg.HourTransform:
		return record.Int32Value(int32(floorDiv(v.Micros(), microsPerHour)))
	case iceberg.DayTransform:
		if v.Kind() == record.Date {
			return v
		}
		return record.DateValue(int32(floorDiv(v.Micros(), 24*microsPerHour)))
	case iceberg.MonthTransform:
		year, month, _ := v.Time().Date()
		return record.Int32Value(int32((year-1970)*12 + int(month) - 1))
	case iceberg.YearTransform:
		return record.Int32Value(int32(v.Time().Year() - 1970))
	case iceberg.BucketTransform:
		if k := v.Kind(); k == record.Int32 || k == record.Date { // hashed as a long
			l.scratch = binary.LittleEndian.AppendUint64(l.scratch[:0], uint64(shape.Integer(v)))
		} else {
			l.scratch = shape.AppendBinary(l.scratch[:0], v)
		}
		return record.Int32Value(int32(int(murmur3.Sum32(l.scratch)&math.MaxInt32) % t.NumBuckets))
	case iceberg.TruncateTransform:
		return truncate(v, t.Width)
	}
	return record.Value{} // the transform void
}

func floorDiv(n, by int64) int64 {
	if n%by < 0 {
		return n/by - 1
	}
	return n / by
}

func truncate(v record.Value, width int) record.Value {
	switch data, w := v.Bytes(), int64(width); v.Kind() {
	case record.Int32:
		return record.Int32Value(int32(floorDiv(v.Int(), w) * w))
	case record.Int64:
		return record.Int64Value(floorDiv(v.Int(), w) * w)
	case record.Decimal:
		n := v.BigUnscaled()
		return record.BigDecimalValue(n.Sub(n, new(big.Int).Mod(n, big.NewInt(w))), v.Scale())
	case record.Bytes:
		return record.BytesValue(data[:min(width, len(data))])
	default:
		for i := range string(data) {
			if width--; width < 0 {
				return record.TextValue(data[:i])
			}
		}
		return v
	}
}

// Check refuses a row whose partition a manifest cannot hold: truncating a negative
// decimal can give it one digit more than its type has.
func (l *Layout) Check(row []record.Value) error {
	for i := range l.fields {
		if f := &l.fields[i]; f.leaf.Type.Kind == record.Decimal {
			if v := l.apply(f, row); v.Kind() == record.Decimal && !f.leaf.Type.Holds(v) {
				return record.InField(f.leaf.Name, fmt.Errorf("its partition, %v, has more digits than %v", v, f.source))
			}
		}
	}
	return nil
}

// Values returns a tuple as iceberg-go has partitions.
func (t Tuple) Values(spec iceberg.PartitionSpec, schema *iceberg.Schema) (map[int]any, error) {
	values := map[int]any{}
	for i, f := range spec.PartitionType(schema).FieldList {
		if values[f.ID] = nil; t[i] != nil {
			literal, err := iceberg.LiteralFromBytes(f.Type, t[i])
			if err != nil {
				return nil, err
			}
			values[f.ID] = literal.Any()
		}
	}
	return values, nil
}

// ValueOf returns one of iceberg-go's partition values, with dates and times as numbers.
func ValueOf(value any) record.Value {
	switch v := value.(type) {
	case nil:
		return record.Value{}
	case bool:
		return record.BoolValue(v)
	case int:
		return record.Int64Value(int64(v))
	case int32:
		return record.Int32Value(v)
	case int64:
		return record.Int64Value(v)
	case iceberg.Date:
		return record.Int32Value(int32(v))
	case iceberg.Time:
		return record.Int64Value(int64(v))
	case iceberg.Timestamp:
		return record.Int64Value(int64(v))
	case float32:
		return record.Float32Value(v)
	case float64:
		return record.Float64Value(v)
	case iceberg.Decimal:
		return record.BigDecimalValue(v.Val.BigInt(), v.Scale)
	case iceberg.DecimalLiteral:
		return record.BigDecimalValue(v.Val.BigInt(), v.Scale)
	case uuid.UUID:
		return record.BytesValue(v[:])
	case []byte:
		return record.BytesValue(v)
	}
	return record.StringValue(fmt.Sprint(value))
}

// KeyOf returns what AppendKey gives for the rows of a file of the spec.
func KeyOf(file iceberg.DataFile, spec iceberg.PartitionSpec) string {
	var key []byte
	values := file.Partition()
	for _, f := range spec.Fields() {
		key = shape.AppendKey(key, ValueOf(values[f.FieldID]))
	}
	return string(key)
}
