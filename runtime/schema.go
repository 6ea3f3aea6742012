package runtime

import (
	"errors"
	"fmt"
	"slices"

	"github.com/weir-ingest/weir/internal/infer"
	"github.com/weir-ingest/weir/record"
)

// bounds is what is known of a dataset's schema. Declared types never change,
// committed ones only widen, and the rest of Current is a guess.
type bounds struct {
	Declared  *record.Schema `json:"declared,omitempty"`
	Committed *record.Schema `json:"committed,omitempty"`
	Current   *record.Schema `json:"current,omitempty"`
}

func newBounds(declared, committed *record.Schema) bounds {
	b := bounds{Committed: committed}
	if declared != nil {
		b.Declared = declared.WithDataset("")
	}
	b.Current = b.floor()
	return b
}

// floor returns what every schema of the dataset must hold, or nil.
func (b bounds) floor() *record.Schema {
	floor, _ := b.Committed.Widen(b.Declared)
	return b.pinned(floor)
}

// pinned returns the schema with the declared types put back.
func (b bounds) pinned(s *record.Schema) *record.Schema {
	if b.Declared == nil || s == b.Declared {
		return s
	}
	fields := slices.Clone(s.Fields())
	for _, f := range b.Declared.Fields() {
		if i := s.Index(f.Name); i >= 0 {
			fields[i] = f
		}
	}
	return withFields(s, fields)
}

// withFields returns s with other types or more fields, or s itself if they are the same.
func withFields(s *record.Schema, fields []record.Field) *record.Schema {
	changed, err := s.WithFields(fields...)
	if err != nil || changed.Equal(s) {
		return s
	}
	return changed
}

// merge returns Current widened to hold s, as far as it can be. If guessed is set,
// types that have no lossless union are corrected, where that keeps the floor.
func (b bounds) merge(s *record.Schema, guessed bool) *record.Schema {
	if s.Dataset() != "" {
		s = s.WithDataset("")
	}
	merged, ok := b.Current.Widen(s)
	if !ok && guessed {
		floor, fields := b.floor(), slices.Clone(merged.Fields())
		for _, f := range s.Fields() {
			i := merged.Index(f.Name)
			union := infer.Unify(fields[i].Type, f.Type)
			if at := floor.Index(f.Name); at < 0 || union.Covers(floor.Fields()[at].Type) {
				fields[i].Type = union
			}
		}
		merged = withFields(merged, fields)
	}
	if len(s.Key()) > 0 && (!slices.Equal(s.Key(), merged.Key()) || s.VersionField() != merged.VersionField()) {
		merged, _ = merged.WithKey(s.Key(), s.VersionField()) // merged has all fields of s
	}
	return b.pinned(merged)
}

// driftError says that a row does not fit its dataset's schema.
type driftError struct{ error }

func (e *driftError) Unwrap() error { return e.error }

// refusal returns why an inferred schema cannot be the dataset's, or nil.
func (b bounds) refusal(proposed *record.Schema, policy DriftPolicy) error {
	floor := b.floor()
	for _, f := range proposed.Fields() {
		i := floor.Index(f.Name)
		if i < 0 {
			continue
		}
		have := floor.Fields()[i].Type
		if b.Declared.Index(f.Name) >= 0 && !have.Covers(f.Type) {
			return &driftError{record.InField(f.Name, fmt.Errorf("it is declared as %v, and this row needs %v", have, f.Type))}
		}
		if _, ok := record.Widen(have, f.Type); !ok {
			return &driftError{record.InField(f.Name, fmt.Errorf("it was published as %v, and this row needs %v; declare its type in source.schema to change it", have, f.Type))}
		}
	}
	return b.drift(b.merge(proposed, true), policy)
}

// drift returns why the policy does not let the dataset's schema become next, or nil.
func (b bounds) drift(next *record.Schema, policy DriftPolicy) error {
	floor := b.floor()
	if policy == DriftEvolve || floor == nil {
		return nil
	}
	for _, f := range next.Fields() {
		if i := floor.Index(f.Name); i < 0 || drifts(floor.Fields()[i].Type, f.Type) {
			return &driftError{errors.New(changeOf(floor, f) + ", and the drift policy (source.schema.drift) is " + string(policy))}
		}
	}
	return nil
}

// drifts reports whether a type has changed in more than what was unknown of it.
func drifts(from, to record.Type) bool {
	switch {
	case from.Kind == record.Null:
		return false
	case from.Kind != to.Kind || from.Nullable != to.Nullable || len(from.Fields) != len(to.Fields):
		return true
	case from.Kind == record.Struct:
		return !slices.EqualFunc(from.Fields, to.Fields, func(f, g record.Field) bool { return f.Name == g.Name && !drifts(f.Type, g.Type) })
	case from.Kind.Nested():
		return drifts(*from.Elem, *to.Elem) || from.Kind == record.Map && drifts(*from.Key, *to.Key)
	}
	return !settledType(from).Equal(settledType(to))
}

func changeOf(from *record.Schema, f record.Field) string {
	if i := from.Index(f.Name); i >= 0 {
		return fmt.Sprintf("column %q changes from %v to %v", f.Name, from.Fields()[i].Type, f.Type)
	}
	return fmt.Sprintf("column %q (%v) is new", f.Name, f.Type)
}

// changes lists the differences between two schemas that a sink would see.
func changes(from, to *record.Schema) []string {
	var list []string
	from, to = settled(from), settled(to)
	for _, f := range to.Fields() {
		if i := from.Index(f.Name); i < 0 || !from.Fields()[i].Equal(f.Type) {
			list = append(list, changeOf(from, f))
		}
	}
	for _, f := range from.Fields() {
		if to.Index(f.Name) < 0 {
			list = append(list, fmt.Sprintf("column %q is gone", f.Name))
		}
	}
	return list
}

// settled returns a schema as sinks see it: without what only inference needs.
func settled(s *record.Schema) *record.Schema { return withFields(s, settledType(s.Type()).Fields) }

func settledType(t record.Type) record.Type {
	t.Small, t.Fields = false, slices.Clone(t.Fields)
	for i := range t.Fields {
		t.Fields[i].Type = settledType(t.Fields[i].Type)
	}
	for _, part := range []**record.Type{&t.Key, &t.Elem} {
		if *part != nil {
			*part = new(settledType(**part))
		}
	}
	return t
}

// serves reports whether output written with one schema may stand beside output of
// the dataset's merged schema. Until a sampled dataset's first commit they must be
// the same, since many readers take the first file's schema for all.
func (b bounds) serves(written, merged *record.Schema, uniform bool) bool {
	if uniform && b.Committed == nil && !settledType(written.Type()).Equal(settledType(merged.Type())) {
		return false
	}
	wider, ok := merged.Widen(written)
	return ok && b.pinned(wider).Type().Equal(merged.Type())
}
