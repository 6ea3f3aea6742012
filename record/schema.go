package record

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
)

// Schema is an immutable list of fields. It may also name key fields, a version
// field and a dataset. A nil *Schema has no fields.
type Schema struct {
	spec  schemaSpec
	index map[string]int
	check rowCheck
}

type schemaSpec struct {
	Fields  []Field  `json:"fields"`
	Key     []string `json:"key,omitempty"`
	Version string   `json:"version_field,omitempty"`
	Dataset string   `json:"dataset,omitempty"`
}

// NewSchema returns a schema of the fields. It refuses empty and repeated names
// and incomplete types.
func NewSchema(fields ...Field) (*Schema, error) {
	return newSchema(schemaSpec{Fields: fields})
}

// MustSchema is NewSchema for fields that are fixed in the program. It panics on an error.
func MustSchema(fields ...Field) *Schema {
	s, err := NewSchema(fields...)
	if err != nil {
		panic(err)
	}
	return s
}

func newSchema(spec schemaSpec) (*Schema, error) {
	if err := validateFields(spec.Fields); err != nil {
		return nil, err
	}
	spec.Fields = slices.Clip(slices.Clone(spec.Fields))
	s := &Schema{spec: spec, index: make(map[string]int, len(spec.Fields)), check: newRowCheck(spec.Fields)}
	for i, f := range spec.Fields {
		s.index[f.Name] = i
	}
	s.spec.Key = nil // each name is kept as its field spells it
	for _, name := range spec.Key {
		i, err := s.Find(name)
		if err != nil {
			return nil, fmt.Errorf("key: %w", err)
		}
		if slices.Contains(s.spec.Key, spec.Fields[i].Name) {
			return nil, fmt.Errorf("key: the column %q is named twice", name)
		}
		s.spec.Key = append(s.spec.Key, spec.Fields[i].Name)
	}
	if spec.Version != "" {
		i, err := s.Find(spec.Version)
		if err != nil {
			return nil, fmt.Errorf("version field: %w", err)
		}
		s.spec.Version = spec.Fields[i].Name
	}
	return s, nil
}

func validateFields(fields []Field) error {
	seen := make(map[string]bool, len(fields))
	for i, f := range fields {
		if f.Name == "" {
			return fmt.Errorf("column %d has no name", i+1)
		}
		if seen[f.Name] {
			return InField(f.Name, errors.New("the name is used twice"))
		}
		seen[f.Name] = true
		if err := validateType(&f.Type); err != nil {
			return InField(f.Name, err)
		}
	}
	return nil
}

func validateType(t *Type) error {
	switch {
	case t == nil:
		return errors.New("a list needs Elem, and a map Key and Elem")
	case t.Kind > Struct:
		return fmt.Errorf("unknown %v", t.Kind)
	case t.Kind == Decimal && (t.Precision < 1 || t.Precision > MaxPrecision || t.Scale < 0 || t.Scale > t.Precision):
		return fmt.Errorf("decimal(%d,%d): the precision must be 1 to %d, and the scale 0 to the precision", t.Precision, t.Scale, MaxPrecision)
	case t.Kind == Map:
		if err := validateType(t.Key); err != nil {
			return err
		}
		return validateType(t.Elem)
	case t.Kind == List:
		return validateType(t.Elem)
	}
	return validateFields(t.Fields)
}

var noSpec schemaSpec

func (s *Schema) orEmpty() *schemaSpec {
	if s == nil {
		return &noSpec
	}
	return &s.spec
}

// Fields returns the fields in order. Do not change them.
func (s *Schema) Fields() []Field { return s.orEmpty().Fields }

// Len returns the number of fields.
func (s *Schema) Len() int { return len(s.Fields()) }

// Type returns the fields as a struct type.
func (s *Schema) Type() Type { return Type{Kind: Struct, Fields: s.Fields()} }

// Index returns the position of the field with exactly this name, or -1.
func (s *Schema) Index(name string) int {
	if s != nil {
		if i, ok := s.index[name]; ok {
			return i
		}
	}
	return -1
}

// Find returns the position of a field that a person named: the field with this
// name, else the only one that differs from it in letter case alone. The error
// lists the fields that there are.
func (s *Schema) Find(name string) (int, error) { return findOrExplain(s.Fields(), name) }

func findOrExplain(fields []Field, name string) (int, error) {
	if i := findField(fields, name); i >= 0 {
		return i, nil
	}
	names := make([]string, len(fields))
	for i, f := range fields {
		names[i] = f.Name
	}
	return -1, fmt.Errorf("there is no column %q; the columns are %q", name, names)
}

// Key returns the names of the fields that identify a row, if any.
func (s *Schema) Key() []string { return s.orEmpty().Key }

// VersionField returns the name of the field that orders changes to a key, if any.
func (s *Schema) VersionField() string { return s.orEmpty().Version }

// Dataset returns the dataset that the schema's records belong to. Empty means
// that of their work unit.
func (s *Schema) Dataset() string { return s.orEmpty().Dataset }

// WithKey returns a copy with key fields, and a version field unless that is empty.
func (s *Schema) WithKey(key []string, versionField string) (*Schema, error) {
	spec := *s.orEmpty()
	spec.Key, spec.Version = slices.Clone(key), versionField
	return newSchema(spec)
}

// WithDataset returns a copy whose records belong to the named dataset.
func (s *Schema) WithDataset(name string) *Schema {
	var c Schema
	if s != nil {
		c = *s
	}
	c.spec.Dataset = name
	return &c
}

// WithFields returns a copy with other fields. It keeps the dataset, and the key
// and version field if all their fields remain.
func (s *Schema) WithFields(fields ...Field) (*Schema, error) {
	spec := *s.orEmpty()
	spec.Fields = fields
	gone := func(name string) bool { return findField(fields, name) < 0 }
	if slices.ContainsFunc(spec.Key, gone) {
		spec.Key = nil
	}
	if spec.Version != "" && gone(spec.Version) {
		spec.Version = ""
	}
	return newSchema(spec)
}

// Equal reports whether two schemas are the same in every respect.
func (s *Schema) Equal(t *Schema) bool {
	a, b := s.orEmpty(), t.orEmpty()
	return s == t || equalFields(a.Fields, b.Fields) && slices.Equal(a.Key, b.Key) && a.Version == b.Version && a.Dataset == b.Dataset
}

func (s *Schema) String() string { return joinFields(s.Fields()) }

// MarshalJSON returns the form in which schemas are stored.
func (s *Schema) MarshalJSON() ([]byte, error) { return json.Marshal(s.spec) }

// UnmarshalJSON is the inverse of MarshalJSON. Call it on a new Schema only.
func (s *Schema) UnmarshalJSON(data []byte) error {
	var spec schemaSpec
	if err := json.Unmarshal(data, &spec); err != nil {
		return err
	}
	parsed, err := newSchema(spec)
	if err == nil {
		*s = *parsed
	}
	return err
}
