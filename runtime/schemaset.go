package runtime

import (
	"maps"

	"github.com/weir-ingest/weir/fault"
	"github.com/weir-ingest/weir/record"
)

// schemaSet keeps the schemas of an attempt's datasets, and fits the source's
// records to them.
type schemaSet struct {
	a        *attempt
	datasets map[string]*datasetSchema
	fits     bySchema[*sourceFit]
	arena    record.Arena
}

type datasetSchema struct {
	bounds
	// used is set once the task has passed on a record, and inSegment once the open segment has.
	used, inSegment bool
	// The records of Current that are not yet in a tally, and their NULLs by field.
	rows  int64
	nulls []int64
}

// sourceFit says how records of one schema become records of their dataset's.
type sourceFit struct {
	of      *datasetSchema
	to      *record.Schema
	same    bool // but for what only inference knows
	exact   bool
	refusal error // why the dataset's schema was not widened to hold them
}

func newSchemaSet(a *attempt) *schemaSet {
	return &schemaSet{a: a, datasets: map[string]*datasetSchema{}}
}

func (s *schemaSet) of(dataset string) *datasetSchema {
	d := s.datasets[dataset]
	if d == nil {
		d = &datasetSchema{bounds: s.a.spec.Schemas[dataset]}
		if sealed, ok := s.a.at.Schemas[dataset]; ok {
			d.Current, d.used = sealed, true
		}
		d.used = d.used || s.a.scanning && d.Current != nil
		d.nulls = make([]int64, d.Current.Len())
		s.datasets[dataset] = d
	}
	return d
}

// propose is Output.Widen.
func (s *schemaSet) propose(proposed *record.Schema, dataset string) error {
	d := s.of(dataset)
	if err := d.refusal(proposed, s.a.job.config.Drift); err != nil {
		return err
	}
	s.a.out.Guessed = true
	s.move(d, d.merge(proposed, true))
	return nil
}

// move changes a dataset's schema. If the task's output so far cannot stand beside
// the new schema's, the rest is only scanned, and the task runs again.
func (s *schemaSet) move(d *datasetSchema, to *record.Schema) {
	if to.Equal(d.Current) {
		return
	}
	if d.used && !d.serves(d.Current, to, s.a.spec.Uniform) {
		s.a.scanning, s.a.out.Stale = true, true
	}
	s.countFilled(d, &s.a.open.Tally)
	d.Current, d.nulls, s.fits = to, make([]int64, to.Len()), bySchema[*sourceFit]{}
}

// fit puts a record into its dataset's schema, until the next call, or says why it does not fit.
// A checked record is known to fit its own.
func (s *schemaSet) fit(rec *record.Record, dataset string, checked bool) error {
	fit, ok := s.fits.get(rec.Schema, dataset)
	if !ok {
		fit = s.bind(rec.Schema, dataset)
	}
	failOnDrift := s.a.job.config.Drift == DriftFail
	if fit.refusal != nil && failOnDrift {
		return fault.Fatal(fit.refusal)
	}
	if s.a.scanning {
		return nil
	}
	var err error
	if checked && fit.exact || fit.same && fit.to.Holds(rec.Values) {
		rec.Schema = fit.to
	} else {
		err = s.conform(rec, fit)
	}
	switch {
	case err != nil && fit.refusal != nil:
		return fit.refusal
	case err != nil && failOnDrift && !fit.same:
		return fault.Fatal(err)
	case err != nil:
		return err
	}
	d := fit.of
	d.used, d.inSegment = true, true
	d.rows++
	for i, values := 0, rec.Values; i < len(values); i++ {
		if values[i].IsNull() {
			d.nulls[i]++
		}
	}
	return nil
}

// conform leaves a record that does not fit as it was.
func (s *schemaSet) conform(rec *record.Record, fit *sourceFit) error {
	from := *rec
	if fit.same {
		from.Schema = fit.to
	}
	s.arena.Reset()
	fitted, err := record.Conform(from, fit.to, &s.arena)
	if err == nil {
		*rec = fitted
	}
	return err
}

func (s *schemaSet) bind(schema *record.Schema, dataset string) *sourceFit {
	d := s.of(dataset)
	merged := d.merge(schema, false)
	fit := &sourceFit{of: d, refusal: d.drift(merged, s.a.job.config.Drift)}
	if fit.refusal == nil {
		s.move(d, merged)
	}
	if fit.to = d.Current; schema.Dataset() != "" {
		fit.to = fit.to.WithDataset(dataset)
	}
	fit.same = settledType(schema.Type()).Equal(settledType(fit.to.Type()))
	fit.exact = schema.Type().Equal(fit.to.Type())
	s.fits.put(schema, dataset, fit)
	return fit
}

func (s *schemaSet) countFilled(d *datasetSchema, into *tally) {
	for i, f := range d.Current.Fields() {
		if d.inSegment {
			count(&into.Filled, f.Name, d.rows-d.nulls[i])
		}
		d.nulls[i] = 0
	}
	d.rows = 0
}

// collect notes in a segment which schemas its records have.
func (s *schemaSet) collect(seg *segment) {
	for dataset, d := range s.datasets {
		if !d.inSegment {
			continue
		}
		if seg.Schemas == nil {
			seg.Schemas = map[string]*record.Schema{}
		}
		s.countFilled(d, &seg.Tally)
		seg.Schemas[dataset], d.inSegment = d.Current, false
	}
}

// current returns the schemas that the task has arrived at.
func (s *schemaSet) current() map[string]*record.Schema {
	schemas := map[string]*record.Schema{}
	maps.Copy(schemas, s.a.at.Schemas)
	for dataset, d := range s.datasets {
		if d.Current != nil && (d.used || s.a.scanning) {
			schemas[dataset] = d.Current
		}
	}
	return schemas
}
