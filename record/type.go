// Package record is Weir's data model: a row of small tagged values bound to
// an immutable schema, and the binding of such rows to Go structs.
//
// No operation in this package changes a value silently. A conversion that
// would round, truncate or overflow returns an error.
package record

import (
	"fmt"
	"slices"
	"strings"
)

// Kind is the family of a type, and the tag of a value.
type Kind uint8

// The kinds. Null is the kind of a NULL value, and the type of a column that
// has held nothing else so far.
const (
	Null Kind = iota
	Bool
	Int32
	Int64
	Float32
	Float64
	Decimal
	String
	Bytes
	Date
	Time
	Timestamp
	UUID
	JSON
	List
	Map
	Struct
)

// MaxPrecision is the largest number of digits in a decimal.
const MaxPrecision = 76

var kindNames = [...]string{
	"null", "bool", "int32", "int64", "float32", "float64", "decimal", "string", "bytes",
	"date", "time", "timestamp", "uuid", "json", "list", "map", "struct",
}

func (k Kind) String() string {
	if int(k) < len(kindNames) {
		return kindNames[k]
	}
	return fmt.Sprintf("kind(%d)", uint8(k))
}

// MarshalText returns the kind's name, which is its stored form.
func (k Kind) MarshalText() ([]byte, error) { return []byte(k.String()), nil }

// UnmarshalText is the inverse of MarshalText.
func (k *Kind) UnmarshalText(text []byte) error {
	i := slices.Index(kindNames[:], string(text))
	if i < 0 {
		return fmt.Errorf("unknown type %q; use one of %s", text, strings.Join(kindNames[:], ", "))
	}
	*k = Kind(i)
	return nil
}

// Nested reports whether values of the kind hold other values.
func (k Kind) Nested() bool { return k >= List }

// Type describes the values of a column. Treat a Type that is part of a Schema,
// and everything that it points to, as read-only.
type Type struct {
	Kind     Kind `json:"type"`
	Nullable bool `json:"nullable,omitempty"`

	// Precision and Scale are a Decimal's digits in all, and after the point.
	Precision int `json:"precision,omitempty"`
	Scale     int `json:"scale,omitempty"`
	// Zoned marks a Timestamp as an instant. Otherwise it is a wall-clock reading.
	Zoned bool `json:"zoned,omitempty"`
	// Nanos gives a Time or Timestamp nanoseconds instead of microseconds.
	// Such a Timestamp spans the years 1677 to 2262 only.
	Nanos bool `json:"nanos,omitempty"`
	// Small marks an inferred Int64 that has held nothing beyond ±2^53, and so
	// can still widen to Float64 without loss. Sinks ignore it.
	Small bool `json:"small,omitempty"`

	Key    *Type   `json:"key,omitempty"`    // of a Map
	Elem   *Type   `json:"elem,omitempty"`   // of a List, or the values of a Map
	Fields []Field `json:"fields,omitempty"` // of a Struct
}

// Field is a named column, or a member of a struct.
type Field struct {
	Name string `json:"name"`
	Type
}

// Col returns a nullable field of a kind that needs no parameters. A Timestamp is zoned.
func Col(name string, kind Kind) Field {
	return Field{Name: name, Type: Type{Kind: kind, Nullable: true, Zoned: kind == Timestamp}}
}

func (f Field) String() string { return f.Name + " " + f.Type.String() }

// Equal reports whether two types are the same in every respect.
func (t Type) Equal(u Type) bool {
	return t.Kind == u.Kind && t.Nullable == u.Nullable && t.Precision == u.Precision && t.Scale == u.Scale &&
		t.Zoned == u.Zoned && t.Nanos == u.Nanos && t.Small == u.Small &&
		equalTypes(t.Key, u.Key) && equalTypes(t.Elem, u.Elem) && equalFields(t.Fields, u.Fields)
}

func equalTypes(a, b *Type) bool { return a == b || a != nil && b != nil && a.Equal(*b) }

func equalFields(a, b []Field) bool {
	return slices.EqualFunc(a, b, func(x, y Field) bool { return x.Name == y.Name && x.Equal(y.Type) })
}

// String spells the type for people, such as "list<decimal(10,2)> not null".
func (t Type) String() string {
	s := t.Kind.String()
	switch t.Kind {
	case Decimal:
		s += fmt.Sprintf("(%d,%d)", t.Precision, t.Scale)
	case Time, Timestamp:
		if t.Zoned {
			s += "tz"
		}
		if t.Nanos {
			s += "_ns"
		}
	case List:
		s += fmt.Sprintf("<%v>", t.Elem)
	case Map:
		s += fmt.Sprintf("<%v, %v>", t.Key, t.Elem)
	case Struct:
		s += "<" + joinFields(t.Fields) + ">"
	}
	if !t.Nullable && t.Kind != Null {
		s += " not null"
	}
	return s
}

func joinFields(fields []Field) string {
	parts := make([]string, len(fields))
	for i, f := range fields {
		parts[i] = f.String()
	}
	return strings.Join(parts, ", ")
}

// FieldError says that one value is wrong, or cannot be held, and names its
// column. Where a row is at stake it means: reject this row and go on.
type FieldError struct {
	Field string // a dotted path within nested values
	Err   error
}

func (e *FieldError) Error() string { return fmt.Sprintf("column %q: %v", e.Field, e.Err) }
func (e *FieldError) Unwrap() error { return e.Err }

// InField returns err as a FieldError of the named field. If err is one already,
// the name is put before its path.
func InField(name string, err error) error {
	if inner, ok := err.(*FieldError); ok { //nolint:errorlint // only a direct child extends the path
		return &FieldError{Field: name + "." + inner.Field, Err: inner.Err}
	}
	return &FieldError{Field: name, Err: err}
}
