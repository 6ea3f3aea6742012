package main

import (
	"strings"
	"testing"
	"time"

	"github.com/linkedin/goavro/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir-ingest/weir/internal/testenv"
)

func TestEventsLandInTheirHours(t *testing.T) {
	cluster := kfake.MustCluster(kfake.SeedTopics(2, "events.web", "events.app", "orders"))
	defer cluster.Close()
	producer, err := kgo.NewClient(kgo.SeedBrokers(cluster.ListenAddrs()...))
	require.NoError(t, err)
	defer producer.Close()
	codec, err := goavro.NewCodec(eventSchema)
	require.NoError(t, err)
	at := func(hour int) any {
		return goavro.Union("long.timestamp-millis", time.Date(2026, 1, 1, hour, 59, 0, 0, time.UTC))
	}
	for id, e := range []struct {
		topic string
		ts    any
		bot   bool
	}{{"events.web", at(5), false}, {"events.web", at(6), false}, {"events.app", at(5), false}, {"events.app", at(5), true}, {"events.app", nil, false}, {"orders", at(5), false}} {
		value, err := codec.BinaryFromNative(nil, map[string]any{
			"id": id, "ts": e.ts, "email": goavro.Union("string", "a@example.com"), "bot": e.bot, "page": map[string]any{"url": "/", "ms": 12},
		})
		require.NoError(t, err)
		require.NoError(t, producer.ProduceSync(t.Context(), &kgo.Record{Topic: e.topic, Value: value}).FirstErr())
	}

	o := options{brokers: strings.Join(cluster.ListenAddrs(), ","), topics: `events\..*`, out: t.TempDir()}
	job, err := newJob(o)
	require.NoError(t, err)
	defer job.Close()
	r, err := job.Run(t.Context())
	require.NoError(t, err)
	assert.Equal(t, []int64{5, 1, 1, 3}, []int64{r.Read, r.Filtered, r.Rejected, r.Written})
	r, err = job.Run(t.Context())
	require.NoError(t, err)
	assert.Zero(t, r.Commits)

	assert.Equal(t, "events.web ts_hour=2026-01-01-05 0 *** / 12\nevents.web ts_hour=2026-01-01-06 1 *** / 12\nevents.app ts_hour=2026-01-01-05 2 *** / 12",
		testenv.Python(t, `
import sys, duckdb
query = "select filename, id, email, page_url, page_ms from read_parquet(?, filename=true) order by id"
for name, *row in duckdb.execute(query, [sys.argv[1] + '/data/**/*.parquet']).fetchall():
    print(*name.split('/')[-3:-1], *row)
`, o.out))
}
