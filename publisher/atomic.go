package publisher

import "context"

// Atomic returns an exactly-once publisher for a sink that can store rows and a
// marker in one step, such as a database. Pair it with writer.Spool.
//
// marker is Marked.Marker. load is called for commits that the sink lacks. In one
// transaction it must move the marker named commit.Sink from commit.Previous to
// commit.ID (and fail if it finds another), empty the datasets in commit.Replace,
// and store commit.Records.
func Atomic(marker func(ctx context.Context, sink string) (string, error), load func(ctx context.Context, commit Commit) error) DataPublisher {
	return atomic{marker, load}
}

type atomic struct {
	marker func(context.Context, string) (string, error)
	load   func(context.Context, Commit) error
}

func (a atomic) Marker(ctx context.Context, sink string) (string, error) { return a.marker(ctx, sink) }

func (a atomic) Publish(ctx context.Context, commit Commit) error {
	marker, err := a.marker(ctx, commit.Sink)
	if err != nil {
		return err
	}
	if done, err := commit.Check(marker); done || err != nil {
		return err
	}
	return a.load(ctx, commit)
}

// Func is a function that is a DataPublisher. It has no marker, so its branch is
// at-least-once.
type Func func(ctx context.Context, commit Commit) error

// Publish calls f.
func (f Func) Publish(ctx context.Context, commit Commit) error { return f(ctx, commit) }
