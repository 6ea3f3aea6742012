package rest_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/weir-ingest/weir/connector/rest"
	"github.com/weir-ingest/weir/runtime"
	"github.com/weir-ingest/weir/source"
	"github.com/weir-ingest/weir/state"
	"github.com/weir-ingest/weir/storage"
	"github.com/weir-ingest/weir/weirtest"
)

func extractOnce(t *testing.T, src *rest.Source) error {
	var sink weirtest.Sink
	job, err := weirtest.NewJob(src).Config(runtime.Config{Retries: -1}).To(&sink, &sink).Build()
	require.NoError(t, err)
	defer job.Close()
	_, err = job.Run(t.Context())
	return err
}

// feed is an API whose items have a number "at", and whose parameter means "greater than".
type feed struct {
	mu sync.Mutex
	at []int // of the item with each id
}

func (f *feed) add(at ...int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.at = append(f.at, at...)
}

func (f *feed) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	f.mu.Lock()
	defer f.mu.Unlock()
	var list []string
	for i, at := range slices.Backward(f.at) {
		if !r.URL.Query().Has("since") || at > number(r, "since") {
			list = append(list, fmt.Sprintf(`{"id":%d,"at":%d}`, i+1, at))
		}
	}
	slice(w, r, list, 5)
}

func incremental() rest.Config {
	config := byCursor()
	config.SinceField, config.SinceParam = "at", "since"
	return config
}

func TestTiesAndLateItemsArriveOnce(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		var api feed
		config, late := incremental(), rapid.IntRange(0, 3).Draw(r, "look-back")
		config.LookBack = time.Duration(late) * time.Second
		if rapid.Bool().Draw(r, "the API cannot filter") {
			config.SinceParam = ""
		}
		p, greatest := newPipeline(r, config, api.ServeHTTP), 8
		for _, steps := range rapid.SliceOfN(rapid.SliceOfN(rapid.IntRange(-late, 2), 0, 8), 1, 6).Draw(r, "runs") {
			for _, step := range steps {
				api.add(greatest + step)
				greatest += max(step, 0)
			}
			p.mustRun(t)
			require.ElementsMatch(r, upTo(len(api.at)), p.ids())
		}
	})
}

func TestALongFeedIsAskedFromTheValueBeforeItsLast(t *testing.T) {
	var api feed
	for at := range 300 {
		api.add(10 * at)
	}
	p := newPipeline(t, incremental(), api.ServeHTTP)
	p.config.Start = "-1"
	p.mustRun(t)
	assert.Equal(t, "since=-1", p.requests[0].URL.RawQuery)
	p.requests = nil
	assert.Zero(t, p.mustRun(t).Commits)
	require.Len(t, p.requests, 1)
	assert.Equal(t, "since=2980", p.requests[0].URL.RawQuery)
}

func TestItemsAtTheWatermarkAreKnownByContentOrKey(t *testing.T) {
	const a, b = `{"id":1,"at":"2026-01-01T10:00:00Z","views":1}`, `{"id":2,"at":"2026-01-01T11:30:00+02:00"}`
	for name, c := range map[string]struct {
		key    []string
		second string
		read   int
	}{
		"members in another order": {nil, `{"views":1, "at":"2026-01-01T10:00:00Z", "id":1}`, 0},
		"an equal item":            {nil, a + "," + a, 1},
		"changed, without a key":   {nil, `{"id":1,"at":"2026-01-01T10:00:00Z","views":2}`, 1},
		"changed, with a key":      {[]string{"id"}, `{"id":1,"at":"2026-01-01T10:00:00Z","views":2}`, 0},
		"a later version":          {[]string{"id"}, `{"id":1,"at":"2026-01-01T10:00:00.001Z"}`, 1},
		"later by its zone":        {nil, `{"id":3,"at":"2026-01-01T06:00:00-05:00"}`, 1},
		"without a value":          {nil, `{"id":4,"at":null},{"id":5}`, 1},
	} {
		t.Run(name, func(t *testing.T) {
			bodies := map[string]string{"": "[" + a + "," + b + `,{"id":4,"at":null}]`}
			p := newPipeline(t, rest.Config{SinceField: "at", Key: c.key}, pages(bodies))
			assert.EqualValues(t, 3, p.mustRun(t).Written)
			bodies[""] = "[" + b + "," + c.second + "]"
			assert.EqualValues(t, c.read, p.mustRun(t).Written)
			assert.Zero(t, p.mustRun(t).Read)
		})
	}
}

func TestAFieldThatCannotBeFollowedIsAnError(t *testing.T) {
	p := newPipeline(t, rest.Config{}, pages(map[string]string{"": `[{"id":1,"day":"1/2/2026"}]`}))
	fails := func(field, want string) {
		p.config.SinceField = field
		_, err := p.run(t)
		assert.ErrorContains(t, err, want)
	}
	fails("ID", `no item has "ID"; check extract.delta.fields against the keys ["day" "id"]`)
	fails("day", `item 1: day is "1/2/2026"`)
	p.config.SinceField = "id"
	p.mustRun(t)
	fails("day", "the watermark is for extract.delta.fields=id")
	assert.Equal(t, upTo(1), p.ids())

	src, err := rest.NewSource(p.url, p.config)
	require.NoError(t, err)
	_, err = src.Plan(t.Context(), state.Snapshot{Watermarks: map[string]state.Watermark{"rest": {Value: []byte(`{"v":2}`)}}})
	assert.ErrorContains(t, err, "newer Weir")
}

func TestSourceContract(t *testing.T) {
	require.NoError(t, weirtest.CheckSource(t.Context(), func(context.Context) (weirtest.SourceTrial, error) {
		api := new(feed)
		server := httptest.NewServer(api)
		t.Cleanup(server.Close)
		return weirtest.SourceTrial{
			New: func() source.Source {
				src, err := rest.NewSource(server.URL, incremental())
				require.NoError(t, err)
				return src
			},
			Add: func(_ context.Context, ids []int64) error {
				for _, id := range ids {
					api.add(int(id / 5))
				}
				return nil
			},
		}, nil
	}))
}

func TestCrashes(t *testing.T) {
	for name, config := range map[string]rest.Config{"incremental": incremental(), "full": byCursor()} {
		t.Run(name, func(t *testing.T) {
			require.NoError(t, weirtest.CheckCrashes(t.Context(), func(context.Context) (weirtest.Trial, error) {
				api, sink, rejects := &feed{at: []int{1, 1, 1, 2, 2, 2}}, new(weirtest.Sink), new(storage.Memory)
				var want []string
				for i, at := range []int{1, 1, 1, 2, 2, 2, 2, 3} {
					want = append(want, fmt.Sprintf(`{"id":%d,"at":%d}`, i+1, at))
				}
				return weirtest.Trial{
					Job: func(p *weirtest.Process) *runtime.Builder {
						config := config
						config.Retries, config.Transport = -1, stepped{p, inProcess(api.ServeHTTP)}
						src, err := rest.NewSource("https://api.test", config)
						require.NoError(t, err)
						return runtime.NewJob("test").Source(src).Config(runtime.Config{Backoff: 1}).Rejects(p.FS(rejects)).To(sink, sink)
					},
					Grow:      func(context.Context) error { api.add(2, 3); return nil },
					Published: func(context.Context) ([]string, error) { return sink.Lines(), nil },
					Want:      want,
				}, nil
			}, weirtest.CrashConfig{}))
		})
	}
}

// stepped makes each request a step at which a fault can strike.
type stepped struct {
	process *weirtest.Process
	next    inProcess
}

func (s stepped) RoundTrip(req *http.Request) (resp *http.Response, err error) {
	err = s.process.Step("request", func() (err error) {
		resp, err = s.next.RoundTrip(req) //nolint:bodyclose // the caller's to close
		return err
	})
	return resp, err
}
