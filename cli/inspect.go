package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/weir-ingest/weir/jobfile"
)

func (a *app) validateCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "validate [FILE|DIR]...", Short: "Check job files, or trees of them, without running them"}
	options := a.jobFlags(cmd)
	cmd.RunE = func(_ *cobra.Command, paths []string) error {
		if len(paths) == 0 {
			if options.DefaultRoot() == "" {
				return usageError{errors.New("name a job file or a folder, or set WEIR_JOB_CONFIG_DIR")}
			}
			paths = []string{options.DefaultRoot()}
		}
		var problems, warnings jobfile.Problems
		for _, path := range paths {
			jobs, err := a.loadAll(path, *options)
			found, _ := errors.AsType[jobfile.Problems](err)
			problems = appendNew(problems, found)
			for _, job := range jobs {
				warnings = appendNew(warnings, job.Warnings)
				if job.Builder != nil {
					fmt.Fprintln(a.stdout, "ok", job.Path)
				}
			}
		}
		a.printWarnings(warnings)
		if len(problems) > 0 {
			return problems
		}
		return nil
	}
	return cmd
}

// loadAll loads a job file, or the jobs below a folder.
func (a *app) loadAll(path string, options jobfile.Options) ([]*jobfile.Job, error) {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		job, err := a.registry.Load(path, options)
		return []*jobfile.Job{job}, err
	}
	jobs, err := a.registry.LoadTree(path, options)
	if err == nil && len(jobs) == 0 {
		err = jobfile.Problems{{File: path, Message: "there is no .pull or .job file below it"}}
	}
	return jobs, err
}

// appendNew leaves out the problems of a shared file that another job has had.
func appendNew(to, more jobfile.Problems) jobfile.Problems {
	for _, p := range more {
		if !slices.Contains(to, p) {
			to = append(to, p)
		}
	}
	return to
}

func (a *app) explainCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "explain FILE", Short: "Show each effective value and where it comes from, secrets masked", Args: cobra.ExactArgs(1)}
	options, asJSON := a.jobFlags(cmd), jsonFlag(cmd, "the values")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		job, err := a.load(args[0], options)
		if len(job.Settings) == 0 {
			return err
		} else if *asJSON {
			return cmp.Or(err, a.printJSON(job.Settings))
		}
		fmt.Fprintf(a.stdout, "# Work directory: %s\n", job.WorkDir)
		table := tabwriter.NewWriter(a.stdout, 0, 0, 2, ' ', 0)
		for _, s := range job.Settings {
			if strings.ContainsFunc(s.Value, unicode.IsControl) || s.Value != strings.TrimSpace(s.Value) {
				s.Value = strconv.Quote(s.Value)
			}
			if !s.Used {
				s.Origin += ", not used"
			}
			fmt.Fprintf(table, "%s=%s\t# %s\n", s.Key, s.Value, s.Origin)
		}
		return cmp.Or(err, table.Flush())
	}
	return cmd
}
