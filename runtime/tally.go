package runtime

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/weir-ingest/weir/qualitycheck"
)

// How much a receipt holds.
const (
	maxErrors     = 20
	maxWarnings   = 50
	maxSamples    = 10
	maxWatermarks = 20
)

// flow is the balance of one stage.
type flow struct {
	In       int64 `json:"in,omitempty"`
	Filtered int64 `json:"filtered,omitempty"`
	Rejected int64 `json:"rejected,omitempty"`
	Passed   int64 `json:"passed,omitempty"`
	Out      int64 `json:"out,omitempty"`
}

// tally is the counts of a segment, or the sum of many.
type tally struct {
	Flows        []flow           `json:"flows,omitempty"` // parallel to the layout
	BytesRead    int64            `json:"bytes_read,omitempty"`
	BytesWritten int64            `json:"bytes_written,omitempty"`
	Filled       map[string]int64 `json:"filled,omitempty"`
	Written      map[string]int64 `json:"written,omitempty"` // by dataset
	Warnings     map[string]int64 `json:"warnings,omitempty"`
	Samples      []RejectSample   `json:"samples,omitempty"`
}

func (t *tally) flow(i int) flow {
	if i < len(t.Flows) {
		return t.Flows[i]
	}
	return flow{}
}

func (t *tally) add(u tally) {
	if t.Flows == nil && u.Flows != nil {
		t.Flows = make([]flow, len(u.Flows))
	}
	for i, f := range u.Flows {
		sum := &t.Flows[i]
		*sum = flow{sum.In + f.In, sum.Filtered + f.Filtered, sum.Rejected + f.Rejected, sum.Passed + f.Passed, sum.Out + f.Out}
	}
	t.BytesRead += u.BytesRead
	t.BytesWritten += u.BytesWritten
	for column, n := range u.Filled {
		count(&t.Filled, column, n)
	}
	for dataset, n := range u.Written {
		count(&t.Written, dataset, n)
	}
	for _, message := range slices.Sorted(maps.Keys(u.Warnings)) {
		t.warn(message, u.Warnings[message])
	}
	t.Samples = append(t.Samples, u.Samples[:min(len(u.Samples), maxSamples-len(t.Samples))]...)
}

func (t *tally) plus(u tally) tally {
	var sum tally
	sum.add(*t)
	sum.add(u)
	return sum
}

func count(counts *map[string]int64, key string, n int64) {
	if *counts == nil {
		*counts = map[string]int64{}
	}
	(*counts)[key] += n
}

func (t *tally) warn(message string, n int64) {
	if _, known := t.Warnings[message]; !known && len(t.Warnings) >= maxWarnings {
		message = "other warnings"
	}
	count(&t.Warnings, message, n)
}

func (t *tally) counts(j *Job) Counts {
	c := t.between(j, 0, len(j.layout))
	c.BytesRead, c.BytesWritten = t.BytesRead, t.BytesWritten
	return c
}

// between counts the rows of a part of the layout.
func (t *tally) between(j *Job, from, to int) Counts {
	c := Counts{Read: t.flow(from).In}
	for i := from; i < to; i++ {
		f := t.flow(i)
		c.Rejected += f.Rejected
		c.Filtered += f.Filtered
		if j.layout[i].Stage == StageWrite {
			c.Written += f.Passed
		}
	}
	return c
}

func (t *tally) stats(c Counts, dataset string, final bool) qualitycheck.Stats {
	return qualitycheck.Stats{Dataset: dataset, Read: c.Read, Written: c.Written, Rejected: c.Rejected, Filtered: c.Filtered, Filled: t.Filled, Final: final}
}

// judge applies policies to counts. Those that only warn do so in notes, at the end.
func judge(ctx context.Context, policies []countPolicy, where string, stats qualitycheck.Stats, notes *tally) error {
	for _, c := range policies {
		err := guard(func() error { return c.policy.Check(ctx, stats) })
		if err == nil {
			continue
		}
		err = fmt.Errorf("%s%s: %w", where, describe(c.policy), err)
		if c.action != qualitycheck.Warn {
			return &stageError{error: err, stage: StageCheck, unit: noUnit, policy: true}
		}
		if stats.Final {
			notes.warn(err.Error(), 1)
		}
	}
	return nil
}
