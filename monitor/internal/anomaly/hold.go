package anomaly

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/weir-ingest/weir/monitor/internal/history"
	"github.com/weir-ingest/weir/monitor/internal/show"
	"github.com/weir-ingest/weir/qualitycheck"
)

// Tolerance is how far counts may always lie from the usual ones.
type Tolerance struct {
	MinRuns  int
	Factor   float64 // of the rows read
	NullRate float64 // as a difference of fractions
}

// load is what an earlier run read, of one dataset or of all.
type load struct {
	read, fewest, most float64
	filled             map[string]int64
}

func loadOf(run history.Run, dataset string) load {
	l := load{filled: map[string]int64{}}
	for _, d := range run.Datasets {
		if dataset == "" || d.Name == dataset {
			l.read += float64(d.Read)
			for column, n := range d.Filled {
				l.filled[column] += n
			}
		}
	}
	if l.fewest, l.most = l.read, l.read; dataset != "" {
		l.fewest, l.most = float64(run.TaskRows[dataset][0]), float64(run.TaskRows[dataset][1])
	}
	return l
}

// Hold returns why the counts of a run, or of a dataset's task, are far from normal.
// What is close to the newest earlier run passes, so that a change is accepted once.
func (p Past) Hold(stats qualitycheck.Stats, t Tolerance) error {
	var loads []load
	for _, run := range p.Loads {
		if l := loadOf(run, stats.Dataset); l.read > 0 {
			loads = append(loads, l)
		}
	}
	if len(loads) < t.MinRuns || stats.Read == 0 {
		return nil
	}
	var errs []error
	if p.Loads[0].Folded == 0 { // a continuous job's history does not have the size of one run
		errs = append(errs, holdVolume(loads, stats, t))
	}
	if stats.Final {
		errs = append(errs, holdNulls(loads, stats, t))
	}
	return errors.Join(errs...)
}

func holdVolume(loads []load, stats qualitycheck.Stats, t Tolerance) error {
	low, high := bandOf(each(loads, func(l load) float64 { return l.fewest })), bandOf(each(loads, func(l load) float64 { return l.most }))
	rows, usual := float64(stats.Read), 0.0
	switch {
	case rows > max(high.usual(), loads[0].most*t.Factor) && high.farCount(rows, t.Factor):
		usual = high.usual()
	case stats.Final && rows < min(low.usual(), loads[0].fewest/t.Factor) && low.farCount(rows, t.Factor):
		usual = low.usual()
	default:
		return nil
	}
	return fmt.Errorf("%s rows were read, where %s is usual", show.Count(stats.Read), show.Figure(usual))
}

func holdNulls(loads []load, stats qualitycheck.Stats, t Tolerance) error {
	rows := float64(stats.Read)
	for _, column := range slices.Sorted(maps.Keys(loads[0].filled)) {
		rates := each(loads, func(l load) float64 { return 1 - float64(l.filled[column])/l.read })
		usual, deviation := middle(rates, t.NullRate)
		// A few rows give a rough rate. Assuming no fewer than one NULL in them keeps that from holding a commit.
		chance := min(max(usual, 1/(rows+1)), rows/(rows+1))
		reach := max(t.NullRate, 4.5*math.Hypot(deviation, math.Sqrt(chance*(1-chance)/rows)))
		if rate := 1 - float64(stats.Filled[column])/rows; math.Abs(rate-usual) > reach && math.Abs(rate-rates[0]) > t.NullRate {
			return fmt.Errorf("column %q is NULL in %.1f%% of the rows, where %.1f%% is usual", column, 100*rate, 100*usual)
		}
	}
	return nil
}
