package weirtest

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/weir-ingest/weir/publisher"
	"github.com/weir-ingest/weir/record"
	"github.com/weir-ingest/weir/state"
	"github.com/weir-ingest/weir/storage"
	"github.com/weir-ingest/weir/writer"
)

// SinkTrial is an empty sink. It is given records of the dataset "test", with an
// integer column "id" and a string column "name".
type SinkTrial struct {
	// New makes the writer and the publisher. It is called many times, as by a program that restarts.
	New func() (writer.DataWriterBuilder, publisher.DataPublisher)
	// IDs returns the ids that a reader of the sink sees, in any order.
	IDs func(ctx context.Context) ([]int64, error)
	// AtLeastOnce says that the publisher has no marker, and NoReplace that it
	// cannot replace a dataset. The checks of those are left out.
	AtLeastOnce, NoReplace bool
}

// CheckSink tests a writer and its publisher against the contracts of their packages,
// and returns an error that lists what is wrong. setup is called for each check.
func CheckSink(ctx context.Context, setup func(context.Context) (SinkTrial, error)) error {
	on := func(name string, check func(*sinkCheck, context.Context) error) clause {
		return clause{name, func() error {
			trial, err := setup(ctx)
			if err != nil {
				return err
			}
			return check(&sinkCheck{SinkTrial: trial, name: "test/" + strings.ToLower(rand.Text())}, ctx)
		}}
	}
	return checkClauses(
		on("publishing", (*sinkCheck).publishing),
		on("markers", (*sinkCheck).markers),
		on("replacing", (*sinkCheck).replacing),
		on("closing", func(c *sinkCheck, ctx context.Context) error {
			return withoutLeaks(ctx, func(ctx context.Context) error { _, err := c.deliver(ctx, idsAfter(0, 3), nil); return err })
		}),
	)
}

type sinkCheck struct {
	SinkTrial
	name   string
	spool  storage.Memory
	marker string
}

// with calls fn on a new writer and publisher, and closes them.
func (c *sinkCheck) with(fn func(writer.DataWriterBuilder, publisher.DataPublisher, storage.FS) error) error {
	w, p := c.New()
	var staging storage.FS = &c.spool
	if stager, ok := p.(publisher.Stager); ok {
		staging = stager.Staging()
	}
	err := fn(w, p, staging)
	closed, ok := w.(io.Closer)
	if ok {
		err = errors.Join(err, closed.Close())
	}
	if closer, ok := p.(io.Closer); ok && fmt.Sprintf("%p", closer) != fmt.Sprintf("%p", closed) {
		err = errors.Join(err, closer.Close())
	}
	return err
}

// stage writes rows, from memory that is then overwritten, and returns a commit of them.
func (c *sinkCheck) stage(ctx context.Context, ids []int64, replace []string) (state.Commit, error) {
	schema := record.MustSchema(record.Field{Name: "id", Type: record.Type{Kind: record.Int64}}, record.Col("name", record.String))
	commit := state.Commit{Sink: c.name, ID: strings.ToLower(rand.Text()), Previous: c.marker, Replace: replace}
	err := c.with(func(builder writer.DataWriterBuilder, p publisher.DataPublisher, staging storage.FS) error {
		if len(ids) > 0 {
			w, err := builder.Build(ctx, writer.Target{
				Job: "test", Branch: "main", Dataset: "test", Schema: schema, Name: strings.ToLower(rand.Text()), Staging: staging,
				Reject: func(_ record.Record, reason error) error { return fmt.Errorf("a plain row was rejected: %w", reason) },
			})
			if err != nil {
				return err
			}
			lent := []record.Record{record.New(schema, record.Value{}, record.StringValue("row"))}
			for i := 0; i < len(ids) && err == nil; i++ {
				lent[0].Values[0] = record.Int64Value(ids[i])
				err = w.Write(ctx, lent)
				lent[0].Values[0] = record.Int64Value(-1)
			}
			if err == nil {
				commit.Staged, err = w.Commit(ctx)
			}
			if err := errors.Join(err, w.Close()); err != nil {
				return err
			}
		}
		prepared := publisher.Commit{Commit: commit, Staging: staging}
		if preparer, ok := p.(publisher.Preparer); ok {
			if err := preparer.Prepare(ctx, &prepared); err != nil {
				return err
			}
		}
		stored, err := json.Marshal(prepared.Commit)
		commit = state.Commit{}
		return errors.Join(err, json.Unmarshal(stored, &commit))
	})
	return commit, err
}

func (c *sinkCheck) publish(ctx context.Context, commit state.Commit) error {
	return c.with(func(_ writer.DataWriterBuilder, p publisher.DataPublisher, staging storage.FS) error {
		return p.Publish(ctx, publisher.Commit{Commit: commit, Staging: staging})
	})
}

func (c *sinkCheck) deliver(ctx context.Context, ids []int64, replace []string) (state.Commit, error) {
	commit, err := c.stage(ctx, ids, replace)
	if err == nil {
		err = c.publish(ctx, commit)
	}
	if !c.AtLeastOnce {
		c.marker = commit.ID
	}
	return commit, err
}

// expect fails with an earlier error, or if the sink does not show the ids.
func (c *sinkCheck) expect(ctx context.Context, when string, err error, want []int64) error {
	var got []int64
	if err == nil {
		got, err = c.IDs(ctx)
	}
	if err == nil {
		err = sameRows(got, want)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", when, err)
	}
	return nil
}

func (c *sinkCheck) publishing(ctx context.Context) error {
	_, err := c.deliver(ctx, idsAfter(0, 5), nil)
	if err := c.expect(ctx, "after a commit", err, idsAfter(0, 5)); err != nil {
		return err
	}
	_, err = c.stage(ctx, idsAfter(100, 2), nil)
	if err := c.expect(ctx, "with rows staged and not published", err, idsAfter(0, 5)); err != nil {
		return err
	}
	_, err = c.deliver(ctx, idsAfter(5, 3), nil)
	return c.expect(ctx, "after a second commit", err, idsAfter(0, 8))
}

func (c *sinkCheck) checkMarker(ctx context.Context) error {
	return c.with(func(_ writer.DataWriterBuilder, p publisher.DataPublisher, _ storage.FS) error {
		marked, ok := p.(publisher.Marked)
		if !ok {
			return errors.New("the publisher is not publisher.Marked; if that is meant, set AtLeastOnce")
		}
		got, err := marked.Marker(ctx, c.name)
		other, otherErr := marked.Marker(ctx, c.name+"-other")
		if err = errors.Join(err, otherErr); err == nil && (got != c.marker || other != "") {
			err = fmt.Errorf("the marker is %q, want %q, and that of another job is %q, want none", got, c.marker, other)
		}
		return err
	})
}

func (c *sinkCheck) markers(ctx context.Context) error {
	if c.AtLeastOnce {
		return nil
	}
	if err := c.checkMarker(ctx); err != nil {
		return err
	}
	rival, err := c.stage(ctx, idsAfter(100, 2), nil)
	if err != nil {
		return err
	}
	first, err := c.deliver(ctx, idsAfter(0, 3), nil)
	if err == nil {
		err = errors.Join(c.publish(ctx, first), c.checkMarker(ctx))
	}
	if err := c.expect(ctx, "after publishing a commit twice", err, idsAfter(0, 3)); err != nil {
		return err
	}
	err = wantError("Publish", c.publish(ctx, rival), publisher.ErrMarker)
	if err := c.expect(ctx, "after a commit that does not follow the marker", err, idsAfter(0, 3)); err != nil {
		return err
	}
	if _, err = c.deliver(ctx, idsAfter(3, 2), nil); err == nil {
		err = errors.Join(wantError("Publish", c.publish(ctx, first), publisher.ErrMarker), c.checkMarker(ctx))
	}
	return c.expect(ctx, "after an old commit came again, late", err, idsAfter(0, 5))
}

func (c *sinkCheck) replacing(ctx context.Context) error {
	if c.NoReplace {
		return nil
	}
	if _, err := c.deliver(ctx, idsAfter(0, 3), nil); err != nil {
		return err
	}
	commit, err := c.deliver(ctx, idsAfter(10, 2), []string{"test"})
	if err == nil {
		err = c.publish(ctx, commit)
	}
	if err := c.expect(ctx, "after a replacing commit, published twice", err, idsAfter(10, 2)); err != nil {
		return err
	}
	_, err = c.deliver(ctx, nil, []string{"test"})
	return c.expect(ctx, "after replacing with no rows", err, nil)
}
