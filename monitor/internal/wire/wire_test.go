package wire_test

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-ingest/weir/monitor/internal/anomaly"
	"github.com/weir-ingest/weir/monitor/internal/history"
	"github.com/weir-ingest/weir/monitor/internal/track"
	"github.com/weir-ingest/weir/monitor/internal/wire"
	"github.com/weir-ingest/weir/runtime"
)

const (
	token = "sesame"
	tasks = 30
)

var began = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

// life returns what an agent sends of one run: datagrams of the key steps and, if asked, of
// the run's progress; and the last letter.
func life(key [history.Steps]bool, progress bool) (datagrams [][]byte, letter string) {
	tracker := &track.Tracker{Agent: "agent", Host: "edge", Key: key}
	job := &track.Job{Limits: anomaly.Limits{}, Mask: strings.Clone}
	e := runtime.Event{Job: "j", Run: "20260101T000000-abcdefghijkl", Time: began, Tasks: tasks}
	tell := func(kind runtime.EventKind) {
		e.Kind, e.Time = kind, e.Time.Add(time.Second)
		if step, key := tracker.Observe(job, e); key {
			datagrams = append(datagrams, wire.Datagrams(token, history.News{Tasks: []history.Task{step}})...)
		}
		if u := tracker.Look(e.Time, history.Usage{}, false)[0]; u.Run.Ended() {
			letter, _ = wire.Letter(history.News{Runs: []history.Run{u.Run}, Tasks: u.Tasks})
		} else if progress {
			datagrams = append(datagrams, wire.Datagrams(token, history.News{Runs: []history.Run{u.Run}})...)
		}
	}
	tell(runtime.RunStarted)
	tell(runtime.RunPlanned)
	for e.Task = 1; e.Task <= tasks; e.Task++ {
		e.Progress = runtime.Progress{}
		for _, kind := range []runtime.EventKind{runtime.TaskStarted, runtime.TaskProgress, runtime.SegmentSealed, runtime.TaskFinished} {
			tell(kind)
			e.Progress.Read, e.Total.Read = e.Progress.Read+1000, e.Total.Read+1000
		}
	}
	e.Receipt = &runtime.Receipt{Job: "j", Run: e.Run, Status: runtime.Succeeded, Started: began}
	tell(runtime.RunFinished)
	return datagrams, letter
}

func everyStep() [history.Steps]bool { return [history.Steps]bool{true, true, true, true, true} }

// receive gives a centre datagrams, with the letter after so many, and returns its history.
func receive(t *testing.T, datagrams [][]byte, letter string, after int) (run history.Run, all []history.Task) {
	store := history.New(t.TempDir())
	defer store.Close()
	steps := map[int]history.Step{}
	for i, datagram := range datagrams {
		news, err := wire.ReadDatagram(token, datagram)
		require.NoError(t, err)
		if i == after {
			final, err := wire.ReadLetters(strings.NewReader(letter))
			require.NoError(t, err)
			news.Add(final)
		}
		require.NoError(t, store.Receive(t.Context(), began, news))
		runs, err := store.Runs(t.Context(), history.Filter{})
		require.NoError(t, err)
		for _, now := range runs {
			require.GreaterOrEqual(t, now.Progress.Read, run.Progress.Read)
			require.True(t, now.Ended() || run.Status == "" || !run.Ended())
			run = now
		}
		all, err = store.Tasks(t.Context(), run.Run, tasks)
		require.NoError(t, err)
		for _, task := range all {
			require.GreaterOrEqual(t, task.Step(), steps[task.Number])
			require.NotContains(t, task.At[:task.Step()], int64(0), "a step brings the times of those before")
			steps[task.Number] = task.Step()
		}
	}
	return run, all
}

func TestLostRepeatedAndLateDatagramsChangeNothing(t *testing.T) {
	datagrams, letter := life(everyStep(), true)
	wantRun, wantTasks := receive(t, datagrams, letter, len(datagrams)-1)
	require.Len(t, wantTasks, tasks)
	for seed := range uint64(3) {
		random := rand.New(rand.NewPCG(seed, 1))
		var mangled [][]byte
		for _, datagram := range slices.Backward(datagrams) {
			late := random.IntN(len(mangled) + 1)
			switch random.IntN(10) {
			case 0:
			case 1:
				mangled = slices.Insert(slices.Insert(mangled, late, datagram), 0, datagram)
			case 2:
				mangled = slices.Insert(mangled, late, datagram)
			default:
				mangled = slices.Insert(mangled, 0, datagram)
			}
		}
		run, all := receive(t, mangled, letter, len(mangled)-20)
		assert.Equal(t, wantRun, run)
		assert.Equal(t, wantTasks, all)
	}
}

func TestASilentHostIsLostWithItsRuns(t *testing.T) {
	store := history.New(t.TempDir())
	defer store.Close()
	datagrams, _ := life(everyStep(), true)
	news, err := wire.ReadDatagram(token, datagrams[0])
	require.NoError(t, err)
	states := func(after time.Duration) []string {
		require.NoError(t, store.Reap(t.Context(), began.Add(after), began))
		runs, err := store.Runs(t.Context(), history.Filter{})
		require.NoError(t, err)
		hosts, err := store.Hosts(t.Context())
		require.NoError(t, err)
		return []string{hosts[0].State, string(runs[0].Status)}
	}
	news.Beats = []history.Beat{{Agent: "agent", Host: "edge", Revision: 1, Patience: time.Minute}}
	require.NoError(t, store.Receive(t.Context(), began, news))
	assert.Equal(t, []string{"up", "running"}, states(59*time.Second))
	assert.Equal(t, []string{"lost", "lost"}, states(61*time.Second))
	news.Beats[0].Revision++
	require.NoError(t, store.Receive(t.Context(), began.Add(2*time.Minute), news))
	assert.Equal(t, []string{"up", "running"}, states(2*time.Minute))

	require.NoError(t, store.Reap(t.Context(), began.Add(time.Hour), began))
	require.NoError(t, store.Prune(t.Context(), began.AddDate(0, 0, 91)))
	runs, err := store.Runs(t.Context(), history.Filter{})
	require.NoError(t, err)
	assert.Empty(t, runs, "the retention is over")
}

func TestADatagramNeedsTheToken(t *testing.T) {
	datagrams, _ := life(everyStep(), false)
	_, err := wire.ReadDatagram("barley", datagrams[0])
	assert.Error(t, err)
	for i := range datagrams[0] {
		changed := slices.Clone(datagrams[0])
		changed[i] ^= 1
		_, err := wire.ReadDatagram(token, changed)
		assert.Error(t, err)
	}
}

// BenchmarkKeySteps reports the bytes of sending a task's last step alone, against sending all four.
func BenchmarkKeySteps(b *testing.B) {
	for b.Loop() {
		all, _ := life(everyStep(), false)
		last, _ := life([history.Steps]bool{history.Finished: true}, false)
		b.ReportMetric(float64(len(slices.Concat(all...)))/tasks, "B/task-every-step")
		b.ReportMetric(float64(len(slices.Concat(last...)))/tasks, "B/task-key-step")
	}
}
