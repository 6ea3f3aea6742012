//go:build unix

package cli_test

import (
	"encoding/json"
	"io"
	"net"
	"net/http"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-ingest/weir/runtime"
)

func freeAddress(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	return listener.Addr().String()
}

// get returns a page, or nothing if it cannot be had.
func get(url string) []byte {
	response, err := http.Get(url)
	if err != nil {
		return nil
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return body
}

func TestTheDaemonRunsShowsAndDrains(t *testing.T) {
	s, address := newSite(t), freeAddress(t)
	s.write("in/a.csv", "id\n1\n")
	s.job("job.schedule=0 0 0 1 1 ? 2099")
	s.write("broken.job", "job.name=broken")
	daemon := s.start("daemon", s.dir, "--listen", address)
	s.eventually("it takes the trigger", func() bool { status, _, _ := s.weir("job", "trigger", "j", "--daemon", address); return status == 0 })
	var runs []runtime.Receipt
	s.eventually("the run is shown", func() bool {
		return json.Unmarshal(get("http://"+address+"/api/v1/runs?job=j"), &runs) == nil && len(runs) == 1 && runs[0].Status == runtime.Succeeded
	})
	assert.EqualValues(t, 1, runs[0].Written)
	assert.Contains(t, string(get("http://"+address+"/metrics")), `weir_last_run_rows_written{job="j"} 1`)
	assert.Contains(t, string(get("http://"+address+"/job?name=broken")), "source.class is missing")
	require.NoError(t, daemon.Process.Signal(syscall.SIGTERM))
	require.NoError(t, daemon.Wait())
}

func TestEveryRunIsInTheHistory(t *testing.T) {
	s := newSite(t)
	s.write("in/a.csv", "id\n1\n")
	job := s.job()
	first := s.run(job)
	s.write("in/b.csv", "id\n\"2\n")
	s.weir("run", job)
	var runs []runtime.Receipt
	require.NoError(t, json.Unmarshal([]byte(s.ok("history", job, "--json")), &runs))
	require.Len(t, runs, 2)
	assert.Equal(t, []string{"failed", first.Run}, []string{string(runs[0].Status), runs[1].Run})
	assert.Contains(t, s.ok("history"), "b.csv")

	status, _, stderr := s.weir("monitor", "--listen", "0.0.0.0:0")
	assert.Equal(t, 2, status)
	assert.Contains(t, stderr, "WEIR_MONITOR_TOKEN")
}

func TestAKilledRunIsShownAsLost(t *testing.T) {
	s := newSite(t)
	s.write("in/a.csv", "id\n1\n2\n3\n")
	job := s.job("extract.limit.rateLimit=0.01")
	weir := s.start("run", job)
	status := func() runtime.Status {
		var runs []runtime.Receipt
		require.NoError(t, json.Unmarshal([]byte(s.ok("history", "--json")), &runs))
		return append(runs, runtime.Receipt{})[0].Status
	}
	s.eventually("it is shown as running", func() bool { return status() == "running" })
	require.NoError(t, weir.Process.Kill())
	require.Error(t, weir.Wait())
	assert.EqualValues(t, "lost", status())
}
