package cli

import (
	"encoding/hex"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/weir-ingest/weir/runtime"
)

func (a *app) stateCommand() *cobra.Command {
	return group("state", "Show or mend what a job remembers", a.stateShow(), a.stateReset(), a.stateAccept(), a.stateAbandon())
}

// jobCommand returns a command whose first argument is a job file. It hands the rest to run.
func (a *app) jobCommand(use, short string, args cobra.PositionalArgs, run func(cmd *cobra.Command, job *runtime.Job, rest []string) error) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short, Args: args}
	options := a.jobFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return a.withJob(args[0], options, func(job *runtime.Job) error { return run(cmd, job, args[1:]) })
	}
	return cmd
}

func (a *app) stateShow() *cobra.Command {
	var asJSON *bool
	cmd := a.jobCommand("show FILE", "Show the watermarks, schemas, markers and any pending commit", cobra.ExactArgs(1),
		func(cmd *cobra.Command, job *runtime.Job, _ []string) error {
			state, err := job.State(cmd.Context())
			if err != nil {
				return err
			} else if *asJSON {
				return a.printJSON(state)
			}
			printState(a.stdout, state)
			return nil
		})
	asJSON = jsonFlag(cmd, "the state")
	return cmd
}

func printState(w io.Writer, s runtime.State) {
	if s.Epoch == 0 {
		fmt.Fprintf(w, "%s has no state.\n", s.Job)
		return
	}
	fmt.Fprintf(w, "%s, epoch %d\n", s.Job, s.Epoch)
	if s.Pending != "" {
		fmt.Fprintf(w, "Commit %s is pending; the next run finishes it.\n", s.Pending)
	}
	printSorted(w, "Pending records", s.PendingRecords, func(n int64) string { return fmt.Sprint(n) })
	printSorted(w, "Markers", s.Markers, func(id string) string { return id })
	schemas, watermarks, unfinished := map[string]string{}, map[string][]byte{}, map[string][]byte{}
	for dataset, schema := range s.Schemas {
		schemas[dataset] = schema.String()
	}
	for key, watermark := range s.Watermarks {
		watermarks[key] = watermark.Value
	}
	for _, unit := range s.Unfinished {
		unfinished[unit.Key] = unit.Start
	}
	printSorted(w, "Schemas", schemas, strings.TrimSpace)
	printSorted(w, "Watermarks", watermarks, showWatermark)
	printSorted(w, "Unfinished work units", unfinished, showWatermark)
}

func printSorted[V any](w io.Writer, title string, values map[string]V, show func(V) string) {
	if len(values) > 0 {
		fmt.Fprintln(w, title)
	}
	for _, key := range slices.Sorted(maps.Keys(values)) {
		fmt.Fprintf(w, "  %s: %s\n", key, show(values[key]))
	}
}

func showWatermark(value []byte) string {
	text := string(value)
	if !utf8.Valid(value) || strings.ContainsFunc(text, unicode.IsControl) {
		text = "0x" + hex.EncodeToString(value)
	}
	return shorten(text)
}

// shorten cuts a text to fit on a line or two.
func shorten(text string) string {
	const most = 160
	if utf8.RuneCountInString(text) > most {
		return string([]rune(text)[:most]) + "…"
	}
	return text
}

func (a *app) stateReset() *cobra.Command {
	cmd := a.jobCommand("reset FILE [DATASET]...", "Forget what was read, of all datasets or of some", cobra.MinimumNArgs(1),
		func(cmd *cobra.Command, job *runtime.Job, datasets []string) error {
			if err := job.Reset(cmd.Context(), datasets...); err != nil {
				return err
			}
			what := "everything"
			if len(datasets) > 0 {
				what = strings.Join(datasets, ", ")
			}
			fmt.Fprintf(a.stderr, "%s: the next run reads %s from the beginning. Output that is still there will be there twice.\n", job.Name(), what)
			return nil
		})
	cmd.Long = cmd.Short + ".\nNo output and no rejects are deleted: what is left there is published a second time."
	return cmd
}

func (a *app) stateAccept() *cobra.Command {
	cmd := a.jobCommand("accept FILE", "Take each sink as it is, and go on from the state's watermarks", cobra.ExactArgs(1),
		func(cmd *cobra.Command, job *runtime.Job, _ []string) error {
			if err := job.AcceptMarkers(cmd.Context()); err != nil {
				return err
			}
			fmt.Fprintf(a.stderr, "%s: the sinks' markers are accepted.\n", job.Name())
			return nil
		})
	cmd.Long = cmd.Short + ".\nIf the state is older than a sink, the rows between are published twice.\nIf a sink was emptied, its old rows do not come back."
	return cmd
}

func (a *app) stateAbandon() *cobra.Command {
	cmd := a.jobCommand("abandon FILE [BRANCH]...", "Give up a pending commit, in all branches or in some", cobra.MinimumNArgs(1),
		func(cmd *cobra.Command, job *runtime.Job, branches []string) error {
			lost, err := job.Abandon(cmd.Context(), branches...)
			if err != nil {
				return err
			}
			fmt.Fprintf(a.stderr, "%s: no commit is pending now; the sinks may lack %s of it for good.\n", job.Name(), count(lost, "record"))
			return nil
		})
	cmd.Long = cmd.Short + ".\nIf no sink has begun to publish it, it is dropped whole and its rows are read again.\nOtherwise the other branches finish it, and the named ones may lack its records."
	return cmd
}
