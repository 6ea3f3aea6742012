package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/weir-ingest/weir/runtime"
)

func (a *app) rejectsCommand() *cobra.Command {
	return group("rejects", "List or replay the rows that a job has set aside", a.rejectsList(), a.rejectsReplay())
}

func (a *app) rejectsList() *cobra.Command {
	var asJSON *bool
	cmd := a.jobCommand("list FILE", "List the kept rows, oldest first", cobra.ExactArgs(1),
		func(cmd *cobra.Command, job *runtime.Job, _ []string) error {
			var n int64
			for reject, err := range job.Rejects(cmd.Context()) {
				if err == nil {
					err = a.printReject(reject, *asJSON)
				}
				if err != nil {
					return err
				}
				n++
			}
			fmt.Fprintf(a.stderr, "%s: %s\n", job.Name(), count(n, "reject"))
			return nil
		})
	asJSON = jsonFlag(cmd, "each row on a line")
	return cmd
}

func (a *app) printReject(reject runtime.Reject, asJSON bool) error {
	if asJSON {
		return a.printJSON(reject)
	}
	row := shorten(string(reject.Record))
	if reject.Raw != nil {
		row = fmt.Sprintf("%#q", shorten(*reject.Raw))
	}
	_, err := fmt.Fprintf(a.stdout, "%s:%d: %s\n  %s\n", reject.Source, reject.Position, reject.Reason, row)
	return err
}

func (a *app) rejectsReplay() *cobra.Command {
	cmd := &cobra.Command{Use: "replay FILE", Short: "Send the kept rows through the job again, exactly once", Args: cobra.ExactArgs(1)}
	options, asJSON := a.jobFlags(cmd), jsonFlag(cmd, "the receipt")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return a.execute(cmd.Context(), args[0], options, *asJSON, (*runtime.Job).Replay)
	}
	return cmd
}
