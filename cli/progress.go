package cli

import (
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"github.com/weir-ingest/weir/jobfile"
	"github.com/weir-ingest/weir/runtime"
)

// progress returns a listener that logs retries, and the commits of a continuous
// job. For other jobs it draws a bar, if standard error is a terminal.
func (a *app) progress(job *jobfile.Job) func(runtime.Event) {
	file, ok := a.stderr.(*os.File)
	draw := ok && term.IsTerminal(int(file.Fd())) && !job.Continuous
	var bar *progressbar.ProgressBar
	// Errors from drawing are dropped: a run does not fail for its bar.
	erase := func() {
		if bar != nil {
			_ = bar.Clear()
		}
	}
	return func(e runtime.Event) {
		switch e.Kind {
		case runtime.TaskRetried:
			erase()
			fmt.Fprintf(a.stderr, "%s: task %d is tried again: %s\n", e.Job, e.Task, job.Mask(e.Error))
		case runtime.TaskProgress:
			if !draw {
				return
			}
			if bar == nil {
				bar = newBar(a.stderr, e.Total.Size)
			}
			bar.Describe(fmt.Sprintf("%s: %s", e.Job, count(e.Total.Read, "row")))
			// A full bar is finished for good, and a task may yet start again.
			_ = bar.Set64(max(0, min(e.Total.Done, e.Total.Size-1)))
		case runtime.CommitStarted:
			erase()
		case runtime.RunFinished:
			erase()
			if job.Continuous {
				fmt.Fprintln(a.stderr, e.Time.Format(time.RFC3339), headline(*e.Receipt))
				for _, failure := range e.Receipt.Errors {
					fmt.Fprintln(a.stderr, "  error:", job.Mask(failure.Message))
				}
			}
		}
	}
}

func newBar(w io.Writer, size int64) *progressbar.ProgressBar {
	if size <= 0 {
		size = -1 // a spinner
	}
	return progressbar.NewOptions64(size, progressbar.OptionSetWriter(w), progressbar.OptionShowBytes(size > 0),
		progressbar.OptionSetWidth(24), progressbar.OptionSetSpinnerChangeInterval(0))
}

func count(n int64, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return humanize.Comma(n) + " " + noun
}

func headline(r runtime.Receipt) string {
	took := r.Duration.Round(time.Millisecond)
	if r.Counts == (runtime.Counts{}) && r.Recovered == 0 {
		if r.Status == runtime.Succeeded {
			return fmt.Sprintf("%s succeeded in %s: nothing new", r.Job, took)
		}
		return fmt.Sprintf("%s %s after %s", r.Job, r.Status, took)
	}
	return fmt.Sprintf("%s %s in %s: %s read, %s written, %s rejected, %s filtered; %s, %s", r.Job,
		strings.Replace(string(r.Status), string(runtime.Partial), "partly failed", 1), took,
		humanize.Comma(r.Read), humanize.Comma(r.Written), humanize.Comma(r.Rejected), humanize.Comma(r.Filtered),
		count(int64(r.Files), "file"), humanize.IBytes(uint64(r.BytesWritten)))
}

// summarize prints a receipt for people, but for its errors, which the run returns.
func summarize(w io.Writer, r runtime.Receipt) {
	const samples = 3
	fmt.Fprintln(w, headline(r))
	if r.Recovered > 0 {
		fmt.Fprintf(w, "  recovered: %s of an earlier run's commit\n", count(r.Recovered, "record"))
	}
	for _, d := range r.Datasets {
		if len(r.Datasets) > 1 && (d.Written > 0 || d.Status != runtime.Succeeded) {
			fmt.Fprintf(w, "  %s: %s, %s written\n", d.Name, d.Status, humanize.Comma(d.Written))
		}
		for _, change := range d.SchemaChanges {
			fmt.Fprintf(w, "  schema of %s: %s\n", d.Name, change)
		}
	}
	for _, reject := range r.Rejects[:min(samples, len(r.Rejects))] {
		fmt.Fprintf(w, "  rejected: %s:%d: %s\n", reject.Source, reject.Position, reject.Reason)
	}
	if r.Rejected > samples {
		fmt.Fprintln(w, "  `weir rejects list` shows them all")
	}
	for _, warning := range slices.Sorted(maps.Keys(r.Warnings)) {
		fmt.Fprintf(w, "  warning: %s (%s)\n", warning, count(r.Warnings[warning], "time"))
	}
}
