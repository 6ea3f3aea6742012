package writer_test

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-ingest/weir/internal/formattest"
	"github.com/weir-ingest/weir/publisher"
	"github.com/weir-ingest/weir/record"
	"github.com/weir-ingest/weir/state"
	"github.com/weir-ingest/weir/writer"
)

func TestSpoolKeepsEveryTypeAndRejectsWhatItsCheckRefuses(t *testing.T) {
	schema, records := formattest.AllTypes()
	records[0].Change, records[0].Origin = record.Update, record.Origin{Source: "a.csv", Position: 7}
	var s sink
	w, err := writer.Spool(func(context.Context, writer.Target) (func(record.Record) error, error) {
		return func(rec record.Record) error {
			if rec.Get("flag").IsNull() {
				return errors.New("no flag")
			}
			return nil
		}, nil
	}).Build(t.Context(), s.target(schema))
	require.NoError(t, err)
	require.NoError(t, w.Write(t.Context(), records))
	staged, err := w.Commit(t.Context())
	require.NoError(t, err)
	require.NoError(t, w.Close())
	assert.Equal(t, []string{"no flag"}, s.reasons)

	n := 0
	for rec, err := range (publisher.Commit{Commit: state.Commit{Staged: staged}, Staging: s.fs}).Records(t.Context()) {
		require.NoError(t, err)
		assert.True(t, record.StructValue(records[n].Values...).Equal(record.StructValue(rec.Values...)), rec.String())
		assert.Equal(t, []any{records[n].Change, records[n].Origin, "d"}, []any{rec.Change, rec.Origin, rec.Schema.Dataset()})
		n++
	}
	assert.Equal(t, 2, n)
}

func TestSpoolWithoutRecordsLeavesNothing(t *testing.T) {
	var s sink
	w, err := writer.Spool().Build(t.Context(), s.target(pairs("a", "1")[0].Schema))
	require.NoError(t, err)
	staged, err := w.Commit(t.Context())
	require.NoError(t, err)
	require.NoError(t, w.Close())
	assert.Empty(t, staged)
	assert.Empty(t, s.files())
	s.requireNoStaging(t)
}

func TestSpoolCanRefuseASchema(t *testing.T) {
	refusal := errors.New("no such table")
	_, err := writer.Spool(func(context.Context, writer.Target) (func(record.Record) error, error) { return nil, refusal }).
		Build(t.Context(), new(sink).target(nil))
	assert.ErrorIs(t, err, refusal)
}
