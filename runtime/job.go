// Package runtime runs jobs: it plans work units, passes their records through
// converters, checks and a fork to writers, and commits the result so that each
// record is published exactly once or kept as a reject, whenever a run is killed.
//
// Start with NewJob.
package runtime

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"maps"
	"reflect"
	"slices"
	"sync"

	"github.com/weir-ingest/weir/converter"
	"github.com/weir-ingest/weir/fork"
	"github.com/weir-ingest/weir/publisher"
	"github.com/weir-ingest/weir/qualitycheck"
	"github.com/weir-ingest/weir/source"
	"github.com/weir-ingest/weir/state"
	"github.com/weir-ingest/weir/storage"
	"github.com/weir-ingest/weir/writer"
)

// Job is a built job. It is safe for concurrent use, and may be run many times.
type Job struct {
	name string
	// tag starts the name of everything that the job stages, so that jobs can share a place.
	tag      string
	source   source.Source
	trunk    lane
	operator fork.ForkOperator // nil without a fork
	forkAt   int               // in layout
	branches []branch
	// layout lists every stage. Counts are kept in slices that run parallel to it.
	layout      []StageCounts
	sinks       []sink // the branches' in order, then that of the rejects
	runPolicies []countPolicy
	rejects     storage.FS
	spool       storage.FS
	store       state.Store
	launcher    Launcher
	defined     map[string]string
	config      Config
	throttle    throttle

	eventMu   *sync.Mutex
	listeners []func(Event)

	stopping context.Context // done after Stop
	stop     context.CancelFunc
}

// stage is a converter or a row policy.
type stage struct {
	kind      Stage
	converter converter.Converter
	policy    qualitycheck.RowPolicy
	action    qualitycheck.Action
}

func (s stage) name() string {
	if s.kind == StageConvert {
		return describe(s.converter)
	}
	return describe(s.policy)
}

type countPolicy struct {
	policy qualitycheck.TaskPolicy
	action qualitycheck.Action
}

// lane is the stages of the trunk, whose name is empty, or of a branch.
type lane struct {
	name     string
	stages   []stage
	policies []countPolicy
	first    int // its first stage's place in the layout
}

type branch struct {
	lane
	writer  writer.DataWriterBuilder
	staging storage.FS
}

// writeAt is the place of the branch's writer in the layout.
func (b branch) writeAt() int { return b.first + len(b.stages) }

// sink is a publisher and the place from which it publishes.
type sink struct {
	branch    string
	publisher publisher.DataPublisher
	staging   storage.FS
}

const rejectsBranch = "_rejects"

func newJob(b *Builder, branches []*Branch) *Job {
	sum := sha256.Sum256([]byte(b.name))
	j := &Job{
		name: b.name, tag: fmt.Sprintf("%x", sum[:5]), source: b.source, operator: b.operator,
		runPolicies: slices.Clone(b.runPolicies), rejects: b.rejects, spool: b.spool, store: b.store,
		defined:  maps.Clone(b.defined),
		launcher: b.launcher, config: b.config.orDefault(), listeners: slices.Clone(b.listeners), eventMu: new(sync.Mutex),
	}
	j.stopping, j.stop = context.WithCancel(context.Background())
	j.throttle = newThrottle(j.config)
	if files, ok := b.store.(interface{ FS() storage.FS }); ok && j.spool == nil {
		j.spool = files.FS()
	}
	if j.launcher == nil {
		j.launcher = pool{}
	}
	j.layout = []StageCounts{{Stage: StageExtract, Name: describe(b.source)}}
	j.trunk = j.addLane(&b.trunk)
	if j.forkAt = len(j.layout); j.operator != nil {
		j.layout = append(j.layout, StageCounts{Stage: StageFork, Name: describe(j.operator)})
	}
	for _, each := range branches {
		staging := j.spool
		if stager, ok := each.publisher.(publisher.Stager); ok {
			staging = stager.Staging()
		}
		j.branches = append(j.branches, branch{j.addLane(each), each.writer, staging})
		j.layout = append(j.layout, StageCounts{Branch: each.name, Stage: StageWrite, Name: describe(each.publisher)})
		j.sinks = append(j.sinks, sink{each.name, each.publisher, staging})
	}
	if j.rejects != nil {
		j.sinks = append(j.sinks, sink{rejectsBranch, publisher.Directory(j.rejects), j.rejects})
	}
	return j
}

func (j *Job) addLane(b *Branch) lane {
	l := lane{b.name, slices.Clone(b.stages), slices.Clone(b.policies), len(j.layout)}
	for _, s := range l.stages {
		j.layout = append(j.layout, StageCounts{Branch: b.name, Stage: s.kind, Name: s.name()})
	}
	return l
}

// describe names a component by its String method or its type. It never shows
// fields, which may hold secrets.
func describe(component any) string {
	if s, ok := component.(fmt.Stringer); ok {
		return s.String()
	}
	return fmt.Sprintf("%T", component)
}

// Name returns the job's name.
func (j *Job) Name() string { return j.name }

// Stages lists the job's stages from source to sinks, with counts of zero.
func (j *Job) Stages() []StageCounts { return slices.Clone(j.layout) }

// datasetOf fills in the default dataset.
func (j *Job) datasetOf(name string) string {
	if name == "" {
		return j.name
	}
	return name
}

// Run publishes what is new. It always returns a receipt, and an error unless the
// run succeeded: one that wraps storage.ErrLocked if another run holds the lock.
// Cancelling the context ends the run promptly, and loses nothing.
//
// A continuous job runs until Stop, or a failure that is not transient, and returns
// the sum of its runs.
func (j *Job) Run(ctx context.Context) (Receipt, error) {
	if j.config.Continuous {
		return j.runContinuously(ctx)
	}
	return j.runOnce(ctx, false)
}

func (j *Job) runOnce(ctx context.Context, replay bool) (Receipt, error) {
	r := newRun(j, replay)
	s, err := j.lock(ctx)
	if errors.Is(err, storage.ErrLocked) {
		r.fail(err)
		return r.result() // not this job's run, so no event
	}
	r.announce()
	if err != nil {
		r.fail(err)
		return r.end()
	}
	defer s.unlock()
	r.execute(ctx, s)
	return r.end()
}

// Stop asks the job to stop for good, and returns at once. Tasks end at their next
// watermark, and what the commit policy allows is published.
func (j *Job) Stop() { j.stop() }

// Close closes those of the job's components that are io.Closers, each once.
func (j *Job) Close() error {
	components := []any{j.source, j.launcher}
	for _, s := range j.trunk.stages {
		components = append(components, s.converter, s.policy)
	}
	for i, b := range j.branches {
		for _, s := range b.stages {
			components = append(components, s.converter, s.policy)
		}
		components = append(components, b.writer, j.sinks[i].publisher)
	}
	components = append(components, j.rejects, j.spool, j.store)
	var errs []error
	for i, c := range components {
		closer, ok := c.(io.Closer)
		if ok && (!reflect.ValueOf(c).Comparable() || !slices.Contains(components[:i], c)) {
			errs = append(errs, closer.Close())
		}
	}
	return errors.Join(errs...)
}
