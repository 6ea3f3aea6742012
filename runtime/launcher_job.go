package runtime

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"reflect"
	"slices"

	"github.com/weir-ingest/weir/internal/names"
	"github.com/weir-ingest/weir/storage"
)

// Define adds a part to the job's Definition: what its stages' names do not show,
// such as the version of the application's code. Give it no secret.
func (b *Builder) Define(name, value string) *Builder {
	if b.defined == nil {
		b.defined = map[string]string{}
	}
	b.defined[name] = value
	return b
}

// Definition returns a short digest of each part of the job on which a coordinator
// and its workers must agree: the stages, the policies, and what Define was given.
func (j *Job) Definition() map[string]string {
	digests := map[string]string{}
	add := func(name string, parts ...any) {
		sum := sha256.Sum256(fmt.Appendln(nil, parts...))
		digests[name] = fmt.Sprintf("%x", sum[:4])
	}
	for name, value := range j.defined {
		add(name, value)
	}
	stages, policies := slices.Clone(j.layout), j.trunk.verdicts()
	for i, b := range j.branches {
		// A sink's name is its path, and whether that is the same place is found out otherwise.
		stages[b.writeAt()].Name = fmt.Sprintf("%T %T", b.writer, j.sinks[i].publisher)
		policies = append(policies, b.verdicts()...)
	}
	add("the stages", stages, j.rejects != nil)
	add("the policies", policies)
	add("job.commit.policy", j.config.Commit)
	add("source.schema.drift", j.config.Drift)
	add("task.executionMode", j.config.Continuous)
	return digests
}

// verdicts describes the lane's policies, and what breaking each does.
func (l lane) verdicts() (all []string) {
	for _, s := range l.stages {
		all = append(all, fmt.Sprint(s.action))
	}
	for _, p := range l.policies {
		all = append(all, fmt.Sprint(l.name, describe(p.policy), p.action))
	}
	return all
}

// Config returns the job's Config, with the defaults filled in.
func (j *Job) Config() Config { return j.config }

// Staging returns the places that a worker must share with its coordinator: the
// spool, which is nil if the job has none, and the sinks' own.
func (j *Job) Staging() (spool storage.FS, sinks []storage.FS) {
	return j.spool, j.stagingPlaces(false)
}

// stagingPlaces lists the sinks' staging places and, if asked, the spool, each once.
func (j *Job) stagingPlaces(withSpool bool) (places []storage.FS) {
	add := func(place storage.FS) {
		if place != nil && (!reflect.ValueOf(place).Comparable() || !slices.Contains(places, place)) {
			places = append(places, place)
		}
	}
	for _, k := range j.sinks {
		add(k.staging)
	}
	if withSpool {
		add(j.spool)
	}
	return places
}

// remote reports whether tasks may run in other processes.
func (j *Job) remote() bool { _, local := j.launcher.(pool); return !local }

func (j *Job) scratchFolder() string { return storage.Private + "/launch/" + j.tag }

// listScratch lists the files that launchers wrote, and then their folders: in some
// places an object that is swapped is one.
func (j *Job) listScratch(ctx context.Context, place storage.FS) (files []string, err error) {
	if !j.remote() {
		return nil, nil
	}
	err = place.List(ctx, j.scratchFolder(), true, func(info storage.Info) error {
		files = append(files, info.Name)
		return nil
	})
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return append(files, names.Folders(files, j.scratchFolder())...), err
}
