// Package cli is the weir command, as a package. A program that adds its own
// components to NewRegistry and calls Main is a weir command that knows them.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/weir-ingest/weir/jobfile"
	"github.com/weir-ingest/weir/runtime"
	"github.com/weir-ingest/weir/storage"
)

// The exit statuses besides 0.
const (
	exitFailed = 1
	exitUsage  = 2
	exitLocked = 3
)

// app is what the commands share.
type app struct {
	registry       *jobfile.Registry
	stdout, stderr io.Writer
}

func (a *app) commands() []*cobra.Command {
	return []*cobra.Command{
		a.runCommand(),
		a.validateCommand(),
		a.explainCommand(),
		a.rejectsCommand(),
		a.stateCommand(),
		a.lakeCommand(),
		a.daemonCommand(),
		a.controlCommand(),
		a.workerCommand(),
		a.mapperCommand(),
		a.monitorCommand(),
		a.historyCommand(),
		a.initCommand(),
		a.keysCommand(),
		a.versionCommand(),
	}
}

// Main runs the command that the program's arguments give, and exits.
func Main(registry *jobfile.Registry) {
	os.Exit(Run(context.Background(), registry, os.Args[1:], os.Stdout, os.Stderr))
}

// Run runs a command and returns its exit status: 0 if it succeeded, 1 if it failed
// wholly or partly, 2 for bad usage or a bad job file, and 3 if another run holds
// the job's lock. While a job runs, it handles SIGINT and SIGTERM.
func Run(ctx context.Context, registry *jobfile.Registry, args []string, stdout, stderr io.Writer) int {
	a := &app{registry: registry, stdout: stdout, stderr: stderr}
	root := group("weir", "Move data from where it is to where it is wanted, exactly once", a.commands()...)
	root.SilenceErrors, root.SilenceUsage, root.Version = true, true, version()
	root.SetArgs(append([]string{}, args...))
	root.SetOut(stdout)
	root.SetErr(stderr)
	started := false
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		err := errors.Join(cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups())
		started = err == nil
		return err
	}

	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	if problems, ok := errors.AsType[jobfile.Problems](err); ok {
		fmt.Fprintln(stderr, problems)
		return exitUsage
	}
	fmt.Fprintln(stderr, "weir:", err)
	if _, misused := errors.AsType[usageError](err); misused || !started {
		fmt.Fprintf(stderr, "See '%s --help'.\n", cmd.CommandPath())
		return exitUsage
	}
	if errors.Is(err, storage.ErrLocked) {
		return exitLocked
	}
	return exitFailed
}

// usageError is a mistake in the arguments that a command finds itself.
type usageError struct{ error }

// group returns a command that only has others under it.
func group(name, short string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{
		Use: name, Short: short, SuggestionsMinimumDistance: 2, Args: cobra.ArbitraryArgs,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				cmd.PrintErr(cmd.UsageString())
				return usageError{errors.New("a command is missing")}
			}
			if near := cmd.SuggestionsFor(args[0]); len(near) > 0 {
				return usageError{fmt.Errorf("unknown command %q; did you mean %s?", args[0], near[0])}
			}
			return usageError{fmt.Errorf("unknown command %q", args[0])}
		},
	}
	cmd.AddCommand(commands...)
	return cmd
}

// jobFlags gives a command the flags with which job files are loaded, and
// completes its arguments with job files.
func (a *app) jobFlags(cmd *cobra.Command) *jobfile.Options {
	options := &jobfile.Options{Stdout: a.stdout}
	cmd.Flags().StringArrayVar(&options.Set, "set", nil, "override a key, as `key=value`; may be repeated")
	cmd.Flags().StringVar(&options.Root, "root", "", "the top `folder` of the tree whose *.properties files apply")
	cmd.ValidArgsFunction = cobra.FixedCompletions([]string{"pull", "job"}, cobra.ShellCompDirectiveFilterFileExt)
	_ = cmd.RegisterFlagCompletionFunc("set", a.completeKey) // fails only for a flag that is not there
	return options
}

// load loads a job file and prints its warnings.
func (a *app) load(path string, options *jobfile.Options) (*jobfile.Job, error) {
	loaded, err := a.registry.Load(path, *options)
	a.printWarnings(loaded.Warnings)
	return loaded, err
}

func (a *app) printWarnings(warnings []jobfile.Problem) {
	for _, w := range warnings {
		fmt.Fprintln(a.stderr, "warning:", w)
	}
}

// withJob loads and builds a job, hands it to use, and closes it.
func (a *app) withJob(path string, options *jobfile.Options, use func(*runtime.Job) error) error {
	loaded, err := a.load(path, options)
	if err != nil {
		return err
	}
	return a.withBuilt(loaded, use)
}

func (a *app) withBuilt(loaded *jobfile.Job, use func(*runtime.Job) error) error {
	job, err := loaded.Builder.Build()
	if err != nil {
		return err
	}
	defer func() {
		if err := job.Close(); err != nil {
			fmt.Fprintln(a.stderr, "warning:", loaded.Mask(err.Error()))
		}
	}()
	if err := use(job); err != nil {
		return maskedError{err, loaded}
	}
	return nil
}

// maskedError hides a job's secrets, should a component have let one into an error.
type maskedError struct {
	err error
	job *jobfile.Job
}

func (e maskedError) Error() string { return e.job.Mask(e.err.Error()) }
func (e maskedError) Unwrap() error { return e.err }

// onSignals calls stop at the first SIGINT or SIGTERM, and cancels the context at
// the second. A third ends the process. Call release when the work is done.
func (a *app) onSignals(ctx context.Context, stop func()) (_ context.Context, release func()) {
	ctx, cancel := context.WithCancel(ctx)
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer signal.Stop(signals)
		for _, step := range []func(){stop, cancel} {
			select {
			case <-signals:
				step()
			case <-ctx.Done():
				return
			}
			if ctx.Err() == nil {
				fmt.Fprintln(a.stderr, "weir: stopping; signal again to cancel")
			}
		}
	}()
	return ctx, func() { cancel(); <-done }
}
