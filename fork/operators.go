package fork

import (
	"fmt"
	"maps"
	"slices"

	"github.com/weir-ingest/weir/internal/inspect"
	"github.com/weir-ingest/weir/record"
)

type route = func(record.Record) (Set, error)

// operator is a ForkOperator with a short name for rejects and receipts.
type operator struct {
	name string
	bind func(s *record.Schema, branches []string) (route, error)
}

func (o operator) Bind(s *record.Schema, branches []string) (route, error) {
	if len(branches) > MaxBranches {
		return nil, fmt.Errorf("there are %d branches, and a job can have %d", len(branches), MaxBranches)
	}
	return o.bind(s, branches)
}

func (o operator) String() string { return o.name }

func every(branches []string) Set { return 1<<len(branches) - 1 }

// All sends every record to every branch.
func All() ForkOperator {
	return operator{"all", func(_ *record.Schema, branches []string) (route, error) {
		return func(record.Record) (Set, error) { return every(branches), nil }, nil
	}}
}

// ByRecord sends a record to each branch whose predicate, under the branch's name,
// is true for it. A branch without a predicate gets every record. Tasks call the
// predicates concurrently.
func ByRecord(predicates map[string]func(record.Record) bool) ForkOperator {
	predicates = maps.Clone(predicates)
	return operator{"by-record", func(_ *record.Schema, branches []string) (route, error) {
		choose, err := chooser(predicates, branches)
		return func(rec record.Record) (Set, error) { return choose(rec), nil }, err
	}}
}

// ByStruct is ByRecord for records read as a T; see record.Bind. A record that does
// not fit T is rejected. A Delete that lacks T's fields goes to every branch.
func ByStruct[T any](predicates map[string]func(T) bool) ForkOperator {
	predicates = maps.Clone(predicates)
	return operator{inspect.Name("by-struct", inspect.TypeName[T]()), func(s *record.Schema, branches []string) (route, error) {
		choose, err := chooser(predicates, branches)
		if err != nil {
			return nil, err
		}
		reader, err := inspect.NewReader[T](s)
		return func(rec record.Record) (Set, error) {
			v, err := reader.Read(rec)
			switch {
			case err != nil:
				return 0, err
			case reader.Partial(rec):
				return every(branches), nil
			}
			return choose(*v), nil
		}, err
	}}
}

func chooser[T any](predicates map[string]func(T) bool, branches []string) (func(T) Set, error) {
	byBranch := make([]func(T) bool, len(branches))
	for _, name := range slices.Sorted(maps.Keys(predicates)) {
		i := slices.Index(branches, name)
		if i < 0 {
			return nil, fmt.Errorf("there is no branch %q; the branches are %q", name, branches)
		}
		if byBranch[i] = predicates[name]; byBranch[i] == nil {
			return nil, fmt.Errorf("branch %q: %w", name, inspect.ErrNoFunc)
		}
	}
	return func(v T) (set Set) {
		for i, wants := range byBranch {
			if wants == nil || wants(v) {
				set = set.With(i)
			}
		}
		return set
	}, nil
}
