package runtime

import (
	"context"
	"fmt"

	"github.com/weir-ingest/weir/state"
)

const (
	sampleUnits = 8
	sampleRows  = 4096
	// unitOverhead is what opening a unit costs, as bytes of reading.
	unitOverhead = 16 << 10
	// minPack is the size below which a second task costs more in files than it saves in time.
	minPack = 8 << 20
)

// makePlan asks the source for work, and turns that into tasks.
func (r *run) makePlan(ctx context.Context, prev state.Snapshot) error {
	j := r.job
	err := j.retry(ctx, func() (err error) {
		r.plan, err = j.source.Plan(ctx, prev)
		return err
	})
	if r.replay { // the source only declares schemas, and may be gone by now
		if err != nil {
			r.sum.warn("replaying without the source's declared schemas: "+err.Error(), 1)
		}
		r.plan = state.Plan{Schemas: r.plan.Schemas}
		r.plan.Units, err = j.rejectFiles(ctx)
	}
	if err != nil {
		return err
	}
	byDataset, order, keys := map[string][]state.WorkUnit{}, []string{}, make(map[string]bool, len(r.plan.Units))
	for _, unit := range r.plan.Units {
		if keys[unit.Key] {
			return fmt.Errorf("the source planned two work units with the key %q", unit.Key)
		}
		dataset := j.datasetOf(unit.Dataset)
		if byDataset[dataset] == nil {
			order = append(order, dataset)
		}
		keys[unit.Key], byDataset[dataset] = true, append(byDataset[dataset], unit)
	}
	for _, dataset := range r.plan.Replace {
		r.replaced[j.datasetOf(dataset)] = true
	}
	r.bindSchemas(prev)
	for _, dataset := range order {
		if r.plan.Sample && r.schemas[dataset].Committed == nil {
			r.sample(ctx, dataset, byDataset[dataset])
		}
	}
	for _, units := range j.pack(ctx, r.plan.Units) {
		spec := r.specOf(len(r.tasks)+1, units)
		r.tasks = append(r.tasks, &taskState{spec: spec, published: make([]mark, len(units)), progress: Progress{Size: sizeOf(units)}})
		r.total.Size += sizeOf(units)
	}
	return ctx.Err()
}

func (r *run) specOf(number int, units []state.WorkUnit) taskSpec {
	return taskSpec{
		Version: taskVersion, Job: r.job.name, Run: r.id, Number: number, Dataset: r.job.datasetOf(units[0].Dataset),
		Units: units, Replay: r.replay, Uniform: r.plan.Sample, Schemas: r.schemas,
	}
}

func (r *run) bindSchemas(prev state.Snapshot) {
	for dataset, committed := range prev.Schemas {
		// What is replaced leaves no file behind that a new schema must agree with.
		if !r.replaced[dataset] || r.job.config.Drift != DriftEvolve {
			r.schemas[dataset] = newBounds(nil, committed)
		}
	}
	for dataset, declared := range r.plan.Schemas {
		dataset = r.job.datasetOf(dataset)
		r.schemas[dataset] = newBounds(declared, r.schemas[dataset].Committed)
	}
}

// sample guesses a dataset's schema from the first rows of a few units. Their errors
// come up again in their tasks.
func (r *run) sample(ctx context.Context, dataset string, units []state.WorkUnit) {
	n := min(sampleUnits, len(units))
	for i := range n {
		at := i * len(units) / n
		spec := r.specOf(0, units[at:at+1])
		spec.limit = sampleRows
		t := newTaskRun(r.job, spec)
		_ = t.attempt(ctx, ctx, 1, true)
		if b := r.schemas[dataset]; t.out.Schemas[dataset] != nil {
			b.Current = t.out.Schemas[dataset]
			r.schemas[dataset], r.guessed = b, r.guessed || t.out.Guessed
		}
	}
}

// pack groups small units of one dataset into tasks, in the plan's order: as few as
// keep every worker busy.
func (j *Job) pack(ctx context.Context, units []state.WorkUnit) [][]state.WorkUnit {
	total := sizeOf(units) + int64(len(units))*unitOverhead
	slots := j.config.Parallelism
	if launcher, ok := j.launcher.(Sized); ok && len(units) > 1 && total > minPack {
		slots = max(slots, launcher.Slots(ctx, j))
	}
	limit := min(j.config.PackBytes, j.config.SegmentBytes, max(minPack, total/int64(slots)))
	type openPack struct {
		index int
		size  int64
	}
	var packs [][]state.WorkUnit
	open := map[string]openPack{}
	for _, unit := range units {
		dataset, size := j.datasetOf(unit.Dataset), unit.Size+unitOverhead
		p, ok := open[dataset]
		alone := unit.Size <= 0 || size >= limit
		if !ok || alone || p.size+size/2 > limit {
			p, packs = openPack{index: len(packs)}, append(packs, nil)
		}
		packs[p.index], p.size = append(packs[p.index], unit), p.size+size
		if open[dataset] = p; alone {
			delete(open, dataset)
		}
	}
	return packs
}
