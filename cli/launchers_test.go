//go:build unix

package cli_test

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-ingest/weir/internal/testenv"
	"github.com/weir-ingest/weir/runtime"
)

// numbered adds files of ids, of which each hundredth has no zone, and returns how often each good one must come.
func (s *site) numbered(files, rows int) map[int]int {
	good := map[int]int{}
	for file := range files {
		var text strings.Builder
		for id := file*rows + 1; id <= (file+1)*rows; id++ {
			if id%100 == 0 {
				fmt.Fprintf(&text, "{\"id\":%d}\n", id)
			} else {
				good[id]++
				fmt.Fprintf(&text, "{\"id\":%d,\"zone\":\"z%d\"}\n", id, id%3)
			}
		}
		s.write(fmt.Sprintf("in/%03d.jsonl", file), text.String())
	}
	return good
}

// remoteJob has a name of its own, since tests share a server.
func (s *site) remoteJob(lines ...string) string {
	return s.job(append([]string{
		"job.name=j" + rand.Text()[:8], "task.pack.size=1", "writer.partition.columns=zone", "qualitychecker.row.err.file=${env:REJECTS}",
		"qualitychecker.row.policies=not-null", "qualitychecker.row.not-null.fields=zone", "qualitychecker.row.policy.types=ERR_FILE",
	}, lines...)...)
}

// launcherSuite holds a launcher to the output that arithmetic gives. The last file widens a guessed type.
func launcherSuite(s *site, keys string, start func(job string)) {
	good := s.numbered(9, 200)
	s.write("in/late.jsonl", strings.Repeat(`{"id":0,"zone":"late","v":5}`+"\n", 5000)+`{"id":0,"zone":"late","v":5.75}`)
	good[0] = 5001
	job := s.remoteJob(keys)
	start(job)
	receipt := s.run(job)
	assert.Equal(s, []int64{6801, 6783, 18}, []int64{receipt.Read, receipt.Written, receipt.Rejected})
	assert.Equal(s, good, s.ids(s.out))
	assert.Len(s, s.ids(s.rejects), 18)
	assert.Contains(s, s.lines(s.out), `{"id":0,"zone":"late","v":5.75}`)
	assert.Zero(s, s.run(job).Commits)
	assert.Empty(s, s.staged())
	assert.NotContains(s, strings.Join(files(s.dir, ""), " "), "/launch/")
}

func TestTheLocalLauncher(t *testing.T) {
	launcherSuite(newSite(t), "launcher.type=LOCAL", func(string) {})
}

func onTemporal(address string) string {
	return "launcher.type=TEMPORAL\ntemporal.heartbeat.timeout=3s\ntemporal.address=" + address
}

func TestTheTemporalLauncher(t *testing.T) {
	s := newSite(t)
	launcherSuite(s, onTemporal(testenv.Var(t, "TEMPORAL")), func(string) { s.start("worker", s.dir) })
}

func TestARunWaitsForAWorkerAndIsRefusedByOneThatDiffers(t *testing.T) {
	s := newSite(t)
	s.numbered(1, 10)
	job := s.remoteJob(onTemporal(testenv.Var(t, "TEMPORAL")))
	log, err := os.Create(s.write("log", ""))
	require.NoError(t, err)
	defer log.Close()
	run := s.command("run", job)
	run.Stderr = log
	require.NoError(t, run.Start())
	logged := func(text string) bool {
		data, _ := os.ReadFile(log.Name())
		return strings.Contains(string(data), text)
	}
	s.eventually("it says that it waits", func() bool { return logged("waiting for a worker") })
	worker := s.start("worker", job, "--set", "qualitychecker.row.not-null.fields=id")
	assert.Error(t, run.Wait())
	assert.True(t, logged("differs in qualitychecker.row.not-null.fields"))
	require.NoError(t, worker.Process.Signal(syscall.SIGTERM))
	require.NoError(t, worker.Wait())

	s.start("worker", job, "--set", "state.store.dir="+t.TempDir())
	status, _, stderr := s.weir("run", job)
	assert.Equal(t, 1, status)
	assert.Contains(t, stderr, "does not see what the run wrote")
	assert.Empty(t, s.lines(s.out))
}

func TestAContinuousJobOnWorkers(t *testing.T) {
	s := newSite(t)
	job := s.remoteJob(onTemporal(testenv.Var(t, "TEMPORAL")), "task.executionMode=STREAMING", "streaming.watermark.commitIntervalMillis=100")
	s.start("worker", job)
	run := s.start("run", job)
	for id := range 2 {
		require.NoError(t, os.Rename(s.write("next", fmt.Sprintf(`{"id":%d,"zone":"z"}`, id)), fmt.Sprintf("%s/%d.jsonl", s.in, id)))
		s.eventually("the file is published", func() bool { return len(files(s.out, ".jsonl")) > id })
	}
	require.NoError(t, run.Process.Signal(syscall.SIGTERM))
	require.NoError(t, run.Wait())
	assert.Equal(t, map[int]int{0: 1, 1: 1}, s.ids(s.out))
}

// ownTemporal starts a server that keeps its state under the site.
func (s *site) ownTemporal(address string) *exec.Cmd {
	cli := testenv.Var(s, "TEMPORAL_CLI")
	server := exec.CommandContext(s.Context(), cli, "server", "start-dev", "--headless", "--ip", "127.0.0.1", "--port", address[strings.LastIndex(address, ":")+1:],
		"--db-filename", s.dir+"/temporal.db", "--dynamic-config-value", "frontend.enableServerVersionCheck=false")
	server.Env = append(os.Environ(), "TEMPORAL_VERSION_CHECK_DISABLED=1")
	require.NoError(s, server.Start())
	s.Cleanup(func() { _ = server.Wait() })
	s.eventually("Temporal is up", func() bool {
		return exec.CommandContext(s.Context(), cli, "operator", "namespace", "describe", "-n", "default", "--address", address).Run() == nil
	})
	return server
}

func TestKillsAFreezeAndARestartOfTemporal(t *testing.T) {
	s, address := newSite(t), freeAddress(t)
	server := s.ownTemporal(address)
	good := s.numbered(12, 20_000)
	job := s.remoteJob(onTemporal(address), "job.commit.policy=partial", "task.segment.size=1", "taskexecutor.threadpool.size=1", "extract.limit.rateLimit=4000")
	workers := []*exec.Cmd{s.start("worker", job), s.start("worker", job), s.start("worker", job)}
	goesOn := func() {
		before := len(files(s.out, ".jsonl"))
		s.eventually("more is published", func() bool { return len(files(s.out, ".jsonl")) > before+6 })
	}
	kill := func(cmd *exec.Cmd) {
		require.NoError(t, cmd.Process.Kill())
		_ = cmd.Wait()
	}

	run := s.start("run", job)
	goesOn()
	kill(run)
	run = s.command("run", job, "--json")
	var printed strings.Builder
	run.Stdout = &printed
	require.NoError(t, run.Start())
	goesOn()
	require.NoError(t, workers[0].Process.Signal(syscall.SIGSTOP))
	kill(workers[1])
	s.start("worker", job)
	goesOn()
	kill(server)
	s.ownTemporal(address)
	s.start("worker", job, "--set", "extract.limit.rateLimit=0")
	require.NoError(t, run.Wait())
	var receipt runtime.Receipt
	require.NoError(t, json.Unmarshal([]byte(printed.String()), &receipt))
	assert.NotZero(t, receipt.Retries)

	require.NoError(t, workers[0].Process.Signal(syscall.SIGCONT))
	require.NoError(t, workers[0].Process.Signal(syscall.SIGTERM))
	require.NoError(t, workers[0].Wait())
	assert.Zero(t, s.run(job).Written)
	assert.Equal(t, good, s.ids(s.out))
	assert.Len(t, s.lines(s.rejects), 2400)
	assert.Empty(t, s.staged())
}
