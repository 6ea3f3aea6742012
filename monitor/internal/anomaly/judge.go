package anomaly

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/weir-ingest/weir/monitor/internal/history"
	"github.com/weir-ingest/weir/monitor/internal/show"
	"github.com/weir-ingest/weir/runtime"
)

// The measures that an alarm can be about.
const (
	Duration    = "duration"
	Throughput  = "throughput"
	RowsRead    = "rows read"
	RowsWritten = "rows written"
)

// Limits say what is worth an alarm. The zero Limits are the defaults.
type Limits struct {
	MinRuns   int           // earlier runs needed to judge
	Factor    float64       // the least change
	MinChange time.Duration // the least change in time
}

func (l Limits) orDefault() Limits {
	return Limits{cmp.Or(l.MinRuns, 5), cmp.Or(l.Factor, 1.85), cmp.Or(l.MinChange, time.Second)}
}

// Past is a job's recent runs that succeeded, newest first.
type Past struct {
	Loads []history.Run // those that read rows
	Idles bool          // whether others read none
}

// Recall reads a job's past from the history.
func Recall(ctx context.Context, store *history.Store, job string) (Past, error) {
	loads, err := store.Runs(ctx, history.Filter{Job: job, Loaded: true, Limit: Window})
	if err != nil || len(loads) == 0 {
		return Past{}, err
	}
	idles, err := store.Idled(ctx, job, loads[len(loads)-1].Started)
	return Past{loads, idles}, err
}

func seconds(r history.Run) float64 { return r.Duration.Seconds() }
func read(r history.Run) float64    { return float64(r.Read) }
func written(r history.Run) float64 { return float64(r.Written) }

// Judge returns the ways in which a run that succeeded, or is still going, is unusual.
func (p Past) Judge(run history.Run, limits Limits) []history.Alarm {
	limits = limits.orDefault()
	switch {
	case len(p.Loads) < limits.MinRuns:
		return nil
	case run.Folded > 0:
		return p.judgeStream(run, limits)
	case run.Status == history.Running:
		return p.judgeTime(run, limits)
	case run.Status != runtime.Succeeded, run.Read == 0 && p.Idles:
		return nil
	case run.Read == 0:
		return p.judgeRows(run, limits)
	}
	return append(p.judgeTime(run, limits), p.judgeRows(run, limits)...)
}

func (p Past) judgeTime(run history.Run, limits Limits) (alarms []history.Alarm) {
	took, rate := bandOf(each(p.Loads, seconds)), bandOf(each(p.Loads, history.Run.Rate))
	// The steadier measure gets the sharp limit. With both, false alarms would double.
	longer, slower := took.sharp(limits.Factor), rate.wide(1.25*limits.Factor)
	if rate.spread < 0.9*took.spread {
		longer, slower = took.wide(limits.Factor), rate.sharp(limits.Factor)
	}
	going := !run.Ended()
	notable := func(expected float64) bool { return math.Abs(seconds(run)-expected) >= limits.MinChange.Seconds() }

	if off := took.offset(seconds(run)); notable(took.usual()) && (off > longer || !going && -off > took.wide(1.25*limits.Factor)) {
		verb := "took"
		if going {
			verb = "is still going after"
		}
		stage, how := p.blame(run, off > 0, func(history.Run) float64 { return 1 })
		alarms = append(alarms, history.Alarm{Measure: Duration, Stage: stage, Value: seconds(run), Usual: took.usual(),
			Text: fmt.Sprintf("It %s %s, and usually takes %s. %s", verb, show.Duration(run.Duration), show.Seconds(took.usual()), how)})
	}
	// A run in progress has had a fair chance once it has taken as long as a usual one.
	rows := float64(run.Rows().Read)
	if going && (seconds(run) < took.usual() || rows == 0) {
		return alarms
	}
	if going {
		slower = max(slower, rate.wide(1.25*limits.Factor))
	}
	off := rate.offset(run.Rate())
	if notable(rows/rate.usual()) && (-off > slower || !going && off > rate.wide(1.25*limits.Factor)) {
		stage, how := p.blame(run, off < 0, func(past history.Run) float64 { return rows / read(past) })
		alarms = append(alarms, rateAlarm(run, rate, stage, how))
	}
	return alarms
}

func rateAlarm(run history.Run, rate band, stage runtime.Stage, how string) history.Alarm {
	return history.Alarm{Measure: Throughput, Stage: stage, Value: run.Rate(), Usual: rate.usual(),
		Text: fmt.Sprintf("It read %s rows a second, and usually reads %s. %s", show.Figure(run.Rate()), show.Figure(rate.usual()), how)}
}

// judgeStream judges an entry of a continuous job, whose length says nothing.
func (p Past) judgeStream(run history.Run, limits Limits) []history.Alarm {
	rate := bandOf(each(p.Loads, history.Run.Rate))
	off := rate.offset(run.Rate())
	if run.Status != runtime.Succeeded || run.Read == 0 || seconds(run) < median(each(p.Loads, seconds))/2 || math.Abs(off) <= rate.wide(1.25*limits.Factor) {
		return nil
	}
	stage, how := p.blame(run, true, func(past history.Run) float64 { return seconds(run) / seconds(past) })
	return []history.Alarm{rateAlarm(run, rate, stage, how)}
}

// blame returns the stage whose time grew most, or shrank most, against the earlier
// runs' times multiplied by scale. Waiting is never blamed: it is the effect of a
// slow stage further on.
func (p Past) blame(run history.Run, grew bool, scale func(history.Run) float64) (stage runtime.Stage, how string) {
	most := math.Inf(-1)
	for i, now := range history.StageTimes(run.Times) {
		usual := median(each(p.Loads, func(past history.Run) float64 { return history.StageTimes(past.Times)[i].Time.Seconds() * scale(past) }))
		change := now.Time.Seconds() - usual
		if !grew {
			change = -change
		}
		if now.Stage != history.Wait && change > most {
			most, stage = change, now.Stage
			how = fmt.Sprintf("The stage that changed most is %s: %s, against %s.", stage, show.Duration(now.Time), show.Seconds(usual))
		}
	}
	return stage, how
}

// minRows is the least change in a count that is worth an alarm.
const minRows = 10

func (b band) farCount(count, factor float64) bool {
	return math.Abs(b.offset(count)) > b.wide(factor) && math.Abs(count-b.usual()) >= minRows
}

func (p Past) judgeRows(run history.Run, limits Limits) []history.Alarm {
	if b := bandOf(each(p.Loads, read)); b.farCount(read(run), limits.Factor) {
		return []history.Alarm{{Measure: RowsRead, Stage: runtime.StageExtract, Value: read(run), Usual: b.usual(),
			Text: fmt.Sprintf("It read %s rows, and usually reads %s. The stage that changed most is extract.", show.Count(run.Read), show.Figure(b.usual()))}}
	}
	b := bandOf(each(p.Loads, func(r history.Run) float64 { return written(r) / read(r) }))
	if b.centre += logOf(read(run)); run.Read == 0 || !b.farCount(written(run), limits.Factor) {
		return nil
	}
	stage := p.leakiest(run)
	return []history.Alarm{{Measure: RowsWritten, Stage: stage.Stage, Value: written(run), Usual: b.usual(),
		Text: fmt.Sprintf("It wrote %s rows, where %s would be usual. The stage that changed most is %s (%s): %s rows in, %s out.",
			show.Count(run.Written), show.Figure(b.usual()), stage.Stage, stage.Name, show.Count(stage.In), show.Count(stage.Out))}}
}

// leakiest returns the stage whose rows out for each row in changed most.
func (p Past) leakiest(run history.Run) (found runtime.StageCounts) {
	yield := func(s runtime.StageCounts) float64 { return math.Log(float64(s.Out+1) / float64(s.In+1)) }
	most := -1.0
	for _, now := range run.Stages {
		usual := median(each(p.Loads, func(past history.Run) float64 {
			i := slices.IndexFunc(past.Stages, func(s runtime.StageCounts) bool {
				return s.Branch == now.Branch && s.Stage == now.Stage && s.Name == now.Name
			})
			if i < 0 {
				return 0
			}
			return yield(past.Stages[i])
		}))
		if change := math.Abs(yield(now) - usual); now.In > 0 && change > most {
			most, found = change, now
		}
	}
	return found
}
