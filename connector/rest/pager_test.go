package rest_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-ingest/weir/connector/rest"
	"github.com/weir-ingest/weir/record"
)

func TestAllItemsComeWhenTheServerGivesFewerThanAskedFor(t *testing.T) {
	page := func(from int) string { return items(from, min(from+40, 130)) }
	for name, c := range map[string]struct {
		config   rest.Config
		api      http.HandlerFunc
		requests int
	}{
		"offset": {rest.Config{Pagination: "OFFSET"}, func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, page(number(r, "offset"))) }, 5},
		"page":   {rest.Config{Pagination: rest.ByPage}, func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, page(40*number(r, "page")-40)) }, 5},
		"page from 0, the last repeated": {rest.Config{Pagination: rest.ByPage, PageParam: "p", ZeroBased: true}, func(w http.ResponseWriter, r *http.Request) {
			fmt.Fprint(w, page(40*min(number(r, "p"), 3)))
		}, 5},
		"total": {rest.Config{Pagination: rest.ByOffset, Records: "data.rows", TotalPath: "meta.total"}, func(w http.ResponseWriter, r *http.Request) {
			fmt.Fprintf(w, "\ufeff"+`{"meta":{"total":130},"data":{"rows":%s}}`, page(number(r, "offset")))
		}, 4},
		"link": {rest.Config{Pagination: rest.ByLink}, func(w http.ResponseWriter, r *http.Request) {
			from := number(r, "from")
			w.Header().Add("Link", `</items?from=0>; title="a, b; rel=next"; rel=first`)
			if from < 120 {
				w.Header().Add("Link", fmt.Sprintf(`<?a=1,2>; rel="prev", <?limit=100&a=1,2&from=%d> ; REL="last next"`, from+40))
			}
			fmt.Fprint(w, page(from))
		}, 4},
		"URL in the body": {rest.Config{Pagination: rest.ByCursor, Records: "value", CursorPath: "@odata.nextLink"}, func(w http.ResponseWriter, r *http.Request) {
			next := fmt.Sprintf(`,"@odata.nextLink":"https://api.test/items?limit=100&from=%d"`, number(r, "from")+40)
			if number(r, "from") == 120 {
				next = ""
			}
			fmt.Fprintf(w, `{"value":%s%s}`, page(number(r, "from")), next)
		}, 4},
	} {
		t.Run(name, func(t *testing.T) {
			c.config.PageSize = 100
			p := newPipeline(t, c.config, c.api)
			assert.Empty(t, p.mustRun(t).Warnings)
			assert.Equal(t, upTo(130), p.ids())
			require.Len(t, p.requests, c.requests)
			assert.Equal(t, 100, number(p.requests[1], "limit"))
		})
	}
}

func TestCursorsEnd(t *testing.T) {
	first := `{"items":[{"id":1}],"next":"a+b/=&"}`
	for name, c := range map[string]struct {
		second, third string
		want          int
	}{
		"a repeated cursor":          {second: `{"items":[{"id":2}],"next":"a+b/=&"}`, want: 2},
		"a repeated cursor and page": {`{"items":[{"id":2}],"next":9007199254740993}`, `{"items":[{"id":2}],"next":9007199254740993}`, 2},
		"a null list":                {second: `{"items":null}`, want: 1},
		"an empty page that goes on": {`{"items":[],"next":9007199254740993}`, `{"items":[{"id":2}],"next":""}`, 2},
		"false":                      {second: `{"items":[{"id":2}],"next":false}`, want: 2},
	} {
		t.Run(name, func(t *testing.T) {
			p := newPipeline(t, byCursor(), pages(map[string]string{"": first, "a+b/=&": c.second, "9007199254740993": c.third}))
			p.mustRun(t)
			assert.Equal(t, upTo(c.want), p.ids())
		})
	}
}

func TestABrokenPagePublishesNothing(t *testing.T) {
	always := func(body string) http.HandlerFunc { return pages(map[string]string{"": body}) }
	second := func(body string) http.HandlerFunc {
		return pages(map[string]string{"": `{"items":[{"id":1}],"next":"b"}`, "b": body, "c": `{"items":[],"next":"b"}`})
	}
	small := byCursor()
	small.MaxPageBytes = 100
	for want, c := range map[string]struct {
		config rest.Config
		api    http.HandlerFunc
	}{
		"api.test page 2: the response is not JSON.*<html> <title>Sign in": {byCursor(), second("<html>\n  <title>Sign in")},
		"page 2: the response is not JSON.*unexpected end":                 {byCursor(), second(`{"items":[{"id":2}`)},
		`source.records.path against its keys \["error"\].*quota`:          {byCursor(), second(`{"error":"quota"}`)},
		"larger than 100 bytes.*source.limits.page.bytes":                  {small, second(`{"items":` + items(1, 20) + `}`)},
		"leads back to page 2": {byCursor(), second(`{"items":[{"id":2}],"next":"c"}`)},
		"an empty body":        {byCursor(), func(http.ResponseWriter, *http.Request) {}},
		"equals the one before; check source.rest.offset.param": {rest.Config{Pagination: rest.ByOffset}, always(items(0, 2))},
		"not an array.*source.records.path":                     {rest.Config{Pagination: rest.ByLink}, always(`{"items":[]}`)},
		"empty after 0 of 7 items":                              {rest.Config{Pagination: rest.ByPage, Records: "a", TotalPath: "n"}, always(`{"a":[],"n":7}`)},
		"not a URL.*source.rest.cursor.param":                   {rest.Config{Pagination: rest.ByCursor, Records: "items", CursorPath: "next"}, second("")},
		"1000 pages in a row are empty": {byCursor(), func(w http.ResponseWriter, r *http.Request) {
			fmt.Fprintf(w, `{"items":[],"next":%d}`, number(r, "cursor")+1)
		}},
	} {
		t.Run(want, func(t *testing.T) {
			p := newPipeline(t, c.config, c.api)
			_, err := p.run(t)
			require.Error(t, err)
			assert.Regexp(t, want, err.Error())
			assert.Empty(t, p.ids())
		})
	}
}

func TestAMisspeltCursorPathIsAWarning(t *testing.T) {
	p := newPipeline(t, byCursor(), pages(map[string]string{"": `{"items":[{"id":1}],"next_token":"b"}`}))
	assert.Regexp(t, "source.rest.cursor.path.*next_token", p.mustRun(t).Warnings)
}

func TestARunWithoutAFieldReplacesTheDataset(t *testing.T) {
	n := 0
	p := newPipeline(t, rest.Config{}, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, items(0, n)) })
	for _, n = range []int{3, 3, 2, 0, 2} {
		p.mustRun(t)
		assert.Equal(t, upTo(n), p.ids())
	}
	p.config.SinceField = "id"
	for _, n = range []int{3, 4} {
		p.mustRun(t)
		assert.Equal(t, upTo(n), p.ids(), "the first incremental run replaces the full read")
	}
}

func TestACorrectedGuessCostsNoRequest(t *testing.T) {
	list := make([]string, 5000) // more than a sample
	for i := range list {
		list[i] = fmt.Sprintf(`{"id":%d,"code":7}`, i+1)
	}
	list[4999] = `{"id":5000,"code":"x"}`
	// The sample takes 9 pages, and each of two readings 10. The first 4 fit in 50,000 bytes.
	for cache, requests := range map[int64]int{0: 10, -1: 9 + 10 + 10, 50_000: 9 + 6 + 6} {
		config := byCursor()
		config.CacheBytes = cache
		p := newPipeline(t, config, func(w http.ResponseWriter, r *http.Request) { slice(w, r, list, 500) })
		p.mustRun(t)
		assert.Equal(t, upTo(5000), p.ids())
		assert.Equal(t, `{"id":1,"code":"7"}`, p.sink.Lines()[0])
		assert.Len(t, p.requests, requests, "with a cache of %d", cache)
	}
}

func TestABadItemIsRejectedOnceAndReplayed(t *testing.T) {
	config := rest.Config{SinceField: "id", Schema: record.MustSchema(record.Col("qty", record.Int64))}
	p := newPipeline(t, config, pages(map[string]string{"": `[{"id":1,"qty":2}, {"id":2,"qty":2.5}, 7]`}))
	receipt := p.mustRun(t)
	require.Len(t, receipt.Rejects, 2)
	first := receipt.Rejects[0]
	assert.Equal(t, []any{"api.test page 1", int64(2), `{"id":2,"qty":2.5}`}, []any{first.Source, first.Position, first.Text})
	assert.Zero(t, p.mustRun(t).Read)

	p.config.Schema = record.MustSchema(record.Col("qty", record.Float64))
	job := p.job()
	defer job.Close()
	receipt, err := job.Replay(t.Context())
	require.NoError(t, err)
	assert.EqualValues(t, 1, receipt.Rejected)
	assert.Equal(t, upTo(2), p.ids())
	assert.Len(t, p.requests, 2)
}
