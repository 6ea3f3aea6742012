// Package state has what a job remembers between runs (work units, watermarks,
// commits) and the stores that keep it.
package state

import (
	"context"
	"io"

	"github.com/weir-ingest/weir/record"
	"github.com/weir-ingest/weir/storage"
)

// WorkUnit is a piece of a source that one extractor reads: a file, a range of a
// table, a partition of a topic. It is plain data, and holds no secret.
type WorkUnit struct {
	// Key names the unit's watermark. It is unique in a plan and stable between runs.
	Key string `json:"key"`
	// Dataset is where the unit's records belong. Empty means the job's name.
	Dataset string `json:"dataset,omitempty"`
	// Size is the expected number of bytes. Small units are packed into one task;
	// a unit of unknown size, 0, is a task of its own.
	Size int64 `json:"size,omitempty"`
	// Start is the watermark after which to read; nil is the beginning. The source
	// sets it. To resume, the runtime moves it to a value given to Advance.
	Start []byte `json:"start,omitempty"`
	// End is the unit's upper bound, and whatever else its extractor must know.
	// Only the source reads it.
	End []byte `json:"end,omitempty"`
}

// Watermark says how far a source has been published.
type Watermark struct {
	Dataset string `json:"dataset,omitempty"` // with which it commits, and is reset; empty means the job's name
	Value   []byte `json:"value"`             // only the source reads it; nil in a change means delete
}

// Snapshot is what a source may know of earlier runs. It is read-only.
type Snapshot struct {
	Job        string
	Watermarks map[string]Watermark // by unit key
	// Unfinished are the units that an earlier plan had and that were not read to
	// their end, although the plan's changes to the watermarks were committed.
	// Start is where each stopped. A source that still wants them plans them again.
	Unfinished []WorkUnit
	Schemas    map[string]*record.Schema // by dataset
}

// Plan is the work of one run.
type Plan struct {
	Units []WorkUnit
	// Set has watermarks to set, and to drop where Value is nil. Each is committed
	// with the first commit of its dataset, before any that a unit advances.
	Set map[string]Watermark
	// Replace names datasets whose earlier content this run's output replaces.
	// Empty stands for the job's name, here and in Schemas.
	Replace []string
	// Schemas declares datasets' schemas. Records are converted to the declared
	// types, which never widen. Other columns follow the job's drift policy.
	Schemas map[string]*record.Schema
	// Sample asks the runtime to read the first rows of a few units beforehand,
	// for each dataset that has no schema yet. Sources that infer types set it.
	Sample bool
}

// Staged is output that is durable but not yet visible. It is plain data.
type Staged struct {
	Dataset string         `json:"dataset"`
	File    storage.Staged `json:"file,omitzero"`
	Records int64          `json:"records"`
	// Extra is whatever else a writer tells its publisher.
	Extra []byte `json:"extra,omitempty"`
}

// Commit is one branch's share of a commit.
type Commit struct {
	// Sink is the name under which the sink keeps the marker of this job and branch.
	Sink string `json:"sink"`
	// ID is the marker after this commit. Previous is the marker before it, and
	// is empty if there was none.
	ID       string `json:"id"`
	Previous string `json:"previous,omitempty"`
	// Staged is in the order of the plan, then of emission.
	Staged []Staged `json:"staged,omitempty"`
	// Replace names the datasets whose earlier content is to go, even if nothing is staged.
	Replace []string `json:"replace,omitempty"`
	// Remove lists the files that are to go, for sinks that have files.
	Remove []string `json:"remove,omitempty"`
}

// Store keeps the state of jobs. It does not look inside what it keeps. It is
// safe for concurrent use, by several processes too.
type Store interface {
	// Lock takes the job's lock, as storage.Locker does.
	Lock(ctx context.Context, job string) (io.Closer, error)
	// Load returns the job's state as of one moment; it is the caller's to change.
	// A job without state has the zero Saved.
	Load(ctx context.Context, job string) (Saved, error)
	// Swap replaces the job's Head, sets the given Watermarks and deletes those
	// whose Value is nil, all at once and durably, if the stored version is still
	// change.Version. Otherwise it returns storage.ErrConflict. Its cost should not
	// grow with the watermarks that it leaves alone. A version is never used twice,
	// even after the state was lost. Other errors do not prove that nothing changed.
	Swap(ctx context.Context, job string, change Saved) (version string, err error)
}

// Saved is a job's stored state, or a change to it.
type Saved struct {
	Version    string // empty if there is no state
	Head       []byte // the runtime's record, in JSON
	Watermarks map[string]Watermark
}
