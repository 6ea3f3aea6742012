package web

import (
	"cmp"
	"net/http"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/weir-ingest/weir/monitor/internal/history"
)

// gauges are the metrics of one scrape. All are gauges, since they come from a history
// that forgets.
type gauges struct {
	*prometheus.Registry
	byName map[string]*prometheus.GaugeVec
}

// set takes labels as names and values in turn.
func (g gauges) set(name, help string, value float64, labels ...string) {
	var names, values []string
	for i := 0; i < len(labels); i += 2 {
		names, values = append(names, labels[i]), append(values, strings.ToValidUTF8(labels[i+1], "\uFFFD"))
	}
	if g.byName[name] == nil {
		g.byName[name] = prometheus.NewGaugeVec(prometheus.GaugeOpts{Namespace: "weir", Name: name, Help: help}, names)
		g.MustRegister(g.byName[name])
	}
	g.byName[name].WithLabelValues(values...).Set(value)
}

func (s *Site) metrics(w http.ResponseWriter, r *http.Request) {
	ctx := r.Context()
	jobs, err1 := s.jobs(ctx, "")
	running, err2 := s.find(ctx, history.Filter{Status: history.Running})
	datasets, err3 := s.Store.Datasets(ctx, "")
	hosts, err4 := s.Store.Hosts(ctx)
	if err := cmp.Or(err1, err2, err3, err4); err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	g := gauges{prometheus.NewRegistry(), map[string]*prometheus.GaugeVec{}}
	for _, j := range jobs {
		g.job(j)
	}
	for _, run := range running {
		g.set("job_backlog_tasks", backlogHelp, float64(run.Tasks-run.TasksDone), "job", run.Job)
		g.set("run_progress_ratio", "How far the run in progress is.", run.Done, "job", run.Job)
		g.set("run_elapsed_seconds", "How long the run in progress has taken.", run.Duration.Seconds(), "job", run.Job)
		g.set("run_rows_read", "The rows that the run in progress has read.", float64(run.Read), "job", run.Job)
	}
	for _, d := range datasets {
		labels := []string{"job", d.Job, "dataset", d.Name}
		if !d.Loaded.IsZero() {
			g.set("dataset_loaded_timestamp_seconds", "When the dataset was last written to.", unix(d.Loaded), labels...)
		}
		g.set("dataset_backlog_units", "The planned work units that are not published.", float64(d.Unfinished), labels...)
		g.set("dataset_backlog_bytes", "The size of those units.", float64(d.Backlog), labels...)
	}
	for _, h := range hosts {
		g.host(h)
	}
	promhttp.HandlerFor(g, promhttp.HandlerOpts{}).ServeHTTP(w, r)
}

func unix(t time.Time) float64 { return float64(t.UnixMilli()) / 1e3 }

func truth(b bool) float64 {
	if b {
		return 1
	}
	return 0
}

const backlogHelp = "The tasks of the run in progress that are waiting or running; 0 between runs."

func (g gauges) job(j job) {
	g.set("job_backlog_tasks", backlogHelp, 0, "job", j.Name)
	g.set("job_running", "Whether the job has a run in progress.", truth(j.Running()), "job", j.Name)
	if !j.Succeeded.IsZero() {
		g.set("last_success_timestamp_seconds", "When the last run that succeeded began.", unix(j.Succeeded), "job", j.Name)
	}
	if j.Last == nil {
		return
	}
	run := runOf(*j.Last)
	last := func(name, help string, value float64, labels ...string) {
		g.set("last_run_"+name, help, value, append(labels, "job", j.Name)...)
	}
	for _, status := range statuses() {
		if status != history.Running {
			last("status", "1 for the way in which the last run ended.", truth(run.Status == status), "status", string(status))
		}
	}
	last("timestamp_seconds", "When the last run began.", unix(run.Started))
	last("duration_seconds", "How long the last run took.", run.Duration.Seconds())
	last("rows_read", "The rows that the last run read.", float64(run.Read))
	last("rows_written", "The records that the last run wrote.", float64(run.Written))
	last("rows_rejected", "The rows that the last run rejected.", float64(run.Rejected))
	last("rows_filtered", "The rows that the last run filtered out.", float64(run.Filtered))
	last("read_bytes", "The bytes that the last run read.", float64(run.BytesRead))
	last("written_bytes", "The bytes that the last run wrote.", float64(run.BytesWritten))
	last("alarms", "In how many ways the last run was unusual.", float64(len(run.Alarms)))
	for _, stage := range history.StageTimes(run.Times) {
		last("stage_seconds", "The last run's time in a stage, summed over tasks.", stage.Time.Seconds(), "stage", string(stage.Stage))
	}
}

func (g gauges) host(h history.HostStatus) {
	set := func(name, help string, value float64) { g.set("host_"+name, help, value, "host", h.Name) }
	set("lost", "Whether the host's last process died or fell silent.", truth(h.State == history.Silent))
	set("agents", "The Weir processes that are up on the host.", float64(h.Agents))
	if h.State == history.Up {
		set("cpu_ratio", "The use of all the host's cores.", float64(h.Figures.CPU)/1000)
		set("memory_used_bytes", "The host's memory in use.", float64(h.Figures.Memory))
		set("disk_used_bytes", "The space in use on the work directory's volume.", float64(h.Figures.Disk))
	}
}
