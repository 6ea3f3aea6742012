package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/weir-ingest/weir/jobfile"
	"github.com/weir-ingest/weir/runtime"
	"github.com/weir-ingest/weir/scheduler"
)

func (a *app) runCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "run FILE", Short: "Publish what is new", Args: cobra.ExactArgs(1)}
	options, asJSON := a.jobFlags(cmd), jsonFlag(cmd, "the receipt")
	dry := cmd.Flags().Bool("dry-run", false, "show the work units, the schema and the first rows, and write nothing")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *dry {
			return a.withJob(args[0], options, func(job *runtime.Job) error { return a.dryRun(cmd.Context(), job, *asJSON) })
		}
		return a.execute(cmd.Context(), args[0], options, *asJSON, (*runtime.Job).Run)
	}
	return cmd
}

func jsonFlag(cmd *cobra.Command, what string) *bool {
	return cmd.Flags().Bool("json", false, "print "+what+" as JSON, and nothing else, on standard output")
}

// execute runs or replays a job, and prints its receipt.
func (a *app) execute(ctx context.Context, path string, options *jobfile.Options, asJSON bool, do func(*runtime.Job, context.Context) (runtime.Receipt, error)) error {
	if asJSON {
		options.Stdout = a.stderr
	}
	loaded, err := a.load(path, options)
	receipt := runtime.Receipt{Job: loaded.Name, Status: runtime.Failed, Started: time.Now()}
	switch {
	case err != nil:
		receipt.Errors = []runtime.Failure{{Stage: "load", Message: err.Error()}}
	case loaded.Disabled:
		const skipped = "the job is disabled, and did not run; --set job.disabled=false runs it"
		receipt.Status, receipt.Warnings = runtime.Succeeded, map[string]int64{skipped: 1}
		fmt.Fprintf(a.stderr, "%s: %s\n", loaded.Name, skipped)
	default:
		loaded.Builder.OnEvent(a.progress(loaded))
		end := scheduler.Account(loaded, func(err error) { fmt.Fprintln(a.stderr, "warning:", loaded.Mask(err.Error())) })
		defer a.observe(loaded)()
		err = a.withBuilt(loaded, func(job *runtime.Job) (err error) {
			ctx, release := a.onSignals(ctx, job.Stop)
			receipt, err = do(job, ctx)
			release()
			for i, failure := range receipt.Errors {
				receipt.Errors[i].Message = loaded.Mask(failure.Message)
			}
			if !asJSON {
				summarize(a.stderr, receipt)
			}
			return err
		})
		end(err)
	}
	if asJSON {
		return errors.Join(err, a.printJSON(receipt))
	}
	return err
}

// printJSON prints a value on one line.
func (a *app) printJSON(value any) error {
	encoder := json.NewEncoder(a.stdout)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}
