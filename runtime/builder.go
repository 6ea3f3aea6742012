package runtime

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/weir-ingest/weir/converter"
	"github.com/weir-ingest/weir/fork"
	"github.com/weir-ingest/weir/publisher"
	"github.com/weir-ingest/weir/qualitycheck"
	"github.com/weir-ingest/weir/source"
	"github.com/weir-ingest/weir/state"
	"github.com/weir-ingest/weir/storage"
	"github.com/weir-ingest/weir/writer"
)

// Builder puts a job together. It needs a Source, a State, and either To or Fork.
// Converters and row policies apply in the order in which they are given.
type Builder struct {
	name        string
	source      source.Source
	trunk       Branch
	operator    fork.ForkOperator
	branches    []*Branch
	runPolicies []countPolicy
	rejects     storage.FS
	spool       storage.FS
	store       state.Store
	launcher    Launcher
	defined     map[string]string
	listeners   []func(Event)
	config      Config
}

// NewJob begins a job. Its state and its sinks' markers are kept under the name,
// which is also that of the default dataset.
func NewJob(name string) *Builder { return &Builder{name: name} }

// Source sets where the records come from.
func (b *Builder) Source(src source.Source) *Builder { b.source = src; return b }

// Convert adds converters before the fork.
func (b *Builder) Convert(converters ...converter.Converter) *Builder {
	b.trunk.Convert(converters...)
	return b
}

// CheckRows adds a row policy before the fork.
func (b *Builder) CheckRows(policy qualitycheck.RowPolicy, action qualitycheck.Action) *Builder {
	b.trunk.CheckRows(policy, action)
	return b
}

// CheckTask adds a policy over the counts of each task.
func (b *Builder) CheckTask(policy qualitycheck.TaskPolicy, action qualitycheck.Action) *Builder {
	b.trunk.CheckTask(policy, action)
	return b
}

// CheckRun adds a policy over the counts of a whole run, which is judged before each commit.
func (b *Builder) CheckRun(policy qualitycheck.TaskPolicy, action qualitycheck.Action) *Builder {
	b.runPolicies = append(b.runPolicies, countPolicy{policy, action})
	return b
}

// To sets the job's only sink. It is the branch named "main".
func (b *Builder) To(w writer.DataWriterBuilder, p publisher.DataPublisher) *Builder {
	b.trunk.To(w, p)
	return b
}

// Fork sends each record to the branches that the operator chooses.
func (b *Builder) Fork(operator fork.ForkOperator, branches ...*Branch) *Builder {
	b.operator, b.branches = operator, branches
	return b
}

// Rejects sets where bad rows are kept. Without it a bad row fails its task.
func (b *Builder) Rejects(place storage.FS) *Builder { b.rejects = place; return b }

// State sets where the job remembers what it has published.
func (b *Builder) State(store state.Store) *Builder { b.store = store; return b }

// Spool sets where records wait for sinks that are not files. The default is the
// folder of a state.FileStore; other stores have none.
func (b *Builder) Spool(place storage.FS) *Builder { b.spool = place; return b }

// Launcher sets what runs the tasks. The default is a pool of goroutines.
func (b *Builder) Launcher(launcher Launcher) *Builder { b.launcher = launcher; return b }

// OnEvent adds a listener. Listeners are called one at a time, and the run waits for them.
func (b *Builder) OnEvent(listener func(Event)) *Builder {
	b.listeners = append(b.listeners, listener)
	return b
}

// Config sets the job's policies and sizes.
func (b *Builder) Config(config Config) *Builder { b.config = config; return b }

// Branch is one way out of a fork. It has its own goroutine and queue.
type Branch struct {
	name      string
	stages    []stage
	policies  []countPolicy
	writer    writer.DataWriterBuilder
	publisher publisher.DataPublisher
}

// NewBranch begins a branch. Its sink's marker is kept under the name.
func NewBranch(name string) *Branch { return &Branch{name: name} }

// Convert adds converters.
func (b *Branch) Convert(converters ...converter.Converter) *Branch {
	for _, c := range converters {
		b.stages = append(b.stages, stage{kind: StageConvert, converter: c})
	}
	return b
}

// CheckRows adds a row policy.
func (b *Branch) CheckRows(policy qualitycheck.RowPolicy, action qualitycheck.Action) *Branch {
	b.stages = append(b.stages, stage{kind: StageCheck, policy: policy, action: action})
	return b
}

// CheckTask adds a policy over each task's counts in this branch.
func (b *Branch) CheckTask(policy qualitycheck.TaskPolicy, action qualitycheck.Action) *Branch {
	b.policies = append(b.policies, countPolicy{policy, action})
	return b
}

// To sets the branch's sink.
func (b *Branch) To(w writer.DataWriterBuilder, p publisher.DataPublisher) *Branch {
	b.writer, b.publisher = w, p
	return b
}

// Build returns the job, or all that is wrong with it. It does no I/O.
func (b *Builder) Build() (*Job, error) {
	branches := b.branches
	if b.operator == nil && len(branches) == 0 {
		branches = []*Branch{NewBranch("main").To(b.trunk.writer, b.trunk.publisher)}
	}
	if problems := b.problems(branches); len(problems) > 0 {
		return nil, fmt.Errorf("job %q: %w", b.name, errors.Join(problems...))
	}
	return newJob(b, branches), nil
}

type problemList []error

func (p *problemList) add(wrong bool, problem string) {
	if wrong {
		*p = append(*p, errors.New(problem))
	}
}

func (b *Builder) problems(branches []*Branch) problemList {
	var p problemList
	forked := b.operator != nil || len(b.branches) > 0
	p.add(b.name == "", "it has no name")
	p.add(b.source == nil, "it has no source; call Source")
	p.add(b.store == nil, "it has no state; call State")
	p.add(forked && b.trunk.writer != nil, "it has both To and Fork; give each branch its own To")
	p.add(forked && b.operator == nil, "its fork has no operator")
	p.add(len(branches) == 0 || len(branches) > fork.MaxBranches, fmt.Sprintf("a fork needs 1 to %d branches", fork.MaxBranches))
	b.config.check(&p)
	b.checkStages(&p, "", Branch{stages: b.trunk.stages, policies: slices.Concat(b.trunk.policies, b.runPolicies)})
	seen := map[string]bool{}
	for _, branch := range branches {
		if branch == nil {
			p.add(true, "a branch is nil")
			continue
		}
		where := fmt.Sprintf("branch %q: ", branch.name)
		p.add(branch.name == "" || branch.name[0] == '_' || strings.Contains(branch.name, "/"), where+"a name must not be empty, start with _ or hold a /")
		p.add(seen[branch.name], where+"the name is used twice")
		p.add(branch.writer == nil || branch.publisher == nil, where+"it needs a writer and a publisher; call To")
		b.checkStages(&p, where, *branch)
		seen[branch.name] = true
	}
	return p
}

func (b *Builder) checkStages(p *problemList, where string, branch Branch) {
	for _, s := range branch.stages {
		p.add(s.converter == nil && s.policy == nil, where+"a converter or row policy is nil")
		p.add(s.action == qualitycheck.Reject && b.rejects == nil, where+s.name()+" rejects rows, and the job has no place for them; "+howToKeepRejects)
	}
	for _, c := range branch.policies {
		p.add(c.policy == nil, where+"a task policy is nil")
		p.add(c.action == qualitycheck.Reject, where+"a task policy can fail or warn, but not reject")
	}
}
