package scheduler_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-ingest/weir/extractor"
	"github.com/weir-ingest/weir/jobfile"
	"github.com/weir-ingest/weir/monitor"
	"github.com/weir-ingest/weir/scheduler"
	"github.com/weir-ingest/weir/source"
	"github.com/weir-ingest/weir/weirtest"
)

// farm is a folder of jobs whose source only notes when it runs. Its clock begins at a midnight.
type farm struct {
	*testing.T
	*scheduler.Scheduler
	dir      string
	registry *jobfile.Registry
	began    time.Time
	ended    chan error

	mu   sync.Mutex
	runs []string
}

type nap struct {
	Takes time.Duration `key:"nap.takes" doc:"How long a run takes."`
	Fails bool          `key:"nap.fails" doc:"Whether it fails."`
}

func newFarm(t *testing.T) *farm {
	f := &farm{T: t, dir: t.TempDir(), registry: new(jobfile.Registry), began: time.Now()}
	scheduler.AddKeys(f.registry)
	jobfile.AddSink(f.registry, "files", "Keeps.", func(*jobfile.Env, struct{}) (jobfile.Sink, error) {
		sink := new(weirtest.Sink)
		return jobfile.Sink{Writer: sink, Publisher: sink}, nil
	})
	jobfile.AddSource(f.registry, "nap", "Naps.", func(env *jobfile.Env, c nap) (source.Source, error) {
		name := env.Job.Name
		return source.Func(func(ctx context.Context, _ []byte, _ extractor.Output) error {
			f.mu.Lock()
			f.runs = append(f.runs, fmt.Sprint(name, "@", time.Since(f.began)))
			f.mu.Unlock()
			select {
			case <-time.After(c.Takes):
			case <-ctx.Done():
				return ctx.Err()
			}
			if c.Fails {
				return errors.New("no luck")
			}
			return nil
		}), nil
	})
	return f
}

func (f *farm) write(name, keys string) string {
	path := filepath.Join(f.dir, name+".pull")
	require.NoError(f, os.WriteFile(path, []byte("job.name="+name+"\nsource.class=nap\n"+keys), 0o600))
	return path
}

func (f *farm) start(jobs int) {
	f.Scheduler, f.ended = scheduler.New(f.registry, f.dir, scheduler.Config{Jobs: jobs, Poll: 7 * time.Second, Logger: slog.New(slog.DiscardHandler)}), make(chan error)
	go func() { f.ended <- f.Scheduler.Run(f.Context()) }()
	synctest.Wait()
}

func (f *farm) drain() {
	f.Stop()
	require.NoError(f, <-f.ended)
}

// until lets time pass, and returns the runs that began meanwhile.
func (f *farm) until(at time.Duration) (runs []string) {
	time.Sleep(at - time.Since(f.began))
	synctest.Wait()
	f.mu.Lock()
	defer f.mu.Unlock()
	runs, f.runs = f.runs, nil
	return runs
}

func (f *farm) states() (states []monitor.JobState) {
	synctest.Wait()
	for _, job := range f.Jobs() {
		states = append(states, job.State)
	}
	return states
}

func onFarm(t *testing.T, test func(*farm)) {
	synctest.Test(t, func(t *testing.T) { test(newFarm(t)) })
}

const everyMinute = "job.schedule=0 * * * * ?\n"

func TestRunsNeverOverlapAndMissedTimesFollowThePolicy(t *testing.T) {
	onFarm(t, func(f *farm) {
		f.write("once", everyMinute+"nap.takes=130s")
		f.write("skip", everyMinute+"nap.takes=130s\njob.schedule.missed=skip")
		f.start(2)
		assert.ElementsMatch(f, []string{"once@1m0s", "once@3m10s", "skip@1m0s", "skip@4m0s"}, f.until(5*time.Minute))
		f.drain()
		assert.Equal(f, 370*time.Second, time.Since(f.began), "the runs finish")

		f.until(20*time.Minute + 5*time.Second)
		f.start(2)
		assert.ElementsMatch(f, []string{"once@20m5s", "skip@21m0s"}, f.until(22*time.Minute))
		f.drain()
	})
}

func TestThePoolLimitsBatchJobs(t *testing.T) {
	onFarm(t, func(f *farm) {
		f.write("a", "nap.takes=10s")
		f.write("b", "nap.takes=10s")
		f.write("c", "task.executionMode=STREAMING\nstreaming.watermark.commitIntervalMillis=1h")
		f.write("d", "job.disabled=true")
		f.start(1)
		assert.Equal(f, []monitor.JobState{monitor.Running, monitor.Pending, monitor.Running, monitor.Disabled}, f.states())
		assert.ElementsMatch(f, []string{"a@0s", "b@10s", "c@0s"}, f.until(time.Minute))
		f.drain()

		f.start(1)
		assert.Equal(f, []string{"c@1m0s"}, f.until(2*time.Minute), "a job without a schedule has had its run")
		f.drain()
	})
}

func TestEditsAreReloadedAndABrokenJobStopsAlone(t *testing.T) {
	onFarm(t, func(f *farm) {
		f.write("a", everyMinute)
		gone := f.write("b", everyMinute)
		f.start(2)
		f.write("a", "job.schedule=0 0 9 31 4 ?")
		assert.Equal(f, []string{"b@1m0s"}, f.until(70*time.Second))
		assert.Contains(f, f.Jobs()[0].Error, "job.schedule")

		f.write("a", "job.schedule=${var.when}")
		require.NoError(f, os.WriteFile(filepath.Join(f.dir, "all.properties"), []byte("var.when=30 * * * * ?"), 0o600))
		require.NoError(f, os.Remove(gone))
		f.write("twin", everyMinute+"job.name=a")
		assert.Equal(f, []string{"a@1m30s", "a@2m30s"}, f.until(3*time.Minute))
		assert.Equal(f, []monitor.JobState{monitor.Idle, monitor.Broken}, f.states())
		f.drain()
	})
}

func TestSuspendResumeTriggerAndCancel(t *testing.T) {
	onFarm(t, func(f *farm) {
		f.write("a", everyMinute+"nap.takes=30s")
		f.start(1)
		require.NoError(f, f.Control("a", monitor.Suspend))
		f.drain()
		f.start(1)
		assert.Empty(f, f.until(150*time.Second))
		assert.Equal(f, []monitor.JobState{monitor.Suspended}, f.states())

		require.NoError(f, f.Control("a", monitor.Trigger))
		assert.Equal(f, []monitor.JobState{monitor.Running}, f.states())
		require.NoError(f, f.Control("a", monitor.Cancel))
		assert.Equal(f, []monitor.JobState{monitor.Suspended}, f.states())
		require.NoError(f, f.Control("a", monitor.Resume))
		assert.Equal(f, []monitor.JobState{monitor.Idle}, f.states())
		assert.Equal(f, []string{"a@2m30s", "a@3m0s"}, f.until(220*time.Second))
		assert.Error(f, f.Control("a", monitor.Cancel))
		assert.Error(f, f.Control("b", monitor.Trigger))
		f.drain()
	})
}

func TestOneAlertAtTheLimitAndOneOnRecovery(t *testing.T) {
	f, heard, down := newFarm(t), make(chan string, 10), make(chan bool, 1)
	hook := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var message struct{ Kind, Text string }
		if len(down) > 0 || json.NewDecoder(r.Body).Decode(&message) != nil {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		heard <- message.Kind + ": " + message.Text
	}))
	defer hook.Close()
	var warnings []error
	run := func(fails bool) (alerts []string) {
		loaded, err := f.registry.Load(f.write("a", fmt.Sprint("job.max.failures=2\nalert.webhook.url=", hook.URL, "\nnap.fails=", fails)), jobfile.Options{})
		require.NoError(t, err)
		end := scheduler.Account(loaded, func(err error) { warnings = append(warnings, err) })
		job, err := loaded.Builder.Build()
		require.NoError(t, err)
		_, err = job.Run(t.Context())
		for end(err); len(heard) > 0; {
			alerts = append(alerts, <-heard)
		}
		return alerts
	}
	assert.Empty(t, run(true))
	assert.Empty(t, run(false))
	assert.Empty(t, run(true))
	assert.Regexp(t, `(?s)^\[failing: .* 2\..*no luck`, run(true))
	assert.Empty(t, run(true))
	down <- true
	assert.Empty(t, run(false))
	assert.Len(t, warnings, 1)
	<-down
	assert.Regexp(t, `^\[recovered`, run(false))
	assert.Empty(t, run(false))
}
