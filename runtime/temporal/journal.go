package temporal

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	"github.com/weir-ingest/weir/runtime"
	"github.com/weir-ingest/weir/storage"
)

// journal has a task's essential reports, and is the only way in which they reach the
// run. It changes by compare-and-swap, and each attempt begins with a write: so from
// then on the attempt that it replaces can add nothing.
type journal struct {
	Owner   [2]int           `json:"owner"` // the workflow's start, and the attempt in it
	Reports []runtime.Report `json:"reports"`

	place         storage.FS
	name, version string
}

var errReplaced = errors.New("another worker has taken the task over")

func loadJournal(ctx context.Context, place storage.FS, name string) (*journal, error) {
	data, version, err := place.Load(ctx, name)
	j := &journal{place: place, name: name, version: version}
	if err == nil && version != "" {
		err = json.Unmarshal(data, j)
	}
	return j, err
}

func (j *journal) ended() bool { return len(j.Reports) > 0 && j.Reports[len(j.Reports)-1].Last() }

func (j *journal) claim(ctx context.Context, owner [2]int) error {
	if slices.Compare(owner[:], j.Owner[:]) <= 0 {
		return errReplaced
	}
	j.Owner = owner
	return j.add(ctx)
}

func (j *journal) add(ctx context.Context, reports ...runtime.Report) error {
	j.Reports = append(j.Reports, reports...)
	data, err := json.Marshal(j)
	if err == nil {
		j.version, err = j.place.Swap(ctx, j.name, j.version, data)
	}
	if errors.Is(err, storage.ErrConflict) {
		return errReplaced
	}
	return err
}
