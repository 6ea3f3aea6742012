package weirtest_test

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-ingest/weir/extractor"
	"github.com/weir-ingest/weir/format"
	"github.com/weir-ingest/weir/format/json"
	"github.com/weir-ingest/weir/internal/formattest"
	"github.com/weir-ingest/weir/publisher"
	"github.com/weir-ingest/weir/runtime"
	"github.com/weir-ingest/weir/source"
	"github.com/weir-ingest/weir/state"
	"github.com/weir-ingest/weir/storage"
	"github.com/weir-ingest/weir/weirtest"
	"github.com/weir-ingest/weir/writer"
)

type numbered struct {
	ID int64 `weir:"id"`
}

// counting returns the setup of a source over the ids up to a growing last one.
func counting(read func(since, last int64, emit func(numbered) error, out extractor.Output) error) func(context.Context) (weirtest.SourceTrial, error) {
	return func(context.Context) (weirtest.SourceTrial, error) {
		var last int64
		return weirtest.SourceTrial{
			Add: func(_ context.Context, ids []int64) error { last = ids[len(ids)-1]; return nil },
			New: func() source.Source {
				return source.Func(func(_ context.Context, since []byte, out extractor.Output) error {
					from, _ := strconv.ParseInt(string(since), 10, 64)
					emit, _ := extractor.Structs[numbered](out)
					return read(from, last, emit, out)
				})
			},
		}, nil
	}
}

func TestBuiltInSourcesConform(t *testing.T) {
	assert.NoError(t, weirtest.CheckSource(t.Context(), func(context.Context) (weirtest.SourceTrial, error) {
		src := weirtest.NewSource[numbered]()
		return weirtest.SourceTrial{New: func() source.Source { return src }, Add: func(_ context.Context, ids []int64) error {
			for _, id := range ids {
				src.Add(numbered{id})
			}
			return nil
		}}, nil
	}))
	assert.NoError(t, weirtest.CheckSource(t.Context(), func(context.Context) (weirtest.SourceTrial, error) {
		in := new(storage.Memory)
		return weirtest.SourceTrial{
			New: func() source.Source { return source.Files(in, source.FilesConfig{Decoder: json.Decoder{}}) },
			Add: func(_ context.Context, ids []int64) error {
				for _, id := range ids { // new files, and files that grow
					name := fmt.Sprint(id/5, ".jsonl")
					in.WriteFile(name, fmt.Appendf(in.Files()[name], "{\"id\":%d}\n", id))
				}
				return nil
			},
		}, nil
	}))
}

func TestCheckSourceFindsWrongSources(t *testing.T) {
	for breach, read := range map[string]func(since, last int64, emit func(numbered) error, out extractor.Output) error{
		"reading what is new: in a run with nothing new": func(_, last int64, emit func(numbered) error, _ extractor.Output) (err error) {
			for id := int64(1); id <= last && err == nil; id++ {
				err = emit(numbered{id})
			}
			return err
		},
		"resuming": func(since, last int64, emit func(numbered) error, out extractor.Output) (err error) { // advances too far
			for id := since + 1; id <= last && err == nil; id++ {
				if err = emit(numbered{id}); err == nil {
					err = out.Advance(fmt.Append(nil, last))
				}
			}
			return err
		},
		"errors from Emit": func(since, last int64, emit func(numbered) error, out extractor.Output) error {
			for id := since + 1; id <= last; id++ {
				_ = emit(numbered{id})
			}
			return out.Advance(fmt.Append(nil, last))
		},
	} {
		assert.ErrorContains(t, weirtest.CheckSource(t.Context(), counting(read)), breach)
	}
}

func TestCheckSourceFindsALeak(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		err := weirtest.CheckSource(t.Context(), counting(func(since, last int64, emit func(numbered) error, out extractor.Output) (err error) {
			go func() { <-t.Context().Done() }()
			for id := since + 1; id <= last && err == nil; id++ {
				err = emit(numbered{id})
			}
			if err == nil {
				err = out.Advance(fmt.Append(nil, last))
			}
			return err
		}))
		require.ErrorContains(t, err, "closing: a goroutine is still running")
		assert.True(t, strings.HasPrefix(err.Error(), "closing"), "and nothing else: %v", err)
	})
}

func idsOf(sink *weirtest.Sink) func(context.Context) ([]int64, error) {
	return func(context.Context) (ids []int64, _ error) {
		for _, rec := range sink.Records() {
			ids = append(ids, rec.Get("id").Int())
		}
		return ids, nil
	}
}

func TestBuiltInSinksConform(t *testing.T) {
	assert.NoError(t, weirtest.CheckSink(t.Context(), func(context.Context) (weirtest.SinkTrial, error) {
		sink := new(weirtest.Sink)
		return weirtest.SinkTrial{New: func() (writer.DataWriterBuilder, publisher.DataPublisher) { return sink, sink }, IDs: idsOf(sink)}, nil
	}))
	assert.NoError(t, weirtest.CheckSink(t.Context(), func(context.Context) (weirtest.SinkTrial, error) {
		out := new(storage.Memory)
		return weirtest.SinkTrial{
			New: func() (writer.DataWriterBuilder, publisher.DataPublisher) {
				return writer.Files(json.Encoder{}, writer.FilesConfig{}), publisher.Directory(out)
			},
			IDs: func(ctx context.Context) (ids []int64, _ error) {
				for name, data := range out.Files() {
					read, err := formattest.Decode(ctx, json.Decoder{}, format.InputOf(name, data))
					if err != nil {
						return nil, err
					}
					for _, rec := range read.Records {
						ids = append(ids, rec.Get("id").Int())
					}
				}
				return ids, nil
			},
		}, nil
	}))
}

// careless is a sink with a marker that it does not look at before it stores rows.
type careless struct {
	mu      sync.Mutex
	markers map[string]string
	ids     []int64
}

func (c *careless) Marker(_ context.Context, sink string) (string, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.markers[sink], nil
}

func (c *careless) Publish(ctx context.Context, commit publisher.Commit) error {
	var ids []int64
	for rec, err := range commit.Records(ctx) {
		if err != nil {
			return err
		}
		ids = append(ids, rec.Get("id").Int())
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.ids, c.markers = append(c.ids, ids...), map[string]string{commit.Sink: commit.ID}
	return nil
}

func TestCheckSinkFindsAWrongSink(t *testing.T) {
	err := weirtest.CheckSink(t.Context(), func(context.Context) (weirtest.SinkTrial, error) {
		sink := new(careless)
		return weirtest.SinkTrial{
			New: func() (writer.DataWriterBuilder, publisher.DataPublisher) { return writer.Spool(), sink },
			IDs: func(context.Context) ([]int64, error) { return sink.ids, nil },
		}, nil
	})
	assert.ErrorContains(t, err, "markers: after publishing a commit twice")
	assert.ErrorContains(t, err, "replacing: ")
	assert.NotContains(t, err.Error(), "publishing: ")
}

func TestCheckCrashesFindsAWrongSink(t *testing.T) {
	for _, fault := range []weirtest.Fault{weirtest.Kill, weirtest.Fail, weirtest.Pause} {
		err := weirtest.CheckCrashes(t.Context(), func(context.Context) (weirtest.Trial, error) {
			src, sink := weirtest.NewSource(numbered{1}, numbered{2}), new(careless)
			return weirtest.Trial{
				Job: func(*weirtest.Process) *runtime.Builder { return weirtest.NewJob(src).To(writer.Spool(), sink) },
				Published: func(context.Context) ([]string, error) {
					return strings.Fields(strings.Trim(fmt.Sprint(sink.ids), "[]")), nil
				},
			}, nil
		}, weirtest.CrashConfig{Faults: []weirtest.Fault{fault}})
		assert.ErrorContains(t, err, "2 are repeated", fault)
	}
}

// unsynced is a writer that says its file is durable without making it so.
type unsynced struct{ writer.DataWriter }

func (unsynced) Commit(context.Context) ([]state.Staged, error) { return nil, nil }

type unsyncedFiles struct{ writer.DataWriterBuilder }

func (b unsyncedFiles) Build(ctx context.Context, target writer.Target) (writer.DataWriter, error) {
	w, err := b.DataWriterBuilder.Build(ctx, target)
	return unsynced{w}, err
}

func TestCheckCrashesFindsAWriterThatDoesNotCommit(t *testing.T) {
	err := weirtest.CheckCrashes(t.Context(), func(context.Context) (weirtest.Trial, error) {
		sink := new(weirtest.Sink)
		return weirtest.Trial{
			Job: func(*weirtest.Process) *runtime.Builder {
				return weirtest.NewJob(weirtest.NewSource(numbered{1})).To(unsyncedFiles{sink}, sink)
			},
			Published: func(context.Context) ([]string, error) { return sink.Lines(), nil },
			Want:      []string{`{"id":1}`},
		}, nil
	}, weirtest.CrashConfig{})
	assert.ErrorContains(t, err, "1 records are lost")
}
