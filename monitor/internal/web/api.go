package web

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weir-ingest/weir/monitor/internal/history"
	"github.com/weir-ingest/weir/monitor/internal/wire"
	"github.com/weir-ingest/weir/runtime"
)

const (
	day        = 24 * time.Hour
	maxLimit   = 1000
	recentRuns = 16
	maxLetters = 256 << 20
)

func (s *Site) routeAPI(mux *http.ServeMux) {
	mux.Handle("GET /api/v1/runs", asJSON(func(r *http.Request) ([]run, error) { return s.runs(r, 100) }))
	mux.Handle("GET /api/v1/runs/{id}", asJSON(func(r *http.Request) (run, error) { return s.run(r.Context(), r.PathValue("id")) }))
	mux.Handle("GET /api/v1/runs/{id}/tasks", asJSON(func(r *http.Request) ([]history.Task, error) {
		return s.Store.Tasks(r.Context(), r.PathValue("id"), maxLimit)
	}))
	mux.Handle("GET /api/v1/jobs", asJSON(func(r *http.Request) ([]job, error) { return s.jobs(r.Context(), "") }))
	mux.Handle("GET /api/v1/datasets", asJSON(func(r *http.Request) ([]history.Dataset, error) {
		return s.Store.Datasets(r.Context(), r.FormValue("job"))
	}))
	mux.Handle("GET /api/v1/hosts", asJSON(func(r *http.Request) ([]history.HostStatus, error) { return s.Store.Hosts(r.Context()) }))
	mux.Handle("GET /api/v1/hosts/{name}/samples", asJSON(func(r *http.Request) ([]history.Sample, error) {
		return s.Store.Samples(r.Context(), r.PathValue("name"), time.Time{})
	}))
	mux.Handle("GET /api/v1/activity", asJSON(lastDays(s.Store.Activity)))
	mux.Handle("GET /api/v1/errors", asJSON(func(r *http.Request) ([]history.ErrorKind, error) {
		return lastDays(func(ctx context.Context, since time.Time) ([]history.ErrorKind, error) {
			return s.Store.ErrorKinds(ctx, r.FormValue("job"), since)
		})(r)
	}))
	mux.Handle("GET /api/v1/report", asJSON(func(r *http.Request) ([]history.Total, error) {
		report, err := s.report(r)
		return report.Rows, err
	}))
	mux.HandleFunc("GET /api/v1/report.csv", s.reportCSV)
	mux.Handle("POST /api/v1/control", command(s.control))
	mux.Handle("POST "+wire.Path, command(s.takeLetters))
}

func writeJSON(w http.ResponseWriter, value any, err error) {
	w.Header().Set("Content-Type", "application/json")
	if err != nil {
		w.WriteHeader(statusOf(err))
		value = map[string]string{"error": err.Error()}
	}
	_ = json.NewEncoder(w).Encode(value) // the client has gone
}

func asJSON[T any](get func(*http.Request) (T, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		value, err := get(r)
		writeJSON(w, value, err)
	}
}

func command(do func(*http.Request) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if err := do(r); err != nil {
			writeJSON(w, nil, err)
		} else {
			w.WriteHeader(http.StatusNoContent)
		}
	}
}

func lastDays[T any](get func(context.Context, time.Time) ([]T, error)) func(*http.Request) ([]T, error) {
	return func(r *http.Request) ([]T, error) {
		days, err := number(r, "days", 7, 3660)
		if err != nil {
			return nil, err
		}
		return get(r.Context(), time.Now().Add(-time.Duration(days)*day))
	}
}

func number(r *http.Request, name string, fallback, most int) (int, error) {
	n, err := strconv.Atoi(cmp.Or(r.FormValue(name), strconv.Itoa(fallback)))
	if err != nil || n < 1 || n > most {
		return 0, refusal{http.StatusBadRequest, fmt.Sprintf("%s must be a number from 1 to %d", name, most)}
	}
	return n, nil
}

// choice returns a parameter that is one of some values, or else the first of them.
func choice[T ~string](r *http.Request, name string, values ...T) (T, error) {
	value := cmp.Or(T(r.FormValue(name)), values[0])
	if !slices.Contains(values, value) {
		return value, refusal{http.StatusBadRequest, fmt.Sprintf("%s must be one of %q", name, values)}
	}
	return value, nil
}

// run is a run with what follows from it. Until it has ended, its counts are of the rows so far.
type run struct {
	history.Run
	RowsPerSecond  float64       `json:"rows_per_second"`
	BytesPerSecond float64       `json:"bytes_per_second"`
	Done           float64       `json:"fraction_done"`
	TimeLeft       time.Duration `json:"time_left_ns,omitempty"`
}

// ID returns the receipt's Run, which the embedded type's name hides.
func (r run) ID() string { return r.Receipt.Run }

func runOf(r history.Run) run {
	r.Counts = r.Rows()
	return run{r, r.Rate(), float64(r.BytesRead) / max(r.Duration.Seconds(), 1e-6), r.Fraction(), r.Left()}
}

func (s *Site) find(ctx context.Context, filter history.Filter) ([]run, error) {
	found, err := s.Store.Runs(ctx, filter)
	runs := make([]run, len(found))
	for i, r := range found {
		runs[i] = runOf(r)
	}
	return runs, err
}

func statuses() []runtime.Status {
	return []runtime.Status{runtime.Succeeded, runtime.Partial, runtime.Failed, history.Lost, history.Running}
}

func (s *Site) runs(r *http.Request, limit int) ([]run, error) {
	limit, badLimit := number(r, "limit", limit, maxLimit)
	status, badStatus := choice(r, "status", append([]runtime.Status{""}, statuses()...)...)
	if err := cmp.Or(badLimit, badStatus); err != nil {
		return nil, err
	}
	return s.find(r.Context(), history.Filter{Job: r.FormValue("job"), Status: status, Before: r.FormValue("before"), Limit: limit})
}

func (s *Site) run(ctx context.Context, id string) (run, error) {
	runs, err := s.find(ctx, history.Filter{ID: id, Limit: 1})
	if err != nil || len(runs) == 0 || id == "" {
		return run{}, cmp.Or[error](err, refusal{http.StatusNotFound, fmt.Sprintf("the history has no run %q", id)})
	}
	return runs[0], nil
}

// job is all that is known of a job, from the history and the scheduler.
type job struct {
	history.Job
	history.Standing
	// State is what the job is doing, or else how its last run ended.
	State     string     `json:"state"`
	Scheduled *Scheduled `json:"scheduler,omitempty"`
}

// Running reports whether the job has a run in progress.
func (j job) Running() bool { return len(j.Recent) > 0 && j.Recent[0].Status == history.Running }

// jobs returns all jobs by name, or the only one with a name.
func (s *Site) jobs(ctx context.Context, only string) ([]job, error) {
	described, err := s.Store.Jobs(ctx)
	if err != nil {
		return nil, err
	}
	jobs, index := []job{}, map[string]int{}
	for i, d := range described {
		jobs, index[d.Name] = append(jobs, job{Job: d}), i
	}
	if s.Scheduled != nil {
		for _, scheduled := range s.Scheduled() {
			if i, known := index[scheduled.Name]; known {
				jobs[i].Scheduled = &scheduled
			} else {
				jobs = append(jobs, job{Job: history.Job{Name: scheduled.Name}, Scheduled: &scheduled})
			}
		}
	}
	jobs = slices.DeleteFunc(jobs, func(j job) bool { return only != "" && j.Name != only })
	slices.SortFunc(jobs, func(a, b job) int { return strings.Compare(a.Name, b.Name) })
	names := make([]string, len(jobs))
	for i, j := range jobs {
		names[i] = j.Name
	}
	standings, err := s.Store.Standings(ctx, names, recentRuns)
	for i, standing := range standings {
		j := &jobs[i]
		switch j.Standing, j.State = standing, "idle"; {
		case j.Scheduled != nil && j.Scheduled.State != "idle":
			j.State = j.Scheduled.State
		case len(j.Recent) > 0:
			j.State = string(j.Recent[0].Status)
		}
	}
	return jobs, err
}

func (s *Site) control(r *http.Request) error {
	action := r.FormValue("action")
	switch {
	case s.Control == nil:
		return refusal{http.StatusNotImplemented, "this monitor has no scheduler; the one that `weir daemon` serves has"}
	case !slices.Contains([]string{"suspend", "resume", "trigger", "cancel"}, action):
		return refusal{http.StatusBadRequest, "action must be suspend, resume, trigger or cancel"}
	}
	if err := s.Control(r.FormValue("job"), action); err != nil {
		return refusal{http.StatusConflict, err.Error()}
	}
	return nil
}

func (s *Site) takeLetters(r *http.Request) error {
	news, err := wire.ReadLetters(http.MaxBytesReader(nil, r.Body, maxLetters))
	if err != nil {
		return refusal{http.StatusBadRequest, err.Error()}
	}
	// An agent that exits does not wait long for the answer.
	return s.Store.Receive(context.WithoutCancel(r.Context()), time.Now(), news)
}
