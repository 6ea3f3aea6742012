// Package publisher has the interface that makes staged output visible, the
// publisher for directories, and one for sinks that have transactions.
//
// Exactly-once rests on the marker: each sink holds the id of the job's last
// commit to it, and publishing moves it by compare-and-swap.
package publisher

import (
	"context"
	"errors"
	"fmt"
	"iter"

	"github.com/weir-ingest/weir/internal/spool"
	"github.com/weir-ingest/weir/record"
	"github.com/weir-ingest/weir/state"
	"github.com/weir-ingest/weir/storage"
)

// DataPublisher makes a branch's staged output visible. Making one does no I/O.
// If it is an io.Closer, the job's Close closes it. Unless it is Marked, its
// branch is at-least-once.
type DataPublisher interface {
	// Publish is called after the commit point, for commits that have something for
	// the branch. After a crash or an error it is called again with the same commit,
	// by any process, and a run that was paused may call it late. A Marked publisher
	// therefore starts from commit.Check.
	Publish(ctx context.Context, commit Commit) error
}

// Marked is implemented by publishers whose sink holds a marker.
type Marked interface {
	// Marker returns the id of the last commit under the name (see Commit.Sink), or
	// "" if there was none. It changes nothing.
	Marker(ctx context.Context, sink string) (string, error)
}

// Stager is implemented by publishers that reveal files, so that their writers
// stage in their place and not in the job's spool.
type Stager interface {
	Staging() storage.FS
}

// Preparer is implemented by publishers that want to be asked before the commit point.
type Preparer interface {
	// Prepare may add to commit.Remove. An error stops the commit, in every branch,
	// while nothing is decided: refuse here what Publish could never do. It makes
	// nothing visible.
	Prepare(ctx context.Context, commit *Commit) error
}

// Commit is what a publisher is to make visible.
type Commit struct {
	state.Commit
	// Staging is where the writers staged.
	Staging storage.FS
}

// ErrMarker says that a sink's marker is not the one that the job's state remembers.
var ErrMarker = errors.New("the sink's marker does not match the job's state")

// Check compares the marker that was found in the sink with the commit. The sink
// has the commit if done, and is ready for it if not; any third id is ErrMarker.
func (c Commit) Check(marker string) (done bool, err error) {
	if marker != c.ID && marker != c.Previous {
		return false, fmt.Errorf("%w: it is %q, and commit %s follows %q", ErrMarker, marker, c.ID, c.Previous)
	}
	return marker == c.ID, nil
}

// Records reads back what writer.Spool staged, in order. Each record is lent until
// the next, and its schema names its dataset. An error ends the sequence.
func (c Commit) Records(ctx context.Context) iter.Seq2[record.Record, error] {
	return func(yield func(record.Record, error) bool) {
		for _, staged := range c.Staged {
			for rec, err := range spool.Read(ctx, c.Staging, staged.File.Name) {
				if !yield(rec, err) || err != nil {
					return
				}
			}
		}
	}
}
