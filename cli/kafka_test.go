package cli_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir-ingest/weir/cli"
	"github.com/weir-ingest/weir/internal/testenv"
)

// kafkaWith starts a cluster whose topic "events" has the values.
func kafkaWith(t *testing.T, values ...string) (brokers string, consumer *kgo.Client) {
	cluster := kfake.MustCluster(kfake.SeedTopics(1, "events"))
	t.Cleanup(cluster.Close)
	client, err := kgo.NewClient(kgo.SeedBrokers(cluster.ListenAddrs()...), kgo.DefaultProduceTopic("events"),
		kgo.ConsumeTopics("events"), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	require.NoError(t, err)
	t.Cleanup(client.Close)
	for _, v := range values {
		require.NoError(t, client.ProduceSync(t.Context(), kgo.StringRecord(v)).FirstErr())
	}
	return strings.Join(cluster.ListenAddrs(), ","), client
}

// runKafkaJob returns how many records a run of the job file wrote.
func runKafkaJob(t *testing.T, path string) int {
	var stdout, stderr strings.Builder
	require.Zero(t, cli.Run(t.Context(), cli.NewRegistry(), []string{"run", path, "--json"}, &stdout, &stderr), &stderr)
	var receipt struct{ Written int }
	require.NoError(t, json.Unmarshal([]byte(stdout.String()), &receipt))
	return receipt.Written
}

func TestKafkaToParquet(t *testing.T) {
	path, out := testenv.Shared(t, "jobs/kafka.pull"), t.TempDir()
	brokers, _ := kafkaWith(t, `{"id":7205759403792793601,"v":5}`, `{"id":2,"v":5.75,"tag":"x"}`)
	for name, value := range map[string]string{"BROKERS": brokers, "TOPIC": "events", "OUT": out, "WEIR_WORK_DIR": t.TempDir()} {
		t.Setenv(name, value)
	}
	assert.Equal(t, 2, runKafkaJob(t, path))
	assert.Zero(t, runKafkaJob(t, path))
	assert.Equal(t, "[(7205759403792793601, 5.0, None), (2, 5.75, 'x')]", testenv.Python(t,
		`import sys, duckdb; print(duckdb.read_parquet(sys.argv[1] + '/events/*.parquet').fetchall())`, out))
}

func TestKafkaToAnotherCluster(t *testing.T) {
	from, _ := kafkaWith(t, "\x0e") // 7 in Avro
	to, consumer := kafkaWith(t)
	dir := t.TempDir()
	t.Setenv("WEIR_WORK_DIR", dir)
	path := filepath.Join(dir, "copy.pull")
	require.NoError(t, os.WriteFile(path, fmt.Appendf(nil, `
job.name=copy
source.class=kafka
kafka.brokers=%s
kafka.columns=offset
source.format=avro
source.schema={"type":"record","name":"R","fields":[{"name":"id","type":"long"}]}
fork.branches=1
writer.builder.class=kafka
kafka.brokers.0=%s
writer.kafka.keyField=id
`, from, to), 0o600))
	require.Equal(t, 1, runKafkaJob(t, path))
	got := consumer.PollFetches(t.Context()).Records()
	require.Len(t, got, 1)
	assert.Equal(t, []string{"7", `{"kafka_offset":0,"id":7}`}, []string{string(got[0].Key), string(got[0].Value)})
}
