package web

import (
	"cmp"
	"math"
	"net/http"
	"slices"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/go-analyze/charts"

	"github.com/weir-ingest/weir/monitor/internal/history"
	"github.com/weir-ingest/weir/monitor/internal/show"
	"github.com/weir-ingest/weir/runtime"
)

// Charts hold numbers, times and fixed words, and no text that a user gave.

const trendRuns = 100

// measure is one figure of a T, and how it is spelled.
type measure[T any] struct {
	Name, Title string
	of          func(T) float64
	spell       func(float64) string
}

type (
	trend = measure[history.Run]
	load  = measure[history.Sample]
)

func spellBytes(n float64) string { return show.Bytes(int64(n)) }
func spellCount(n float64) string { return humanize.SIWithDigits(n, 1, "") }

func trends() []trend {
	return []trend{
		{"duration", "Duration", func(r history.Run) float64 { return r.Duration.Seconds() }, show.Seconds},
		{"throughput", "Rows a second", history.Run.Rate, spellCount},
		{"rows", "Rows read", func(r history.Run) float64 { return float64(r.Read) }, spellCount},
		{"cpu", "CPU time", func(r history.Run) float64 { return r.Usage.CPU.Seconds() }, show.Seconds},
		{"memory", "Memory", func(r history.Run) float64 { return float64(r.Usage.Memory) }, spellBytes},
		{"faults", "Page faults", func(r history.Run) float64 { return float64(r.Usage.PageFaults) }, spellCount},
	}
}

func loads() []load {
	return []load{
		{"cpu", "CPU", func(s history.Sample) float64 { return float64(s.CPU) / 10 }, func(n float64) string { return show.Figure(n) + "%" }},
		{"memory", "Memory in use", func(s history.Sample) float64 { return float64(s.Memory) }, spellBytes},
		{"faults", "Page faults a second", func(s history.Sample) float64 { return float64(s.PageFaults) }, spellCount},
		{"disk", "Disk in use", func(s history.Sample) float64 { return float64(s.Disk) }, spellBytes},
		{"io", "Disk bytes a second", func(s history.Sample) float64 { return float64(s.DiskRead + s.DiskWrite) }, spellBytes},
		{"network", "Network bytes a second", func(s history.Sample) float64 { return float64(s.NetIn + s.NetOut) }, spellBytes},
	}
}

func (s *Site) chart(w http.ResponseWriter, r *http.Request) {
	draw := s.activityChart
	if r.FormValue("job") != "" {
		draw = s.trendChart
	} else if r.FormValue("host") != "" {
		draw = s.loadChart
	}
	var image []byte
	p, err := draw(r)
	if err == nil {
		image, err = p.Bytes()
	}
	if err != nil {
		http.Error(w, err.Error(), statusOf(err))
		return
	}
	w.Header().Set("Content-Type", "image/svg+xml")
	_, _ = w.Write(image) // the client has gone
}

func painter(width, height int, colours ...string) *charts.Painter {
	grey, faint := charts.ParseColor("#66727f"), charts.ParseColor("#e6eaee")
	theme := charts.ThemeOption{AxisStrokeColor: faint, AxisSplitLineColor: faint, TextColor: grey, BackgroundColor: charts.ColorWhite}
	for _, colour := range colours {
		theme.SeriesColors = append(theme.SeriesColors, charts.ParseColor(colour))
	}
	return charts.NewPainter(charts.PainterOptions{OutputFormat: charts.ChartOutputSVG, Width: width, Height: height, Theme: charts.MakeTheme(theme)})
}

var (
	smallFont = charts.FontStyle{FontSize: 8}
	padding   = charts.NewBox(4, 12, 24, 4)
)

// activityChart stacks the runs of the last two days by hour and status.
func (s *Site) activityChart(r *http.Request) (*charts.Painter, error) {
	const hours = 48
	first := time.Now().UTC().Truncate(time.Hour).Add(-(hours - 1) * time.Hour)
	activity, err := s.Store.Activity(r.Context(), first)
	if err != nil {
		return nil, err
	}
	kinds := []runtime.Status{runtime.Succeeded, runtime.Partial, runtime.Failed, history.Lost}
	values, sums, labels := make([][]float64, len(kinds)), make([]float64, hours), make([]string, hours)
	for i := range values {
		values[i] = make([]float64, hours)
	}
	for i := range labels {
		labels[i] = first.Add(time.Duration(i) * time.Hour).Format("Mon 15:04")
	}
	for _, a := range activity {
		if kind, hour := slices.Index(kinds, a.Status), int(a.Hour.Sub(first).Hours()); kind >= 0 && hour < hours {
			values[kind][hour], sums[hour] = float64(a.Runs), sums[hour]+float64(a.Runs)
		}
	}
	p, option := painter(760, 190, "#2f9e6e", "#e0a030", "#d6453d", "#8a63b8"), charts.NewBarChartOptionWithData(values)
	option.Theme, option.Padding, option.StackSeries, option.BarSize = nil, padding, new(true), 0.8
	option.CategoryAxis = charts.CategoryAxisOption{Labels: labels, LabelCount: 7, LabelFontStyle: smallFont}
	option.ValueAxis = []charts.ValueAxisOption{{
		Min: new(0.0), Max: new(4 * max(1, math.Ceil(slices.Max(sums)/4))), LabelCount: 5, LabelFontStyle: smallFont, ValueFormatter: spellCount,
	}}
	return p, p.BarChart(option)
}

func (s *Site) trendChart(r *http.Request) (*charts.Painter, error) {
	runs, err := s.Store.Runs(r.Context(), history.Filter{Job: r.FormValue("job"), Limit: trendRuns})
	if err != nil {
		return nil, err
	}
	runs = slices.DeleteFunc(runs, func(run history.Run) bool { return !run.Ended() })
	slices.Reverse(runs)
	return lineChart(trends(), r.FormValue("of"), runs, func(run history.Run) time.Time { return run.Started })
}

func (s *Site) loadChart(r *http.Request) (*charts.Painter, error) {
	samples, err := s.Store.Samples(r.Context(), r.FormValue("host"), time.Now().Add(-day))
	if err != nil {
		return nil, err
	}
	return lineChart(loads(), r.FormValue("of"), samples, func(s history.Sample) time.Time { return s.Time })
}

func lineChart[T any](measures []measure[T], name string, points []T, at func(T) time.Time) (*charts.Painter, error) {
	i := slices.IndexFunc(measures, func(m measure[T]) bool { return m.Name == name })
	if i < 0 {
		return nil, refusal{http.StatusNotFound, "there is no such chart"}
	}
	p := painter(380, 150, "#1f6f9f")
	if len(points) == 0 {
		return p, nil
	}
	var values []float64
	var labels []string
	for _, point := range points {
		values, labels = append(values, measures[i].of(point)), append(labels, at(point).UTC().Format("Jan 2 15:04"))
	}
	option := charts.NewLineChartOptionWithData([][]float64{values})
	option.Theme, option.Padding, option.LineStrokeWidth, option.FillArea, option.FillOpacity = nil, padding, 1.5, new(true), 28
	if len(points) > 20 {
		option.Symbol.Shape = charts.SymbolNone
	}
	option.XAxis = charts.XAxisOption{Labels: labels, LabelCount: min(3, len(labels)), LabelFontStyle: smallFont}
	option.YAxis = []charts.YAxisOption{{
		Min: new(0.0), Max: new(cmp.Or(1.1*slices.Max(values), 1)), LabelCount: 3, LabelFontStyle: smallFont, ValueFormatter: measures[i].spell,
	}}
	return p, p.LineChart(option)
}
