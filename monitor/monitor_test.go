package monitor_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-ingest/weir/converter"
	"github.com/weir-ingest/weir/extractor"
	"github.com/weir-ingest/weir/monitor"
	"github.com/weir-ingest/weir/qualitycheck"
	"github.com/weir-ingest/weir/record"
	"github.com/weir-ingest/weir/runtime"
	"github.com/weir-ingest/weir/source"
	"github.com/weir-ingest/weir/state"
	"github.com/weir-ingest/weir/storage"
	"github.com/weir-ingest/weir/weirtest"
	"github.com/weir-ingest/weir/writer"
)

func start(t testing.TB, dir string, config monitor.Config) *monitor.Monitor {
	config.Logger = slog.New(slog.DiscardHandler)
	m, err := monitor.New(dir, config)
	require.NoError(t, err)
	t.Cleanup(func() { _ = m.Close() })
	return m
}

type item struct{ Name *string }

// pace is a job of so many rows, each of which takes some time in three stages.
type pace struct {
	rows, nulls             int
	extract, convert, write time.Duration
}

func (p pace) job(name string) *runtime.Builder {
	src := source.Func(func(_ context.Context, _ []byte, out extractor.Output) error {
		emit, err := extractor.Structs[item](out)
		for i := 0; i < p.rows && err == nil; i++ {
			time.Sleep(p.extract)
			if i < p.nulls {
				err = emit(item{})
			} else {
				err = emit(item{&name})
			}
		}
		return err
	})
	slowly := writer.Spool(func(context.Context, writer.Target) (func(record.Record) error, error) {
		return func(record.Record) error { time.Sleep(p.write); return nil }, nil
	})
	return runtime.NewJob(name).Source(src).State(state.Memory()).Rejects(new(storage.Memory)).
		Convert(converter.Map(func(i item) (item, error) { time.Sleep(p.convert); return i, nil })).To(slowly, new(weirtest.Sink))
}

func run(t testing.TB, b *runtime.Builder) (runtime.Receipt, error) {
	job, err := b.Build()
	require.NoError(t, err)
	defer job.Close()
	return job.Run(t.Context())
}

// observed runs a job as a process of its own would, and returns what the history has of the run.
func observed(t *testing.T, dir string, config monitor.Config, b *runtime.Builder) monitor.Run {
	m := start(t, dir, config)
	receipt, _ := run(t, b.OnEvent(m.Observe))
	require.NoError(t, m.Close())
	runs, err := monitor.History(t.Context(), dir, receipt.Job, 1)
	require.NoError(t, err)
	require.Equal(t, receipt.Run, runs[0].Run)
	return runs[0]
}

func TestTheStageThatSlowedDownIsNamed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const step = 10 * time.Millisecond
		dir, config := t.TempDir(), monitor.Config{Collect: []string{"none"}}
		for range 6 {
			assert.Empty(t, observed(t, dir, config, pace{200, 0, step, step, step}.job("j")).Alarms)
		}
		for stage, p := range map[string]pace{
			"extract": {200, 0, 8 * step, step, step}, "convert": {200, 0, step, 8 * step, step}, "write": {200, 0, step, step, 8 * step},
		} {
			alarms := observed(t, dir, config, p.job("j")).Alarms
			require.NotEmpty(t, alarms, stage)
			assert.Contains(t, alarms[0], "changed most is "+stage)
		}
	})
}

func TestARunThatIsStillGoingRaisesAnAlert(t *testing.T) {
	heard, release := make(chan string, 1), make(chan struct{})
	hook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		heard <- string(body)
	}))
	defer hook.Close()
	dir := t.TempDir()
	for range 5 {
		observed(t, dir, monitor.Config{}, pace{rows: 20}.job("j"))
	}
	m := start(t, dir, monitor.Config{Interval: 20 * time.Millisecond, Alerts: monitor.Alerts{Webhook: hook.URL}})
	stuck := source.Func(func(context.Context, []byte, extractor.Output) error { <-release; return nil })
	var alert string
	go func() { alert = <-heard; close(release) }()
	_, err := run(t, pace{}.job("j").Source(stuck).OnEvent(m.Observe))
	require.NoError(t, err)
	assert.Contains(t, alert, "is still going")
	assert.Contains(t, alert, `"stage":"extract"`)
}

func TestACommitFarFromNormalIsHeldBack(t *testing.T) {
	dir := t.TempDir()
	checked := func(p pace) monitor.Run {
		return observed(t, dir, monitor.Config{}, p.job("j").CheckRun(monitor.Normal(dir, "j", monitor.Tolerance{}), qualitycheck.Fail))
	}
	for i := range 6 {
		require.Equal(t, runtime.Succeeded, checked(pace{rows: 1000 + 20*i, nulls: 10}).Status)
	}
	for want, p := range map[string]pace{"50 rows were read": {rows: 50}, "9,000 rows were read": {rows: 9000}, `"Name" is NULL in 60.0%`: {rows: 1000, nulls: 600}} {
		held := checked(p)
		require.NotEmpty(t, held.Errors, want)
		assert.Contains(t, held.Errors[0].Message, want)
		assert.Zero(t, held.Written)
	}
}

// ask sends a request to a handler, from loopback and to localhost unless a header says otherwise.
func ask(handler http.Handler, method, path string, headers ...string) *httptest.ResponseRecorder {
	request, response := httptest.NewRequest(method, "http://localhost"+path, nil), httptest.NewRecorder()
	request.RemoteAddr = "127.0.0.1:1"
	for i := 0; i < len(headers); i += 2 {
		if request.Header.Set(headers[i], headers[i+1]); headers[i] == "Host" {
			request.Host = headers[i+1]
		}
	}
	handler.ServeHTTP(response, request)
	return response
}

func TestResultsWaitForACentreThatIsDown(t *testing.T) {
	// It takes connections and never answers.
	deaf, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	dir, agent := t.TempDir(), monitor.Config{Host: "edge", Centre: "http://" + deaf.Addr().String(), Token: "sesame"}
	first := observed(t, dir, agent, pace{rows: 3}.job("j"))
	require.Equal(t, runtime.Succeeded, first.Status)
	require.NoError(t, deaf.Close())

	centre := start(t, t.TempDir(), monitor.Config{Token: "sesame"})
	_, err = centre.Listen(deaf.Addr().String(), monitor.ServerConfig{})
	require.NoError(t, err)
	agent.Linger = time.Minute
	second := observed(t, dir, agent, pace{rows: 4}.job("j"))
	var runs []monitor.Run
	require.NoError(t, json.Unmarshal(ask(centre.Handler(nil), "GET", "/api/v1/runs?job=j", "Authorization", "Bearer sesame").Body.Bytes(), &runs))
	assert.Equal(t, []monitor.Run{second, first}, runs)
}

// controller has one job, and notes what is asked of it.
type controller struct {
	name  string
	asked chan string
}

func (c controller) Jobs() []monitor.ScheduledJob {
	return []monitor.ScheduledJob{{Name: c.name, State: monitor.Idle}}
}

func (c controller) Control(job string, action monitor.Action) error {
	c.asked <- fmt.Sprint(action, " ", job)
	return nil
}

func TestOnlyItsOwnPagesAndTheTokenGetIn(t *testing.T) {
	c, trigger := controller{"j", make(chan string, 9)}, "/api/v1/control?job=j&action=trigger"
	open := start(t, t.TempDir(), monitor.Config{}).Handler(c)
	assert.Equal(t, http.StatusForbidden, ask(open, "POST", trigger, "Sec-Fetch-Site", "cross-site").Code)
	assert.Equal(t, http.StatusForbidden, ask(open, "POST", trigger, "Origin", "http://other.example").Code)
	assert.Equal(t, http.StatusForbidden, ask(open, "GET", "/", "Host", "rebound.example").Code)
	assert.Equal(t, http.StatusMethodNotAllowed, ask(open, "GET", trigger).Code)
	closed := start(t, t.TempDir(), monitor.Config{Token: "sesame"}).Handler(c)
	assert.Equal(t, http.StatusUnauthorized, ask(closed, "POST", trigger, "Authorization", "Bearer barley").Code)
	assert.Empty(t, c.asked)
	assert.Equal(t, http.StatusNoContent, ask(closed, "POST", trigger, "Authorization", "Bearer sesame", "Host", "centre.example").Code)
	assert.Equal(t, "trigger j", <-c.asked)
}

func TestReportsAreSafeInASpreadsheet(t *testing.T) {
	dir := t.TempDir()
	observed(t, dir, monitor.Config{}, pace{rows: 3}.job("=1+1"))
	observed(t, dir, monitor.Config{}, pace{rows: 4}.job("=1+1"))
	handler := start(t, dir, monitor.Config{}).Handler(nil)
	assert.Contains(t, ask(handler, "GET", "/api/v1/report.csv?by=job").Body.String(), "\n'=1+1,2,0,0,0,7,7,0,")
	assert.Equal(t, 2, strings.Count(ask(handler, "GET", "/api/v1/report.csv?by=month").Body.String(), "\n"))
}

func Example() {
	dir, _ := os.MkdirTemp("", "history")
	defer os.RemoveAll(dir)
	m, _ := monitor.New(dir, monitor.Config{})
	http.NewServeMux().Handle("/weir/", http.StripPrefix("/weir", m.Handler(nil))) // the dashboard

	sink := new(weirtest.Sink)
	job, _ := weirtest.NewJob(weirtest.NewSource(item{}, item{})).To(sink, sink).OnEvent(m.Observe).Build()
	_, _ = job.Run(context.Background())
	_ = m.Close()

	runs, _ := monitor.History(context.Background(), dir, "", 1)
	fmt.Println(runs[0].Status, runs[0].Written)
	// Output: succeeded 2
}
