package kafka_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"sync"
	"testing"

	"github.com/linkedin/goavro/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir-ingest/weir/connector/kafka"
	"github.com/weir-ingest/weir/connector/kafka/internal/kafkatest"
	"github.com/weir-ingest/weir/runtime"
)

// schemas is a registry with the two calls of Confluent's API that Weir makes.
type schemas struct {
	kafka.Registry
	mu       sync.Mutex
	texts    []string // the id is the index plus 1
	subjects []string
	status   int // of every answer, if set
}

func newRegistry(t *testing.T, texts ...string) *schemas {
	s := &schemas{texts: texts}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /schemas/ids/{id}", func(w http.ResponseWriter, r *http.Request) {
		if id, _ := strconv.Atoi(r.PathValue("id")); id >= 1 && id <= len(s.texts) {
			assert.NoError(t, json.NewEncoder(w).Encode(map[string]string{"schema": s.texts[id-1]}))
			return
		}
		http.Error(w, `{"error_code":40403,"message":"Schema not found"}`, http.StatusNotFound)
	})
	mux.HandleFunc("POST /subjects/{subject}/versions", func(w http.ResponseWriter, r *http.Request) {
		var body struct{ Schema string }
		assert.NoError(t, json.NewDecoder(r.Body).Decode(&body))
		if !slices.Contains(s.texts, body.Schema) {
			s.texts, s.subjects = append(s.texts, body.Schema), append(s.subjects, r.PathValue("subject"))
		}
		fmt.Fprintf(w, `{"id":%d}`, slices.Index(s.texts, body.Schema)+1)
	})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		defer s.mu.Unlock()
		if user, password, _ := r.BasicAuth(); user != s.Username || password != s.Password {
			w.WriteHeader(http.StatusUnauthorized)
		} else if s.status != 0 {
			w.WriteHeader(s.status)
		} else {
			mux.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(server.Close)
	s.Registry = kafka.Registry{URL: server.URL, Username: "weir", Password: "registry-secret"}
	return s
}

func (s *schemas) change(do func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	do()
}

const (
	version1 = `{"type":"record","name":"E","fields":[{"name":"id","type":"int"}]}`
	version2 = `{"type":"record","name":"E","fields":[{"name":"id","type":"long"},{"name":"tag","type":"string"}]}`
)

func avroRow(t *testing.T, frame []byte, schema string, row map[string]any) string {
	codec, err := goavro.NewCodec(schema)
	require.NoError(t, err)
	value, err := codec.BinaryFromNative(frame, row)
	require.NoError(t, err)
	return string(value)
}

func topicOf(t *testing.T, values ...string) (*kafkatest.Broker, string) {
	b := kafkatest.Fake(t)
	topic := b.Topic(1)
	for i, v := range values {
		b.Send(&kgo.Record{Topic: topic, Key: fmt.Append(nil, "k", i), Value: append([]byte{}, v...)})
	}
	return b, topic
}

func rejectsOf(t *testing.T, job *runtime.Job) (all []runtime.Reject) {
	for reject, err := range job.Rejects(t.Context()) {
		require.NoError(t, err)
		all = append(all, reject)
	}
	return all
}

func TestJSONThatDoesNotDecodeIsRejectedWithItsOffset(t *testing.T) {
	b, topic := topicOf(t, `{"id":1}`, `{"id":`, ``, "{\n\"id\": 2,\n\"tag\": \"x\"}", `{"kafka_offset":7}`)
	job := kafkatest.NewJob(t)
	src := open(t, b.Addrs, kafka.SourceConfig{Columns: []string{"offset"}})
	job.Run(src)
	assert.Equal(t, []string{`{"kafka_offset":0,"id":1,"tag":null}`, `{"kafka_offset":3,"id":2,"tag":"x"}`}, job.Lines())
	var got []string
	for _, r := range rejectsOf(t, job.With(src)) {
		got = append(got, fmt.Sprintf("%s:%d %s", r.Source, r.Position, *r.Raw))
	}
	assert.Equal(t, []string{topic + `/0:1 {"id":`, topic + "/0:2 ", topic + `/0:4 {"kafka_offset":7}`}, got)

	b.Send(&kgo.Record{Topic: topic, Value: []byte(`{"id":3,"more":true}`)})
	job.Run(src)
	assert.Equal(t, `{"kafka_offset":5,"id":3,"tag":null,"more":true}`, job.Lines()[2])
}

func TestASchemaDeclaresJSONTypes(t *testing.T) {
	b, _ := topicOf(t, `{"price":1.1,"n":1}`)
	job := kafkatest.NewJob(t)
	job.Run(open(t, b.Addrs, kafka.SourceConfig{Columns: []string{"key"},
		Schema: `{"type":"record","name":"R","fields":[{"name":"price","type":{"type":"bytes","logicalType":"decimal","precision":5,"scale":2}}]}`}))
	assert.Equal(t, []string{`{"kafka_key":"k0","price":1.10,"n":1}`}, job.Lines())
}

func TestAvroWithAGivenSchema(t *testing.T) {
	b, _ := topicOf(t, avroRow(t, nil, version1, map[string]any{"id": 7}), avroRow(t, nil, version2, map[string]any{"id": 8, "tag": "x"}))
	job := kafkatest.NewJob(t)
	receipt := job.Run(open(t, b.Addrs, kafka.SourceConfig{Format: "avro", Schema: version1}))
	assert.Equal(t, []string{`{"id":7}`}, job.Lines())
	assert.EqualValues(t, 1, receipt.Rejected)
}

func TestARegistryWithEvolvingVersionsAndAReplay(t *testing.T) {
	one, two := []byte{0, 0, 0, 0, 1}, []byte{0, 0, 0, 0, 2}
	b, _ := topicOf(t, avroRow(t, one, version1, map[string]any{"id": 1}), avroRow(t, two, version2, map[string]any{"id": 1 << 40, "tag": "\u00ff"}), "{}")
	registry, job := newRegistry(t, version1), kafkatest.NewJob(t)
	config := kafka.SourceConfig{Registry: registry.Registry, Columns: []string{"key", "offset"}}

	for status, want := range map[int]string{http.StatusServiceUnavailable: "503", http.StatusNotFound: "404"} {
		registry.change(func() { registry.status = status })
		_, err := job.With(open(t, b.Addrs, config)).Run(t.Context())
		require.ErrorContains(t, err, want, "a registry that is down, or not there, is no fault of the messages")
		assert.NotContains(t, err.Error(), registry.Password)
	}
	registry.change(func() { registry.status = 0 })
	src := open(t, b.Addrs, config)
	assert.EqualValues(t, 2, job.Run(src).Rejected)

	registry.change(func() { registry.texts = append(registry.texts, version2) })
	_, err := job.With(src).Replay(t.Context())
	require.NoError(t, err)
	assert.Equal(t, []string{`{"kafka_key":"k0","kafka_offset":0,"id":1}`, `{"kafka_key":"k1","kafka_offset":1,"id":1099511627776,"tag":"ÿ"}`}, job.Lines())
	left := rejectsOf(t, job.With(src))
	require.Len(t, left, 1)
	assert.Contains(t, left[0].Reason, "zero byte")

	job = kafkatest.NewJob(t)
	job.Run(src)
	assert.Equal(t, []int{1, 1 << 40}, job.IDs(), "both versions in one run")
}

func TestTombstonesAndBinaryDataAreNeverDroppedUnasked(t *testing.T) {
	b, topic := topicOf(t, "\xff")
	b.Send(&kgo.Record{Topic: topic, Key: []byte("k")}, &kgo.Record{Topic: topic, Key: []byte{0xff}, Value: []byte("v")})
	run := func(config kafka.SourceConfig) (runtime.Receipt, []string) {
		job := kafkatest.NewJob(t)
		return job.Run(open(t, b.Addrs, config)), job.Lines()
	}
	receipt, lines := run(kafka.SourceConfig{Format: "text"})
	assert.Equal(t, []string{`{"value":"v"}`}, lines)
	require.Len(t, receipt.Rejects, 2)
	assert.Contains(t, receipt.Rejects[0].Reason, "source.format=bytes")
	assert.Contains(t, receipt.Rejects[1].Reason, "kafka.tombstones.skip")

	receipt, _ = run(kafka.SourceConfig{Format: "bytes", Columns: []string{"key"}})
	require.Len(t, receipt.Rejects, 1)
	assert.Contains(t, receipt.Rejects[0].Reason, "kafka.key.binary")

	receipt, lines = run(kafka.SourceConfig{Format: "bytes", Columns: []string{"key"}, BinaryKey: true, SkipTombstones: true})
	assert.Equal(t, []string{`{"kafka_key":"azA=","value":"/w=="}`, `{"kafka_key":"/w==","value":"dg=="}`}, lines)
	assert.Equal(t, map[string]int64{"a tombstone was left out": 1}, receipt.Warnings)
}
