// Package weirtest tests pipelines and components.
//
// NewJob, Source and Sink run a whole pipeline in memory. CheckSource, CheckSink,
// CheckStore, CheckStorage and CheckReader hold a component to its contract, and
// CheckCrashes holds a job to exactly-once. Like testing/fstest they return an
// error that says what is wrong.
package weirtest

import (
	"context"
	"slices"
	"strconv"
	"sync"

	"github.com/weir-ingest/weir/extractor"
	"github.com/weir-ingest/weir/publisher"
	"github.com/weir-ingest/weir/record"
	"github.com/weir-ingest/weir/runtime"
	"github.com/weir-ingest/weir/source"
	"github.com/weir-ingest/weir/state"
	"github.com/weir-ingest/weir/storage"
	"github.com/weir-ingest/weir/writer"
)

// NewJob begins a job named "test" with its state and its rejects in memory.
func NewJob(src source.Source) *runtime.Builder {
	return runtime.NewJob("test").Source(src).State(state.Memory()).Rejects(new(storage.Memory))
}

// Source is an incremental source of structs, or of values of record.Record.
type Source[T any] struct {
	source.Source
	mu   sync.Mutex
	rows []T
}

// NewSource returns a source that holds the rows.
func NewSource[T any](rows ...T) *Source[T] {
	s := &Source[T]{rows: slices.Clone(rows)}
	s.Source = source.Func(s.read)
	return s
}

// Add adds rows for the next run.
func (s *Source[T]) Add(rows ...T) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.rows = append(s.rows, rows...)
}

func (s *Source[T]) read(_ context.Context, since []byte, out extractor.Output) error {
	s.mu.Lock()
	rows := s.rows
	s.mu.Unlock()
	done, _ := strconv.Atoi(string(since)) // 0 in the first run
	emit, err := extractor.Structs[T](out)
	if emitRecord, ok := any(out.Emit).(func(T) error); ok {
		emit, err = emitRecord, nil
	}
	for i := done; i < len(rows) && err == nil; i++ {
		if err = emit(rows[i]); err == nil {
			err = out.Advance(strconv.AppendInt(nil, int64(i+1), 10))
		}
	}
	return err
}

// Sink is an exactly-once sink in memory. It is both writer and publisher, so give
// it twice to To. The zero Sink is ready.
type Sink struct {
	mu      sync.Mutex
	markers map[string]string
	records []record.Record
}

// Build implements writer.DataWriterBuilder.
func (s *Sink) Build(ctx context.Context, target writer.Target) (writer.DataWriter, error) {
	return writer.Spool().Build(ctx, target)
}

// Marker implements publisher.Marked.
func (s *Sink) Marker(_ context.Context, sink string) (string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.markers[sink], nil
}

// Publish implements publisher.DataPublisher.
func (s *Sink) Publish(ctx context.Context, commit publisher.Commit) error {
	return publisher.Atomic(s.Marker, s.load).Publish(ctx, commit)
}

func (s *Sink) load(ctx context.Context, commit publisher.Commit) error {
	var added []record.Record
	for rec, err := range commit.Records(ctx) {
		if err != nil {
			return err
		}
		added = append(added, rec.Clone())
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if done, err := commit.Check(s.markers[commit.Sink]); done || err != nil {
		return err
	}
	if s.markers == nil {
		s.markers = map[string]string{}
	}
	s.records = slices.DeleteFunc(s.records, func(rec record.Record) bool { return slices.Contains(commit.Replace, rec.Schema.Dataset()) })
	s.records, s.markers[commit.Sink] = append(s.records, added...), commit.ID
	return nil
}

// Records returns what was published to the datasets, or to all, in order. Each
// record's schema names its dataset.
func (s *Sink) Records(datasets ...string) []record.Record {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(s.records), func(rec record.Record) bool {
		return len(datasets) > 0 && !slices.Contains(datasets, rec.Schema.Dataset())
	})
}

// Lines returns Records as JSON objects.
func (s *Sink) Lines(datasets ...string) []string {
	var lines []string
	for _, rec := range s.Records(datasets...) {
		lines = append(lines, rec.String())
	}
	return lines
}

// Rows returns a sink's Records as structs.
func Rows[T any](s *Sink, datasets ...string) ([]T, error) {
	binding, err := record.Bind[T]()
	if err != nil {
		return nil, err
	}
	records := s.Records(datasets...)
	rows := make([]T, len(records))
	var read func(record.Record, *T) error
	for i, rec := range records {
		if i == 0 || rec.Schema != records[i-1].Schema {
			if read, err = binding.Reader(rec.Schema); err != nil {
				return nil, err
			}
		}
		if err := read(rec, &rows[i]); err != nil {
			return nil, err
		}
	}
	return rows, nil
}
