package main

import (
	"context"
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-ingest/weir/publisher"
	"github.com/weir-ingest/weir/weirtest"
	"github.com/weir-ingest/weir/writer"
)

func TestRun(t *testing.T) {
	out := t.TempDir()
	for _, want := range []int64{7, 0} {
		receipt, err := run(t.Context(), "../quickstart/orders", out)
		require.NoError(t, err)
		assert.Equal(t, want, receipt.Written)
	}
}

func TestTheSinkConforms(t *testing.T) {
	require.NoError(t, weirtest.CheckSink(t.Context(), func(context.Context) (weirtest.SinkTrial, error) {
		db, err := open(t.TempDir())
		t.Cleanup(func() { assert.NoError(t, db.Close()) })
		return weirtest.SinkTrial{
			New: func() (writer.DataWriterBuilder, publisher.DataPublisher) { return writer.Spool(), documents(db) },
			IDs: func(ctx context.Context) (ids []int64, err error) {
				var list []byte
				if err := db.QueryRowContext(ctx, `SELECT json_group_array(body ->> 'id') FROM documents`).Scan(&list); err != nil {
					return nil, err
				}
				err = json.Unmarshal(list, &ids)
				return ids, err
			},
		}, err
	}))
}
