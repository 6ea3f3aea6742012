// Package handover gives tasks to another process, which first makes sure that it has
// the same job and sees the same places.
package handover

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/weir-ingest/weir/runtime"
	"github.com/weir-ingest/weir/storage"
)

const version = 1

// Lot is some tasks of a batch. It travels as JSON.
type Lot struct {
	Version    int               `json:"version"`
	Definition map[string]string `json:"definition"`
	Probe      string            `json:"probe"` // the name of an object in each shared place
	Tasks      runtime.Tasks     `json:"tasks"`
}

func places(job *runtime.Job) []storage.FS {
	spool, sinks := job.Staging()
	if spool != nil {
		sinks = append(sinks, spool)
	}
	return sinks
}

// Begin marks the places that workers must see, and returns a Lot without tasks.
func Begin(ctx context.Context, batch runtime.Batch) (Lot, error) {
	lot := Lot{Version: version, Definition: batch.Job.Definition(), Probe: batch.Scratch + "-probe"}
	for _, place := range places(batch.Job) {
		// Two of them may be one place.
		if _, err := place.Swap(ctx, lot.Probe, "", []byte(batch.Run)); err != nil && !errors.Is(err, storage.ErrConflict) {
			return lot, err
		}
	}
	return lot, nil
}

// Refusal is why a worker can never run a lot.
type Refusal string

func (r Refusal) Error() string { return string(r) }

// Unseen is the Refusal for a place.
func Unseen(place storage.FS) Refusal {
	return Refusal(fmt.Sprintf("it does not see what the run wrote to %v; put state.store.dir, the rejects and the output on storage that all share, under one path", place))
}

// Check returns a Refusal unless the job is the lot's, and sees its places.
func (l Lot) Check(ctx context.Context, job *runtime.Job) error {
	if l.Version != version {
		return Refusal("it has another version of Weir")
	}
	own, all := job.Definition(), map[string]string{}
	maps.Copy(all, own)
	maps.Copy(all, l.Definition)
	differing := slices.DeleteFunc(slices.Sorted(maps.Keys(all)), func(part string) bool { return own[part] == l.Definition[part] })
	if len(differing) > 0 {
		return Refusal("its copy of the job differs in " + strings.Join(differing, ", "))
	}
	for _, place := range places(job) {
		if _, found, err := place.Load(ctx, l.Probe); err != nil {
			return err
		} else if found == "" {
			return Unseen(place)
		}
	}
	return nil
}
