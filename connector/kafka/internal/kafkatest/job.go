package kafkatest

import (
	"context"
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weir-ingest/weir/publisher"
	"github.com/weir-ingest/weir/record"
	"github.com/weir-ingest/weir/runtime"
	"github.com/weir-ingest/weir/source"
	"github.com/weir-ingest/weir/state"
	"github.com/weir-ingest/weir/storage"
	"github.com/weir-ingest/weir/weirtest"
	"github.com/weir-ingest/weir/writer"
)

// Job is a job into memory whose source is given anew for each run.
type Job struct {
	weirtest.Sink
	t       testing.TB
	store   state.Store
	rejects storage.Memory
}

// NewJob returns a job that has not run.
func NewJob(t testing.TB) *Job { return &Job{t: t, store: state.Memory()} }

// With builds the job around a source.
func (j *Job) With(src source.Source) *runtime.Job {
	job, err := runtime.NewJob("test").Source(src).State(j.store).Rejects(&j.rejects).To(&j.Sink, &j.Sink).
		Config(runtime.Config{Retries: -1}).Build()
	require.NoError(j.t, err)
	j.t.Cleanup(func() { require.NoError(j.t, job.Close()) })
	return job
}

// Run runs the job, which must succeed.
func (j *Job) Run(src source.Source) runtime.Receipt {
	j.t.Helper()
	receipt, err := j.With(src).Run(j.t.Context())
	require.NoError(j.t, err)
	return receipt
}

// Snapshot returns what the next run's Plan is given.
func (j *Job) Snapshot() state.Snapshot {
	saved, err := j.store.Load(j.t.Context(), "test")
	require.NoError(j.t, err)
	return state.Snapshot{Job: "test", Watermarks: saved.Watermarks}
}

// IDs returns the published values of the column "id".
func (j *Job) IDs(datasets ...string) []int {
	var ids []int
	for _, rec := range j.Records(datasets...) {
		ids = append(ids, int(rec.Get("id").Int()))
	}
	return ids
}

// Span returns the numbers from first to last.
func Span(first, last int) []int {
	var ids []int
	for id := first; id <= last; id++ {
		ids = append(ids, id)
	}
	return ids
}

// IDs returns the ids in a topic's JSON messages.
func (b *Broker) IDs(topic string) (ids []int64, err error) {
	for _, r := range b.Read(topic) {
		var row struct{ ID int64 }
		if err := json.Unmarshal(r.Value, &row); err != nil {
			return nil, err
		}
		ids = append(ids, row.ID)
	}
	return ids, nil
}

// Sink is a writer and its publisher.
type Sink interface {
	writer.DataWriterBuilder
	publisher.DataPublisher
}

// Deliver runs a new job that publishes the records.
func Deliver(ctx context.Context, sink Sink, records ...record.Record) (runtime.Receipt, error) {
	job, err := runtime.NewJob(Name()).Source(weirtest.NewSource(records...)).State(state.Memory()).Rejects(new(storage.Memory)).
		To(sink, sink).Config(runtime.Config{Backoff: 1}).Build()
	if err != nil {
		return runtime.Receipt{}, err
	}
	defer job.Close()
	return job.Run(ctx)
}
