package jobfile

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"reflect"

	"github.com/weir-ingest/weir/converter"
	"github.com/weir-ingest/weir/fork"
	"github.com/weir-ingest/weir/qualitycheck"
	"github.com/weir-ingest/weir/runtime"
	"github.com/weir-ingest/weir/source"
	"github.com/weir-ingest/weir/state"
	"github.com/weir-ingest/weir/storage"
)

// assemble turns the settings into builder calls.
func (l *loader) assemble() *Job {
	env := &Env{Options: l.options, loader: l}
	env.fill(reflect.ValueOf(&l.info).Elem(), fieldsOf(reflect.TypeFor[Info]()), nil)
	run := Read[runKeys](env)
	l.info.Continuous = run.config().Continuous
	env.Job = l.info

	b := runtime.NewJob(l.info.Name).Config(run.config())
	env.keepState(b, run)
	if run.Rejects != "" {
		b.Rejects(env.Place(run.Rejects))
	}
	var launcher runtime.Launcher
	if run.Launcher != "" && fold(run.Launcher) != "local" {
		launcher = choose[runtime.Launcher](env, kindLauncher, run.Launcher, env.lookup("launcher.type"))
		b.Launcher(launcher)
	}
	first := len(l.filled)
	addStages(env, b)
	policies := Read[runPolicyKeys](env)
	env.addCountPolicies("qualitychecker.run", policies.Policies, policies.Actions, func(p qualitycheck.TaskPolicy, a qualitycheck.Action) { b.CheckRun(p, a) })
	sinks := env.addSinks(b)
	// The source comes last, since the sinks say which columns must hold times.
	if class := Read[sourceKeys](env).Class; class != "" {
		b.Source(choose[source.Source](env, kindSource, class, env.lookup("source.class")))
	}

	l.shaping = l.filled[first:]
	job := &Job{Info: l.info, Builder: b, Sinks: sinks, Launcher: launcher, sections: map[reflect.Type]any{}}
	for _, c := range l.registry.all(kindSection) {
		job.sections[c.config] = construct[any](env, c, "", nil)
	}
	if len(l.problems) == 0 {
		if _, err := b.Build(); err != nil {
			for _, one := range split(cmp.Or(errors.Unwrap(err), err)) {
				l.fail(blame(one, l.filled, nil), "%v", one)
			}
		}
	}
	return job
}

func (e *Env) keepState(b *runtime.Builder, run runKeys) {
	if run.Spool != "" {
		b.Spool(e.Place(run.Spool))
	}
	switch store := e.loader.registry.find(kindStore, schemeOf(run.State)); {
	case run.State == "":
		b.State(state.Files(storage.Local(filepath.Join(e.Job.WorkDir, "state"))))
	case store == nil:
		b.State(state.Files(e.Place(e.On(run.StateOn, run.State))))
	default:
		b.State(construct[state.Store](e, store, run.State, e.lookup("state.store.dir")))
		if run.Spool == "" {
			b.Spool(storage.Local(filepath.Join(e.Job.WorkDir, "spool")))
		}
	}
}

// stager is a runtime.Builder or a runtime.Branch.
type stager[B any] interface {
	Convert(...converter.Converter) B
	CheckRows(qualitycheck.RowPolicy, qualitycheck.Action) B
	CheckTask(qualitycheck.TaskPolicy, qualitycheck.Action) B
}

func addStages[B any](env *Env, to stager[B]) {
	e := *env
	e.strict = true
	keys := Read[stageKeys](&e)
	actions := each(&e, "qualitychecker.row.policy.types", keys.RowActions, len(keys.RowPolicies), "FAIL")
	positions := each(&e, "qualitychecker.row.policy.positions", keys.RowPositions, len(keys.RowPolicies), len(keys.Converters))
	for i := range keys.RowPolicies {
		if positions[i] < 0 || positions[i] > len(keys.Converters) {
			e.loader.fail(e.lookup("qualitychecker.row.policy.positions"), "%d is not from 0 to %d, the number of converters", positions[i], len(keys.Converters))
		}
		if actions[i] == "ERR_FILE" && e.loader.settings["qualitychecker.row.err.file"] == nil {
			e.loader.fail(e.lookup("qualitychecker.row.policy.types"), "ERR_FILE needs a place for the rows; set qualitychecker.row.err.file")
		}
	}
	for position := range len(keys.Converters) + 1 {
		for i, name := range keys.RowPolicies {
			if positions[i] == position {
				to.CheckRows(choose[qualitycheck.RowPolicy](&e, kindRowPolicy, name, e.lookup("qualitychecker.row.policies")), actionOf(actions[i]))
			}
		}
		if position < len(keys.Converters) {
			to.Convert(choose[converter.Converter](&e, kindConverter, keys.Converters[position], e.lookup("converter.classes")))
			env.converted = true
		}
	}
	e.addCountPolicies("qualitychecker.task", keys.TaskPolicies, keys.TaskActions, func(p qualitycheck.TaskPolicy, a qualitycheck.Action) { to.CheckTask(p, a) })
}

func (e *Env) addCountPolicies(prefix string, names, actions []string, add func(qualitycheck.TaskPolicy, qualitycheck.Action)) {
	actions = each(e, prefix+".policy.types", actions, len(names), "FAIL")
	for i, name := range names {
		add(choose[qualitycheck.TaskPolicy](e, kindTaskPolicy, name, e.lookup(prefix+".policies")), actionOf(actions[i]))
	}
}

// each returns a value for each of n policies, from a list of n, one or none.
func each[T any](e *Env, key string, given []T, n int, fallback T) []T {
	switch {
	case len(given) == n:
		return given
	case n == 0:
		e.loader.warn(e.lookup(key), "it has no effect: no policies are listed")
	case len(given) == 1:
		fallback = given[0]
	case len(given) > 1:
		e.loader.fail(e.lookup(key), "it has %d values for %d policies; give one for each, or one for all", len(given), n)
	}
	all := make([]T, n)
	for i := range all {
		all[i] = fallback
	}
	return all
}

func actionOf(name string) qualitycheck.Action {
	switch name {
	case "ERR_FILE":
		return qualitycheck.Reject
	case "OPTIONAL":
		return qualitycheck.Warn
	}
	return qualitycheck.Fail
}

func (e *Env) addSinks(b *runtime.Builder) map[string]Sink {
	keys := Read[forkKeys](e)
	if keys.Branches < 0 || keys.Branches > fork.MaxBranches {
		e.loader.fail(e.lookup("fork.branches"), "a fork has 1 to %d branches", fork.MaxBranches)
		return nil
	}
	if keys.Branches == 0 && keys.Operator == "" {
		sink := e.sink()
		b.To(sink.Writer, sink.Publisher)
		return map[string]Sink{"main": sink}
	}
	sinks := map[string]Sink{}
	branches := make([]*runtime.Branch, max(keys.Branches, 1))
	e.loader.branches = map[string]*Env{}
	for i := range branches {
		env := *e
		env.branch = fmt.Sprintf(".%d", i)
		env.converted = e.converted || keys.Operator != "" && fold(keys.Operator) != "all"
		name := fmt.Sprintf("fork_%d", i)
		if len(branches) == 1 {
			name = "main"
		}
		name = cmp.Or(Read[branchKeys](&env).Name, name)
		if e.loader.branches[name] != nil {
			e.loader.fail(env.lookup("fork.branch.name"), "two branches are named %q", name)
		}
		env.Branch, e.loader.branches[name] = name, &env
		branches[i] = runtime.NewBranch(name)
		addStages(&env, branches[i])
		sinks[name] = env.sink()
		branches[i].To(sinks[name].Writer, sinks[name].Publisher)
	}
	operator := fork.All()
	if keys.Operator != "" && fold(keys.Operator) != "all" {
		operator = choose[fork.ForkOperator](e, kindFork, keys.Operator, e.lookup("fork.operator.class"))
	}
	b.Fork(operator, branches...)
	return sinks
}

func (e *Env) sink() Sink {
	return choose[Sink](e, kindSink, cmp.Or(Read[sinkKeys](e).Class, "files"), e.lookup("writer.builder.class"))
}
