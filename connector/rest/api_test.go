package rest_test

import (
	"cmp"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weir-ingest/weir/connector/rest"
	"github.com/weir-ingest/weir/runtime"
	"github.com/weir-ingest/weir/state"
	"github.com/weir-ingest/weir/storage"
	"github.com/weir-ingest/weir/weirtest"
)

// inProcess is a transport that hands every request to a handler, whatever its host.
type inProcess http.HandlerFunc

func (h inProcess) RoundTrip(req *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	h(w, req)
	return w.Result(), req.Context().Err()
}

// pipeline is a job's surroundings, which last between its runs.
type pipeline struct {
	t       require.TestingT
	url     string
	config  rest.Config
	store   state.Store
	rejects storage.Memory
	sink    weirtest.Sink

	mu       sync.Mutex
	requests []*http.Request
}

func newPipeline(t require.TestingT, config rest.Config, api http.HandlerFunc) *pipeline {
	p := &pipeline{t: t, url: "https://api.test/items", config: config, store: state.Memory()}
	p.config.Transport = inProcess(func(w http.ResponseWriter, r *http.Request) {
		p.mu.Lock()
		p.requests = append(p.requests, r)
		p.mu.Unlock()
		api(w, r)
	})
	return p
}

func (p *pipeline) job() *runtime.Job {
	src, err := rest.NewSource(p.url, p.config)
	require.NoError(p.t, err)
	job, err := runtime.NewJob("test").Source(src).State(p.store).Rejects(&p.rejects).To(&p.sink, &p.sink).Build()
	require.NoError(p.t, err)
	return job
}

func (p *pipeline) run(t testing.TB) (runtime.Receipt, error) {
	job := p.job()
	defer job.Close()
	return job.Run(t.Context())
}

func (p *pipeline) mustRun(t testing.TB) runtime.Receipt {
	receipt, err := p.run(t)
	require.NoError(p.t, err)
	return receipt
}

func (p *pipeline) ids() (ids []int64) {
	for _, rec := range p.sink.Records() {
		ids = append(ids, rec.Get("id").Int())
	}
	return ids
}

func upTo(n int) (ids []int64) {
	for i := range n {
		ids = append(ids, int64(i+1))
	}
	return ids
}

// items spells the items after the id from, up to the id to.
func items(from, to int) string {
	var list []string
	for id := from + 1; id <= to; id++ {
		list = append(list, fmt.Sprintf(`{"id":%d}`, id))
	}
	return "[" + strings.Join(list, ",") + "]"
}

func number(r *http.Request, param string) int {
	n, _ := strconv.Atoi(r.URL.Query().Get(param))
	return n
}

func byCursor() rest.Config {
	return rest.Config{Records: "items", Pagination: rest.ByCursor, CursorPath: "next", CursorParam: "cursor"}
}

// pages answers with the body for the request's cursor.
func pages(bodies map[string]string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, cmp.Or(bodies[r.URL.Query().Get("cursor")], "no such page"))
	}
}

// slice answers with a page of the list, by cursor.
func slice(w http.ResponseWriter, r *http.Request, list []string, size int) {
	from := min(number(r, "cursor"), len(list))
	to, next := min(from+size, len(list)), "null"
	if to < len(list) {
		next = strconv.Itoa(to)
	}
	fmt.Fprintf(w, `{"items":[%s],"next":%s}`, strings.Join(list[from:to], ","), next)
}
