package runtime

import (
	"fmt"

	"github.com/weir-ingest/weir/converter"
	"github.com/weir-ingest/weir/internal/inspect"
	"github.com/weir-ingest/weir/qualitycheck"
	"github.com/weir-ingest/weir/record"
)

// chain passes records through the converters and row policies of one lane. It
// belongs to one goroutine.
type chain struct {
	a     *attempt
	lane  lane
	links []*link
	next  func(rec *record.Record, dataset string) error
	unit  int // that the records are from
	notes tally
}

// link is a stage at work.
type link struct {
	stage
	at     int // in the layout
	flow   flow
	clock  *stageMeter
	steps  bySchema[*converter.Step]
	checks bySchema[func(record.Record) error]

	// A step's outputs wait here until it has succeeded.
	input   *record.Record
	outputs []record.Record
	arena   record.Arena
	emit    func(record.Record)

	mapper inspect.Mapper // the converter, or nil
	maps   bySchema[inspect.MapFunc]
	mapped record.Record
}

func newChain(a *attempt, l lane, next func(*record.Record, string) error) *chain {
	c := &chain{a: a, lane: l, next: next}
	for i, s := range l.stages {
		k := &link{stage: s, at: l.first + i, clock: &a.meter.stages[l.first+i]}
		k.emit = k.hold
		k.mapper, _ = s.converter.(inspect.Mapper)
		c.links = append(c.links, k)
	}
	return c
}

// push sends a record through the links from the given one on.
func (c *chain) push(from int, rec *record.Record, dataset string) error {
	for i := from; i < len(c.links); i++ {
		k := c.links[i]
		k.flow.In++
		switch {
		case k.mapper != nil:
			if passed, err := c.mapOne(k, rec, dataset); !passed {
				return err
			}
			rec = &k.mapped
		case k.kind == StageConvert:
			return c.convert(i, rec, dataset)
		default:
			if passed, err := c.check(k, rec, dataset); !passed {
				return err
			}
		}
		k.flow.Passed++
		k.flow.Out++
	}
	return c.next(rec, dataset)
}

func (c *chain) check(k *link, rec *record.Record, dataset string) (passed bool, err error) {
	check, ok := k.checks.get(rec.Schema, dataset)
	if !ok {
		if check, err = k.policy.Bind(rec.Schema); err != nil {
			return false, c.failed(k.at, err)
		}
		k.checks.put(rec.Schema, dataset, check)
	}
	timed := k.clock.beginRow()
	reason := check(*rec)
	if timed {
		k.clock.endRow()
	}
	switch {
	case reason == nil:
		return true, nil
	case k.action == qualitycheck.Reject || failsTask(reason):
		return false, c.refuse(k.at, &k.flow, *rec, dataset, reason)
	case k.action == qualitycheck.Warn:
		c.notes.warn("rows did not pass "+c.nameOf(k.at), 1)
		return true, nil
	}
	err = rowError(rec.Origin, rec.String(), fmt.Errorf("%s: %w", c.nameOf(k.at), reason), "")
	return false, &stageError{error: err, stage: StageCheck, unit: c.unit, policy: true}
}

func (c *chain) mapOne(k *link, rec *record.Record, dataset string) (passed bool, err error) {
	convert, ok := k.maps.get(rec.Schema, dataset)
	if !ok {
		if convert, err = k.mapper.BindMap(rec.Schema); err != nil {
			return false, c.failed(k.at, err)
		}
		k.maps.put(rec.Schema, dataset, convert)
	}
	timed := k.clock.beginRow()
	err = convert(rec, &k.mapped)
	if timed {
		k.clock.endRow()
	}
	if err != nil {
		return false, c.refuse(k.at, &k.flow, *rec, dataset, err)
	}
	return true, nil
}

func (c *chain) convert(i int, rec *record.Record, dataset string) error {
	k := c.links[i]
	step, ok := k.steps.get(rec.Schema, dataset)
	if !ok {
		bound, err := k.converter.Bind(c.a.ctx, rec.Schema)
		if err != nil {
			return c.failed(k.at, err)
		}
		if step = &bound; step.Schema == nil {
			step.Schema = rec.Schema
		}
		k.steps.put(rec.Schema, dataset, step)
		if hider, ok := k.converter.(inspect.Hider); ok {
			for _, name := range hider.Absent(rec.Schema) {
				c.notes.warn(fmt.Sprintf("%s finds no column %q", c.nameOf(k.at), name), 1)
			}
		}
	}
	k.reset(rec)
	timed := k.clock.beginRow()
	err := step.Convert(*rec, k.emit)
	if err == nil {
		err = k.validate(step)
	}
	if timed {
		k.clock.endRow()
	}
	switch {
	case err != nil:
		return c.refuse(k.at, &k.flow, *rec, dataset, err)
	case len(k.outputs) == 0:
		k.flow.Filtered++
	default:
		k.flow.Passed++
	}
	return c.release(i, dataset)
}

func (k *link) reset(input *record.Record) {
	k.input, k.outputs = input, k.outputs[:0]
	k.arena.Reset()
}

// isInput reports whether an output is the input itself, which outlives the step and is known to be valid.
func (k *link) isInput(rec *record.Record) bool {
	in := k.input.Values
	return len(in) > 0 && len(rec.Values) == len(in) && &rec.Values[0] == &in[0]
}

func (k *link) hold(rec record.Record) {
	if !k.isInput(&rec) {
		rec.Values = k.arena.CloneValues(rec.Values)
	}
	k.outputs = append(k.outputs, rec)
}

func (k *link) validate(step *converter.Step) (err error) {
	for i := range k.outputs {
		rec := &k.outputs[i]
		if rec.Schema == nil {
			rec.Schema = step.Schema
		}
		if rec.Origin.Source == "" {
			rec.Origin = k.input.Origin
		}
		if rec.Schema == k.input.Schema && rec.Change == k.input.Change && k.isInput(rec) {
			continue
		}
		if *rec, err = record.Conform(*rec, rec.Schema, &k.arena); err != nil {
			return fmt.Errorf("%w: %w", inspect.ErrMisfit, err)
		}
	}
	return nil
}

// release sends a link's outputs on.
func (c *chain) release(i int, dataset string) error {
	k := c.links[i]
	k.flow.Out += int64(len(k.outputs))
	for n := range k.outputs {
		rec, to := &k.outputs[n], dataset
		if named := rec.Schema.Dataset(); named != "" {
			to = named
		}
		if err := c.push(i+1, rec, to); err != nil {
			return err
		}
	}
	return nil
}

// flush has the converters emit what they held back.
func (c *chain) flush() error {
	for i, k := range c.links {
		for _, bound := range k.steps.entries {
			if bound.value.Flush == nil {
				continue
			}
			k.reset(new(record.Record))
			err := bound.value.Flush(k.emit)
			if err == nil {
				err = k.validate(bound.value)
			}
			if err != nil {
				return c.failed(k.at, err)
			}
			if err := c.release(i, bound.dataset); err != nil {
				return err
			}
		}
	}
	return nil
}

// refuse rejects a record at a stage, unless the reason is one that fails the task.
func (c *chain) refuse(at int, f *flow, rec record.Record, dataset string, reason error) error {
	if failsTask(reason) {
		return c.failed(at, fmt.Errorf("%v: %w", rec.Origin, reason))
	}
	f.Rejected++
	return c.a.rejects.record(at, c.a.job.layout[at].Stage, c.unit, rec, dataset, reason)
}

func (c *chain) failed(at int, err error) error {
	return blame(c.a.job.layout[at].Stage, c.unit, fmt.Errorf("%s: %w", c.nameOf(at), err))
}

func (c *chain) nameOf(at int) string {
	name := c.a.job.layout[at].Name
	if c.lane.name != "" && c.a.job.operator != nil {
		name += " in branch " + c.lane.name
	}
	return name
}

// collect moves the chain's counts to a tally.
func (c *chain) collect(into *tally) {
	for _, k := range c.links {
		into.Flows[k.at], k.flow = k.flow, flow{}
	}
	into.add(c.notes)
	c.notes = tally{}
}

// converters names a lane's converters before a place in the layout.
func (j *Job) converters(l lane, at int) (names []string) {
	for i, s := range l.stages {
		if l.first+i < at && s.kind == StageConvert {
			names = append(names, j.layout[l.first+i].Name)
		}
	}
	return names
}

// after returns the stage that follows the lane's first n converters, or its end if it has fewer.
func (l lane) after(n int) (stage int) {
	for ; n > 0 && stage < len(l.stages); stage++ {
		if l.stages[stage].kind == StageConvert {
			n--
		}
	}
	return stage
}
