package web

import (
	"bytes"
	"cmp"
	"embed"
	"fmt"
	"html/template"
	"net/http"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/weir-ingest/weir/monitor/internal/history"
	"github.com/weir-ingest/weir/monitor/internal/show"
	"github.com/weir-ingest/weir/runtime"
)

//go:embed pages static
var files embed.FS

const (
	jobsOnPage  = 100
	runsOnPage  = 30
	tasksOnPage = 200
)

// Pages are all at one level, with their subject in the query, so that every link can be relative.
func (s *Site) routePages(mux *http.ServeMux) {
	pages := template.Must(template.New("").Funcs(template.FuncMap{
		"count": show.Count, "figure": show.Figure, "bytes": show.Bytes, "duration": show.Duration, "ago": humanize.Time,
		"stamp":   func(t time.Time) string { return t.UTC().Format("2006-01-02 15:04:05 UTC") },
		"millis":  func(n int64) time.Duration { return time.Duration(n) * time.Millisecond },
		"percent": func(share float64) string { return fmt.Sprintf("%.0f%%", 100*min(share, 1)) },
		"share":   func(part, whole int64) float64 { return float64(part) / float64(max(whole, 1)) },
		"stages":  stageShares,
		"oldestFirst": func(marks []history.Mark) []history.Mark {
			marks = slices.Clone(marks)
			slices.Reverse(marks)
			return marks
		},
	}).ParseFS(files, "pages/*.html"))
	mux.Handle("GET /{$}", page(pages, "overview.html", s.overview))
	mux.Handle("GET /job", page(pages, "job.html", s.jobPage))
	mux.Handle("GET /run", page(pages, "run.html", s.runPage))
	mux.Handle("GET /hosts", page(pages, "hosts.html", s.hostsPage))
	mux.Handle("GET /reports", page(pages, "reports.html", s.report))
	mux.HandleFunc("GET /chart", s.chart)
	mux.Handle("GET /static/", http.FileServerFS(files))
}

func page[T any](pages *template.Template, name string, get func(*http.Request) (T, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var text bytes.Buffer
		data, err := get(r)
		if err == nil {
			err = pages.ExecuteTemplate(&text, name, data)
		}
		if err != nil {
			http.Error(w, err.Error(), statusOf(err))
			return
		}
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		_, _ = text.WriteTo(w) // the client has gone
	}
}

type overview struct {
	Jobs           []job
	All, Troubled  int
	Running        []run
	Today          history.Total
	Errors         []history.ErrorKind
	Newest         string // changes when the charts do
	Page, NextPage int
}

func (s *Site) overview(r *http.Request) (p overview, err error) {
	ctx, now := r.Context(), time.Now()
	jobs, err1 := s.jobs(ctx, "")
	today, err2 := s.Store.Report(ctx, history.ByDay, now, now)
	var err3, err4, err5 error
	p.Running, err3 = s.find(ctx, history.Filter{Status: history.Running, Limit: jobsOnPage})
	p.Errors, err4 = s.Store.ErrorKinds(ctx, "", now.Add(-7*day))
	p.Page, err5 = number(r, "page", 1, 1<<20)
	if err := cmp.Or(err1, err2, err3, err4, err5); err != nil {
		return p, err
	}
	troubled := slices.DeleteFunc(slices.Clone(jobs), func(j job) bool { return !j.Troubled() })
	jobs = append(troubled, slices.DeleteFunc(jobs, job.Troubled)...)
	p.All, p.Troubled = len(jobs), len(troubled)
	if p.Jobs = jobs[min(len(jobs), (p.Page-1)*jobsOnPage):]; len(p.Jobs) > jobsOnPage {
		p.Jobs, p.NextPage = p.Jobs[:jobsOnPage], p.Page+1
	}
	for _, total := range today {
		p.Today.Add(total)
	}
	p.Newest = fmt.Sprint(now.Hour(), p.Today.Succeeded+p.Today.Partial+p.Today.Failed+p.Today.Lost)
	return p, nil
}

// Troubled reports whether the job is broken, or its last run did not succeed.
func (j job) Troubled() bool {
	return j.State == "broken" || j.Last != nil && j.Last.Status != runtime.Succeeded
}

type jobPage struct {
	job
	Runs     []run
	Older    string
	Datasets []history.Dataset
	Errors   []history.ErrorKind
}

func (jobPage) Trends() []trend { return trends() }

func (s *Site) jobPage(r *http.Request) (p jobPage, err error) {
	ctx, name := r.Context(), r.FormValue("name")
	jobs, err := s.jobs(ctx, name)
	if err != nil || name == "" || len(jobs) == 0 {
		return p, cmp.Or[error](err, refusal{http.StatusNotFound, fmt.Sprintf("there is no job %q", name)})
	}
	var err1, err2, err3 error
	p.job = jobs[0]
	p.Runs, err1 = s.find(ctx, history.Filter{Job: name, Before: r.FormValue("before"), Limit: runsOnPage})
	p.Datasets, err2 = s.Store.Datasets(ctx, name)
	p.Errors, err3 = s.Store.ErrorKinds(ctx, name, time.Now().Add(-30*day))
	if len(p.Runs) == runsOnPage {
		p.Older = p.Runs[runsOnPage-1].ID()
	}
	return p, cmp.Or(err1, err2, err3)
}

type runPage struct {
	run
	TaskList []history.Task
}

func (s *Site) runPage(r *http.Request) (p runPage, err error) {
	if p.run, err = s.run(r.Context(), r.FormValue("id")); err == nil {
		p.TaskList, err = s.Store.Tasks(r.Context(), p.ID(), tasksOnPage)
	}
	return p, err
}

type hostsPage struct {
	Hosts  []history.HostStatus
	Chosen string
	Minute int
}

func (hostsPage) Loads() []load { return loads() }

func (s *Site) hostsPage(r *http.Request) (p hostsPage, err error) {
	p.Hosts, err = s.Store.Hosts(r.Context())
	if p.Chosen, p.Minute = r.FormValue("name"), time.Now().Minute(); p.Chosen == "" && len(p.Hosts) > 0 {
		p.Chosen = p.Hosts[0].Name
	}
	return p, err
}

type stageShare struct {
	history.StageTime
	Share float64
}

func stageShares(times runtime.Times) (shares []stageShare) {
	var all time.Duration
	for _, stage := range history.StageTimes(times) {
		all += stage.Time
	}
	for _, stage := range history.StageTimes(times) {
		shares = append(shares, stageShare{stage, float64(stage.Time) / float64(max(all, 1))})
	}
	return shares
}
