package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/weir-ingest/weir/connector/iceberg"
	"github.com/weir-ingest/weir/runtime"
)

func (a *app) lakeCommand() *cobra.Command {
	compact := a.tidyCommand("compact", "Merge small files, and fold delete files into the data",
		func(ctx context.Context, sink *iceberg.Sink, table string) (iceberg.Tidied, error) {
			return sink.Lake().Compact(ctx, table, sink.CompactConfig())
		})

	var keep int
	var expireAge, orphanAge time.Duration
	var expire *cobra.Command
	expire = a.tidyCommand("expire", "Drop old snapshots, and delete the files that only they need",
		func(ctx context.Context, sink *iceberg.Sink, table string) (iceberg.Tidied, error) {
			if expire.Flags().Changed("keep") && !expire.Flags().Changed("older-than") {
				expireAge = 0
			}
			return sink.Lake().Expire(ctx, table, keep, expireAge)
		})
	expire.Flags().IntVar(&keep, "keep", 1, "leave the newest `N` snapshots; given alone, leave no others")
	expire.Flags().DurationVar(&expireAge, "older-than", 24*time.Hour, "leave the snapshots that were current within this time")

	clean := a.tidyCommand("clean", "Delete files that no snapshot and no pending commit needs",
		func(ctx context.Context, sink *iceberg.Sink, table string) (iceberg.Tidied, error) {
			return sink.Lake().Clean(ctx, table, orphanAge)
		})
	clean.Flags().DurationVar(&orphanAge, "older-than", iceberg.OrphanAge, "leave younger files, which another engine may be about to commit")

	return group("lake", "Look after the Iceberg tables that a job writes", compact, expire, clean, a.tableCommand("snapshots", "List the snapshots, oldest first", a.printSnapshots))
}

func (a *app) tidyCommand(name, short string, tidy func(context.Context, *iceberg.Sink, string) (iceberg.Tidied, error)) *cobra.Command {
	return a.tableCommand(name, short, func(ctx context.Context, sink *iceberg.Sink, table string, asJSON bool) error {
		done, err := tidy(ctx, sink, table)
		if err != nil {
			return err
		} else if asJSON {
			return a.printJSON(struct {
				Table string `json:"table"`
				iceberg.Tidied
			}{table, done})
		}
		_, err = fmt.Fprintf(a.stdout, "%s: %s removed, %d added; %s expired\n", table, count(int64(done.Removed), "file"), done.Added, count(int64(done.Snapshots), "snapshot"))
		return err
	})
}

// tableCommand returns a command that does something to each table of a job file.
func (a *app) tableCommand(name, short string, do func(ctx context.Context, sink *iceberg.Sink, table string, asJSON bool) error) *cobra.Command {
	cmd := &cobra.Command{Use: name + " FILE", Short: short, Args: cobra.ExactArgs(1)}
	options, asJSON := a.jobFlags(cmd), jsonFlag(cmd, "a line for each table")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		job, err := a.load(args[0], options)
		if err != nil {
			return err
		}
		return a.withBuilt(job, func(*runtime.Job) (failures error) {
			found := false
			for _, branch := range slices.Sorted(maps.Keys(job.Sinks)) {
				if sink, ok := job.Sinks[branch].Publisher.(*iceberg.Sink); ok {
					found = true
					tables, err := sink.Tables(cmd.Context(), job.Name, branch)
					for _, table := range tables {
						err = errors.Join(err, do(cmd.Context(), sink, table, *asJSON))
					}
					failures = errors.Join(failures, err)
				}
			}
			if !found {
				return usageError{errors.New(args[0] + " has no writer.builder.class=iceberg")}
			}
			return failures
		})
	}
	return cmd
}

func (a *app) printSnapshots(ctx context.Context, sink *iceberg.Sink, table string, asJSON bool) error {
	snapshots, err := sink.Lake().Snapshots(ctx, table)
	if err != nil {
		return err
	} else if asJSON {
		return a.printJSON(struct {
			Table     string             `json:"table"`
			Snapshots []iceberg.Snapshot `json:"snapshots"`
		}{table, snapshots})
	}
	w := tabwriter.NewWriter(a.stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, "TABLE\tSNAPSHOT\tTIME\tOPERATION\tRECORDS\tDATA FILES\tDELETE FILES")
	for _, s := range snapshots {
		fmt.Fprintf(w, "%s\t%d\t%s\t%s\t%d\t%d\t%d\n", table, s.ID, s.Time.Format(time.RFC3339), s.Operation, s.Records, s.DataFiles, s.DeleteFiles)
	}
	return w.Flush()
}
