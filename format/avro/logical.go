package avro

import (
	"fmt"
	"math"

	"github.com/weir-ingest/weir/record"
)

// logicalTypes has the logical types without parameters. A type is written as the
// last entry that has it.
var logicalTypes = [...]struct {
	name  string
	wire  wire
	typ   record.Type
	scale int64
}{
	{"date", wireInt, record.Type{Kind: record.Date}, 1},
	{"time-millis", wireInt, record.Type{Kind: record.Time}, 1e6},
	{"time-micros", wireLong, record.Type{Kind: record.Time}, 1e3},
	{"timestamp-millis", wireLong, record.Type{Kind: record.Timestamp, Zoned: true}, 1e3},
	{"timestamp-micros", wireLong, record.Type{Kind: record.Timestamp, Zoned: true}, 1},
	{"timestamp-nanos", wireLong, record.Type{Kind: record.Timestamp, Zoned: true, Nanos: true}, 1},
	{"local-timestamp-millis", wireLong, record.Type{Kind: record.Timestamp}, 1e3},
	{"local-timestamp-micros", wireLong, record.Type{Kind: record.Timestamp}, 1},
	{"local-timestamp-nanos", wireLong, record.Type{Kind: record.Timestamp, Nanos: true}, 1},
	{"uuid", wireString, record.Type{Kind: record.UUID}, 1},
	// The specification lacks these two. It has other readers take them as a long and a string.
	{"time-nanos", wireLong, record.Type{Kind: record.Time, Nanos: true}, 1},
	{"json", wireString, record.Type{Kind: record.JSON}, 1},
}

// applyLogicalType gives the node the type that o's logicalType stands for. As the
// specification says, one that is unknown or on the wrong base type is ignored.
func (n *node) applyLogicalType(o object) error {
	name := attribute[string](o, "logicalType")
	switch {
	case name == "decimal" && (n.wire == wireBytes || n.wire == wireFixed):
		precision, scale := attribute[float64](o, "precision"), attribute[float64](o, "scale")
		whole := precision == math.Trunc(precision) && scale == math.Trunc(scale)
		if !whole || precision < 1 || precision > record.MaxPrecision || scale < 0 || scale > precision {
			return fmt.Errorf("decimal(%v,%v): the precision must be 1 to %d, and the scale 0 to the precision", precision, scale, record.MaxPrecision)
		}
		n.typ = record.Type{Kind: record.Decimal, Precision: int(precision), Scale: int(scale)}
	case name == "uuid" && n.wire == wireFixed && n.size == 16:
		n.typ = record.Type{Kind: record.UUID}
	case name == "map" && n.wire == wireArray && n.children[0].wire == wireRecord && len(n.children[0].children) == 2:
		// Iceberg's form for keys that are not strings: an array of pairs.
		pair := n.children[0]
		n.children = pair.children
		n.typ = record.Type{Kind: record.Map, Key: &pair.children[0].typ, Elem: &pair.children[1].typ}
	}
	for _, l := range logicalTypes {
		if l.name == name && l.wire == n.wire {
			n.typ, n.scale = l.typ, l.scale
		}
	}
	return nil
}
