package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
)

func TestLargeOrdersAreCopiedOnce(t *testing.T) {
	cluster := kfake.MustCluster(kfake.SeedTopics(1, "orders", "large-orders"))
	defer cluster.Close()
	client, err := kgo.NewClient(kgo.SeedBrokers(cluster.ListenAddrs()...), kgo.DefaultProduceTopic("orders"), kgo.ConsumeTopics("large-orders"))
	require.NoError(t, err)
	defer client.Close()
	const large = `{"customer":"b","cents":25000}`
	require.NoError(t, client.ProduceSync(t.Context(), kgo.StringRecord(`{"customer":"a","cents":99}`), kgo.StringRecord(large)).FirstErr())

	dir := t.TempDir()
	for _, want := range []int64{1, 0} {
		receipt, err := run(t.Context(), cluster.ListenAddrs()[0], dir)
		require.NoError(t, err)
		require.Equal(t, want, receipt.Written)
	}
	got := client.PollFetches(t.Context()).Records()
	require.Len(t, got, 1)
	assert.Equal(t, []string{"b", large}, []string{string(got[0].Key), string(got[0].Value)})
}
