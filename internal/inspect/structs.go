package inspect

import (
	"cmp"
	"errors"
	"reflect"

	"github.com/weir-ingest/weir/record"
)

// ErrNoFunc is for a built-in that was given nil for its function.
var ErrNoFunc = errors.New("the function is nil")

// ErrMisfit begins the reason for which a converter's input is rejected.
var ErrMisfit = errors.New("its output does not fit its schema")

// TypeName returns T's name without its package.
func TypeName[T any]() string { return cmp.Or(reflect.TypeFor[T]().Name(), "struct") }

// Reader reads the records of one schema into a T, for one goroutine.
type Reader[T any] struct {
	read   func(record.Record, *T) error
	value  T
	others []other
}

// other is a field of T that is neither in the key nor the version.
type other struct {
	column   int // or -1
	nullable bool
}

// NewReader binds T to a schema.
func NewReader[T any](s *record.Schema) (*Reader[T], error) {
	binding, err := record.Bind[T]()
	if err != nil {
		return nil, err
	}
	r := new(Reader[T])
	for _, f := range binding.Schema().Fields() {
		i, _ := s.Find(f.Name) // an absent column is NULL
		if !IsKey(s, i) && (i < 0 || i != s.Index(s.VersionField())) {
			r.others = append(r.others, other{i, f.Nullable})
		}
	}
	r.read, err = binding.Reader(s)
	return r, err
}

// Read returns the record as a T, which the next call overwrites.
func (r *Reader[T]) Read(rec record.Record) (*T, error) { return &r.value, r.read(rec, &r.value) }

// BeyondKey reports whether T has fields that a Delete need not hold.
func (r *Reader[T]) BeyondKey() bool { return len(r.others) > 0 }

// Partial reports whether rec is a Delete that does not hold its row, as far as T
// can tell: beyond the key, all of T is NULL, or a field that cannot be.
func (r *Reader[T]) Partial(rec record.Record) bool {
	if rec.Change != record.Delete {
		return false
	}
	nulls := 0
	for _, o := range r.others {
		if o.column < 0 || rec.Values[o.column].IsNull() {
			if nulls++; !o.nullable {
				return true
			}
		}
	}
	return nulls > 0 && nulls == len(r.others)
}

// Mapper is a converter that makes one record of each. The runtime then has nothing to
// hold back, copy or check.
type Mapper interface {
	BindMap(in *record.Schema) (MapFunc, error)
}

// MapFunc sets *out, which fits its schema, is of in's dataset, and lasts until the next call.
type MapFunc func(in, out *record.Record) error
