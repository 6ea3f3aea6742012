//go:build full && linux

package kafka_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir-ingest/weir/connector/kafka/internal/kafkatest"
	"github.com/weir-ingest/weir/internal/testenv"
)

// soakJob copies the topic "in" to the topic "out" and to files.
const soakJob = `
job.name=soak
task.executionMode=STREAMING
streaming.watermark.commitIntervalMillis=200
source.class=kafka
kafka.brokers=%s
topic.whitelist=in
kafka.mirror.group=soak
writer.output.format=json
fork.branches=2
writer.builder.class.0=kafka
writer.kafka.topic.0=out
writer.kafka.keyField.0=id
data.publisher.final.dir.1=%s
`

// process is a program that the test starts again and again.
type process struct {
	t    *testing.T
	args []string
	log  *os.File
	cmd  *exec.Cmd
}

func newProcess(t *testing.T, args ...string) *process {
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	require.NoError(t, err)
	p := &process{t: t, args: args, log: log}
	t.Cleanup(func() {
		if p.cmd != nil && p.cmd.ProcessState == nil {
			_ = p.end(syscall.SIGKILL) // it only says that it was killed
		}
		if text, _ := os.ReadFile(log.Name()); t.Failed() {
			t.Logf("the end of the log of %s:\n%s", args[0], text[max(0, len(text)-4000):])
		}
		assert.NoError(t, log.Close())
	})
	return p
}

func (p *process) start() {
	p.cmd = exec.Command(p.args[0], p.args[1:]...)
	p.cmd.Stdout, p.cmd.Stderr = p.log, p.log
	p.cmd.Env = append(os.Environ(), "WEIR_WORK_DIR="+filepath.Dir(p.log.Name()))
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	require.NoError(p.t, p.cmd.Start())
}

func (p *process) end(signal syscall.Signal) error {
	require.NoError(p.t, p.cmd.Process.Signal(signal))
	return p.cmd.Wait()
}

func (p *process) kill() {
	require.ErrorContains(p.t, p.end(syscall.SIGKILL), "killed", "it had ended by itself")
}

func (p *process) residentMiB() (mib int) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.cmd.Process.Pid))
	require.NoError(p.t, err)
	_, after, _ := strings.Cut(string(status), "VmRSS:")
	_, err = fmt.Sscan(after, &mib)
	require.NoError(p.t, err, "it has ended by itself")
	return mib >> 10
}

// ownBroker returns a broker like that of .ci/servers, on other ports and with an empty log.
func ownBroker(t *testing.T) (_ *process, addr string) {
	shared, err := os.ReadFile(testenv.Var(t, "KAFKA_CONFIG"))
	require.NoError(t, err)
	free := map[string]string{}
	config := regexp.MustCompile(`127\.0\.0\.1:\d+`).ReplaceAllStringFunc(string(shared), func(taken string) string {
		if free[taken] == "" {
			l, err := net.Listen("tcp", "127.0.0.1:0")
			require.NoError(t, err)
			defer l.Close()
			free[taken] = l.Addr().String()
		}
		return free[taken]
	})
	dir := t.TempDir()
	path := filepath.Join(dir, "server.properties")
	require.NoError(t, os.WriteFile(path, []byte(config+"log.dirs="+filepath.Join(dir, "data")+"\n"), 0o600)) // the last value holds
	java := []string{"java", "-Xmx384m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-cp", testenv.Var(t, "KAFKA_CLASSPATH")}
	format := newProcess(t, slices.Concat(java, []string{"kafka.tools.StorageTool", "format", "-t", "weir-test-cluster-0002", "-c", path})...)
	format.start()
	require.NoError(t, format.cmd.Wait())
	return newProcess(t, slices.Concat(java, []string{"kafka.Kafka", path})...), free[testenv.Var(t, "KAFKA")]
}

// produceSteadily sends 1,000 messages a second, with ids from 1, until stop is called.
func produceSteadily(t *testing.T, client *kgo.Client, sent *atomic.Int64) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan struct{})
	go func() {
		defer close(done)
		tick := time.NewTicker(20 * time.Millisecond)
		defer tick.Stop()
		for ; ctx.Err() == nil; <-tick.C {
			for range 20 {
				id := sent.Add(1)
				r := &kgo.Record{Topic: "in", Partition: int32(id % 4), Value: fmt.Appendf(nil, `{"id":%d,"text":"x%099d"}`, id, id)}
				client.Produce(t.Context(), r, func(_ *kgo.Record, err error) { assert.NoError(t, err) })
			}
		}
	}()
	stop = func() { cancel(); <-done }
	t.Cleanup(stop)
	return stop
}

func TestFullSoak(t *testing.T) {
	broker, addr := ownBroker(t)
	dir := t.TempDir()
	binary, jobFile, files := filepath.Join(dir, "weir"), filepath.Join(dir, "soak.pull"), filepath.Join(dir, "files")
	out, err := exec.CommandContext(t.Context(), "go", "build", "-o", binary, filepath.Join(testenv.Root(), "cmd", "weir")).CombinedOutput()
	require.NoError(t, err, "%s", out)
	require.NoError(t, os.WriteFile(jobFile, fmt.Appendf(nil, soakJob, addr, files), 0o600))

	broker.start()
	b := kafkatest.At(t, addr)
	b.Await("the broker", func() bool { brokers, _ := b.Admin.ListBrokers(t.Context()); return len(brokers) > 0 })
	b.Create("in", 4)
	b.Create("out", 3)
	var sent atomic.Int64
	producer := b.Connect(kgo.UnknownTopicRetries(-1), kgo.MetadataMinAge(time.Second))
	stopProducing := produceSteadily(t, producer, &sent)
	committed := func() (sum int64) {
		offsets, _ := b.Admin.FetchOffsets(t.Context(), "soak")
		for _, o := range offsets["in"] {
			sum += o.At
		}
		return sum
	}
	catchUp := func(to int64) { b.Await(fmt.Sprint("message ", to), func() bool { return committed() >= to }) }

	weir := newProcess(t, binary, "run", jobFile)
	moments := rand.New(rand.NewPCG(1, 2))
	for i := range 50 {
		weir.start()
		if i%2 == 0 { // every other process gets past its start, and is killed among later commits
			catchUp(sent.Load() + 1)
		}
		if i == 24 {
			broker.kill()
			broker.start()
		}
		time.Sleep(time.Duration(moments.Int64N(int64(800 * time.Millisecond))))
		weir.kill()
	}

	// The last process outlives two more restarts.
	weir.start()
	var resident []int
	for i := range 4 {
		if i == 1 || i == 2 {
			broker.kill()
			broker.start()
		}
		catchUp(sent.Load() + 20_000)
		resident = append(resident, weir.residentMiB())
	}
	stopProducing()
	require.NoError(t, producer.Flush(t.Context()))
	catchUp(sent.Load())
	require.NoError(t, weir.end(syscall.SIGTERM))

	inTopic, err := b.IDs("out")
	require.NoError(t, err)
	for where, ids := range map[string][]int64{"topic": inTopic, "files": idsInFiles(t, files)} {
		slices.Sort(ids)
		require.EqualValues(t, sent.Load(), len(ids), where)
		for i, id := range ids {
			require.EqualValues(t, i+1, id, where)
		}
	}
	t.Logf("%d messages; resident MiB of the last process: %v", sent.Load(), resident)
	assert.LessOrEqual(t, resident[3], resident[0]*5/4+16)
}

func idsInFiles(t *testing.T, dir string) (ids []int64) {
	names, err := filepath.Glob(filepath.Join(dir, "in", "*.jsonl"))
	require.NoError(t, err)
	for _, name := range names {
		text, err := os.ReadFile(name)
		require.NoError(t, err)
		for line := range bytes.Lines(text) {
			var row struct{ ID int64 }
			require.NoError(t, json.Unmarshal(line, &row), name)
			ids = append(ids, row.ID)
		}
	}
	return ids
}
