package track

import (
	"maps"
	"slices"

	"github.com/weir-ingest/weir/monitor/internal/history"
	"github.com/weir-ingest/weir/runtime"
)

// maxSamples bounds the rejects and the warnings that an entry gathers.
const maxSamples = 20

// masked returns a copy of a receipt that shares nothing with it, and holds no secrets.
func masked(r runtime.Receipt, mask func(string) string) runtime.Receipt {
	r.Errors, r.Rejects, r.Datasets, r.Stages = slices.Clone(r.Errors), slices.Clone(r.Rejects), slices.Clone(r.Datasets), slices.Clone(r.Stages)
	for i := range r.Errors {
		f := &r.Errors[i]
		f.Unit, f.Message = mask(f.Unit), mask(f.Message)
	}
	for i := range r.Rejects {
		s := &r.Rejects[i]
		s.Reason, s.Source, s.Text = mask(s.Reason), mask(s.Source), mask(s.Text)
	}
	for i, d := range r.Datasets {
		marks := map[string]string{}
		for key, value := range d.Watermarks {
			marks[mask(key)] = mask(value)
		}
		r.Datasets[i].Watermarks, r.Datasets[i].Filled, r.Datasets[i].SchemaChanges = marks, maps.Clone(d.Filled), slices.Clone(d.SchemaChanges)
	}
	warnings := map[string]int64{}
	for text, n := range r.Warnings {
		warnings[mask(text)] += n
	}
	r.Warnings = warnings
	return r
}

// fold returns the sum of a continuous job's entry and its next run, which ends the entry
// if it failed. It changes neither: others may be reading the entry.
func fold(entry, next runtime.Receipt) runtime.Receipt {
	r := entry
	r.Duration, r.Counts, r.Errors = next.Started.Add(next.Duration).Sub(r.Started), addCounts(r.Counts, next.Counts), next.Errors
	r.Units, r.Retries, r.Commits = r.Units+next.Units, r.Retries+next.Retries, r.Commits+next.Commits
	r.Files, r.Recovered = r.Files+next.Files, r.Recovered+next.Recovered
	switch {
	case next.Status == runtime.Succeeded:
		r.Status = history.Running
	case r.Read > 0:
		r.Status = runtime.Partial
	default:
		r.Status = next.Status
	}
	r.Rejects = slices.Concat(r.Rejects, next.Rejects)
	r.Rejects = r.Rejects[:min(len(r.Rejects), maxSamples)]
	if len(r.Warnings) < maxSamples {
		r.Warnings = addMaps(r.Warnings, next.Warnings)
	}
	r.Stages = slices.Clone(next.Stages)
	for i, was := range entry.Stages[:min(len(entry.Stages), len(r.Stages))] {
		s := &r.Stages[i]
		s.In, s.Passed, s.Filtered, s.Rejected, s.Out = s.In+was.In, s.Passed+was.Passed, s.Filtered+was.Filtered, s.Rejected+was.Rejected, s.Out+was.Out
	}
	r.Datasets = slices.Clone(r.Datasets)
	for _, d := range next.Datasets {
		i := slices.IndexFunc(r.Datasets, func(was runtime.DatasetReceipt) bool { return was.Name == d.Name })
		if i < 0 {
			r.Datasets = append(r.Datasets, d)
			continue
		}
		was := r.Datasets[i]
		d.Counts, d.Filled, d.Replaced = addCounts(was.Counts, d.Counts), addMaps(was.Filled, d.Filled), was.Replaced || d.Replaced
		if d.SchemaChanges = slices.Concat(was.SchemaChanges, d.SchemaChanges); len(d.Watermarks) == 0 {
			d.Watermarks = was.Watermarks
		}
		r.Datasets[i] = d
	}
	return r
}

func addCounts(a, b runtime.Counts) runtime.Counts {
	return runtime.Counts{
		Read: a.Read + b.Read, Written: a.Written + b.Written, Rejected: a.Rejected + b.Rejected, Filtered: a.Filtered + b.Filtered,
		BytesRead: a.BytesRead + b.BytesRead, BytesWritten: a.BytesWritten + b.BytesWritten,
	}
}

func addMaps(a, b map[string]int64) map[string]int64 {
	all := map[string]int64{}
	maps.Copy(all, a)
	for key, n := range b {
		all[key] += n
	}
	return all
}

func sum(a, b runtime.Progress) runtime.Progress {
	s, t := a.Times, b.Times
	return runtime.Progress{
		Size: a.Size + b.Size, Done: a.Done + b.Done, Read: a.Read + b.Read, Written: a.Written + b.Written, Rejected: a.Rejected + b.Rejected,
		Times: runtime.Times{
			Plan: s.Plan + t.Plan, Extract: s.Extract + t.Extract, Convert: s.Convert + t.Convert, Check: s.Check + t.Check,
			Wait: s.Wait + t.Wait, Write: s.Write + t.Write, Publish: s.Publish + t.Publish,
		},
	}
}

// furthest returns the new progress, with no count below the old: a retry makes them fall back.
func furthest(old, p runtime.Progress) runtime.Progress {
	p.Done, p.Read, p.Written, p.Rejected = max(old.Done, p.Done), max(old.Read, p.Read), max(old.Written, p.Written), max(old.Rejected, p.Rejected)
	return p
}
