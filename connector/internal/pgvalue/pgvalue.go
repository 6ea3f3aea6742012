// Package pgvalue maps PostgreSQL's types to Weir's, and decodes values from both
// of its wire formats: binary for queries, and text for logical replication.
package pgvalue

import (
	"fmt"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/weir-ingest/weir/record"
)

var kinds = map[uint32]record.Kind{
	pgtype.BoolOID:        record.Bool,
	pgtype.Int2OID:        record.Int32,
	pgtype.Int4OID:        record.Int32,
	pgtype.Int8OID:        record.Int64,
	pgtype.Float4OID:      record.Float32,
	pgtype.Float8OID:      record.Float64,
	pgtype.NumericOID:     record.Decimal,
	pgtype.TextOID:        record.String,
	pgtype.VarcharOID:     record.String,
	pgtype.BPCharOID:      record.String,
	pgtype.ByteaOID:       record.Bytes,
	pgtype.DateOID:        record.Date,
	pgtype.TimeOID:        record.Time,
	pgtype.TimestampOID:   record.Timestamp,
	pgtype.TimestamptzOID: record.Timestamp,
	pgtype.UUIDOID:        record.UUID,
	pgtype.JSONOID:        record.JSON,
	pgtype.JSONBOID:       record.JSON,
}

var elements = map[uint32]uint32{
	pgtype.BoolArrayOID:        pgtype.BoolOID,
	pgtype.Int2ArrayOID:        pgtype.Int2OID,
	pgtype.Int4ArrayOID:        pgtype.Int4OID,
	pgtype.Int8ArrayOID:        pgtype.Int8OID,
	pgtype.Float4ArrayOID:      pgtype.Float4OID,
	pgtype.Float8ArrayOID:      pgtype.Float8OID,
	pgtype.NumericArrayOID:     pgtype.NumericOID,
	pgtype.TextArrayOID:        pgtype.TextOID,
	pgtype.VarcharArrayOID:     pgtype.VarcharOID,
	pgtype.BPCharArrayOID:      pgtype.BPCharOID,
	pgtype.ByteaArrayOID:       pgtype.ByteaOID,
	pgtype.DateArrayOID:        pgtype.DateOID,
	pgtype.TimeArrayOID:        pgtype.TimeOID,
	pgtype.TimestampArrayOID:   pgtype.TimestampOID,
	pgtype.TimestamptzArrayOID: pgtype.TimestamptzOID,
	pgtype.UUIDArrayOID:        pgtype.UUIDOID,
	pgtype.JSONArrayOID:        pgtype.JSONOID,
	pgtype.JSONBArrayOID:       pgtype.JSONBOID,
}

// Column decodes the values of one column. It is safe for concurrent use. Values
// point into the bytes and the arena that they were decoded with. An error means
// that Type cannot hold the value, as with infinity.
type Column struct {
	// Type is nullable. It is String for every type that Weir has no equal of, a
	// numeric without a precision among them.
	Type record.Type
	// Binary reports whether DecodeBinary may be used. DecodeText always may.
	Binary bool

	oid  uint32
	elem *Column
}

// Of returns the Column for a type and its modifier, as a row description or a
// relation message gives them.
func Of(oid uint32, modifier int32) *Column {
	if elemOID, ok := elements[oid]; ok {
		if elem := Of(elemOID, modifier); elem.Binary {
			return &Column{Type: record.Type{Kind: record.List, Nullable: true, Elem: &elem.Type}, Binary: true, elem: elem}
		}
	}
	kind, known := kinds[oid]
	t := record.Type{Kind: kind, Nullable: true, Zoned: oid == pgtype.TimestamptzOID}
	if kind == record.Decimal {
		// After a header of 4, the modifier has the precision in its upper half, and
		// in its lowest 11 bits a scale that may be negative or exceed the precision.
		precision, scale := int((modifier-4)>>16), int((modifier-4)<<21>>21)
		t.Scale = max(scale, 0)
		t.Precision = max(precision-scale, 0) + t.Scale
		known = modifier >= 4 && t.Precision <= record.MaxPrecision
	}
	if !known {
		return &Column{Type: record.Type{Kind: record.String, Nullable: true}}
	}
	return &Column{Type: t, Binary: true, oid: oid}
}

// Unfit is the error for a value that its column's Type cannot hold.
type Unfit struct {
	// Text is the value as PostgreSQL spells it.
	Text string
	Type *record.Type
}

func (e *Unfit) Error() string { return fmt.Sprintf("%.80q is not a %v", e.Text, e.Type) }
