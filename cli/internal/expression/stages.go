package expression

import (
	"context"
	"fmt"
	"slices"

	"github.com/weir-ingest/weir/converter"
	"github.com/weir-ingest/weir/fork"
	"github.com/weir-ingest/weir/internal/inspect"
	"github.com/weir-ingest/weir/record"
)

// Filter is a converter that passes on the records for which the expression is true.
type Filter struct{ Keep *Expression }

func (f Filter) String() string { return inspect.Name("filter", f.Keep.text) }

// Bind implements converter.Converter.
func (f Filter) Bind(_ context.Context, in *record.Schema) (converter.Step, error) {
	keep, err := f.Keep.bind(in)
	return converter.Step{Schema: in, Convert: func(rec record.Record, emit func(record.Record)) error {
		yes, err := keep.holds(rec)
		if yes {
			emit(rec)
		}
		return err
	}}, err
}

// Compute is a converter that sets a column, in its place or else as the last.
type Compute struct {
	Field record.Field
	Value *Expression
}

func (c Compute) String() string { return inspect.Name("compute", c.Field.Name) }

// Bind implements converter.Converter.
func (c Compute) Bind(_ context.Context, in *record.Schema) (converter.Step, error) {
	formula, err := c.Value.bind(in)
	if err != nil {
		return converter.Step{}, err
	}
	fields := slices.Clone(in.Fields())
	at, err := inspect.Column(in, c.Field.Name)
	if err != nil {
		return converter.Step{}, err
	} else if at < 0 {
		at, fields = len(fields), append(fields, c.Field)
	}
	fields[at].Type = c.Field.Type
	out, err := in.WithFields(fields...)
	values := make([]record.Value, len(fields))
	return converter.Step{Schema: out, Convert: func(rec record.Record, emit func(record.Record)) error {
		copy(values, rec.Values)
		v, err := formula.evaluate(rec)
		if err == nil {
			values[at], err = v.as(&c.Field.Type)
		}
		if err != nil {
			return record.InField(c.Field.Name, err)
		}
		emit(rec.With(out, values))
		return nil
	}}, err
}

// Check is a row policy that wants the expression to be true.
type Check struct{ Want *Expression }

func (c Check) String() string { return inspect.Name("expression", c.Want.text) }

// Bind implements qualitycheck.RowPolicy.
func (c Check) Bind(s *record.Schema) (func(record.Record) error, error) {
	want, err := c.Want.bind(s)
	return func(rec record.Record) error {
		yes, err := want.holds(rec)
		if err == nil && !yes {
			return fmt.Errorf("%s is not true", want.text)
		}
		return err
	}, err
}

// Route is a fork operator that sends a record to each branch whose expression,
// under the branch's name, is true or nil.
type Route map[string]*Expression

func (Route) String() string { return "route" }

// Bind implements fork.ForkOperator.
func (r Route) Bind(s *record.Schema, branches []string) (_ func(record.Record) (fork.Set, error), err error) {
	conditions := make([]*bound, len(branches))
	for i, name := range branches {
		if r[name] == nil {
			continue
		}
		if conditions[i], err = r[name].bind(s); err != nil {
			return nil, fmt.Errorf("branch %q: %w", name, err)
		}
	}
	return func(rec record.Record) (set fork.Set, err error) {
		for i, condition := range conditions {
			yes := condition == nil
			if !yes {
				if yes, err = condition.holds(rec); err != nil {
					return 0, err
				}
			}
			if yes {
				set = set.With(i)
			}
		}
		return set, nil
	}, nil
}
