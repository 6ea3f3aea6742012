package monitor_test

import (
	"fmt"
	"net"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weir-ingest/weir/monitor"
	"github.com/weir-ingest/weir/monitor/internal/history"
	"github.com/weir-ingest/weir/monitor/internal/wire"
)

// BenchmarkPages serves a history of 100,000 runs of 200 jobs.
func BenchmarkPages(b *testing.B) {
	dir := b.TempDir()
	receipt, err := run(b, pace{rows: 10}.job("j"))
	require.NoError(b, err)
	store := history.New(dir)
	for batch := range 100 {
		var news history.News
		for i := batch * 1000; i < (batch+1)*1000; i++ {
			receipt.Job, receipt.Run, receipt.Started = fmt.Sprint("job", i%200), fmt.Sprint("run", i), time.Now().Add(-time.Duration(i)*time.Minute)
			news.Runs = append(news.Runs, history.Run{Receipt: receipt})
		}
		require.NoError(b, store.Receive(b.Context(), time.Now(), news))
	}
	require.NoError(b, store.Close())
	handler := start(b, dir, monitor.Config{}).Handler(nil)
	for _, path := range []string{"/", "/job?name=job7", "/run?id=run5", "/reports?by=job", "/chart", "/chart?job=job7&of=duration", "/api/v1/runs?job=job7", "/metrics"} {
		b.Run(path[1:], func(b *testing.B) {
			for b.Loop() {
				require.Equal(b, http.StatusOK, ask(handler, "GET", path).Code)
			}
		})
	}
}

// BenchmarkCentre times a round in which 200 agents each send a heartbeat, a run's progress
// and that of four tasks, until the history has them all. Agents send that much once a second.
func BenchmarkCentre(b *testing.B) {
	const agents = 200
	dir := b.TempDir()
	address, err := start(b, dir, monitor.Config{}).Listen("127.0.0.1:0", monitor.ServerConfig{})
	require.NoError(b, err)
	conn, err := net.Dial("udp", address.String())
	require.NoError(b, err)
	defer conn.Close()
	store := history.New(dir)
	defer store.Close()
	for revision := int64(1); b.Loop(); revision++ {
		for i := range agents {
			name := fmt.Sprint("agent", i)
			news := history.News{Runs: []history.Run{{Agent: name, Host: name, Revision: revision}}, Beats: []history.Beat{
				{Agent: name, Host: name, Revision: revision, Patience: time.Hour, Figures: history.Figures{CPU: 1}},
			}}
			news.Runs[0].Job, news.Runs[0].Run, news.Runs[0].Started = name, name, time.Now()
			for task := range 4 {
				news.Tasks = append(news.Tasks, history.Task{Run: name, Number: task, Revision: revision})
			}
			_, err := conn.Write(wire.Datagrams("", news)[0])
			require.NoError(b, err)
		}
		require.Eventually(b, func() bool {
			runs, _ := store.Runs(b.Context(), history.Filter{})
			current := 0
			for _, run := range runs {
				if run.Revision == revision {
					current++
				}
			}
			return current == agents
		}, 10*time.Second, 10*time.Millisecond)
	}
}
