package cli

import (
	"cmp"
	"context"
	"errors"
	"os"
	"slices"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/weir-ingest/weir/jobfile"
	"github.com/weir-ingest/weir/runtime"
	"github.com/weir-ingest/weir/runtime/mapreduce"
	"github.com/weir-ingest/weir/runtime/temporal"
)

func addLaunchers(r *jobfile.Registry) {
	jobfile.AddLauncher(r, "temporal", "Runs tasks on `weir worker` processes, through Temporal.",
		func(_ *jobfile.Env, c temporal.Config) (runtime.Launcher, error) { return temporal.NewLauncher(c) })
	jobfile.AddLauncher(r, "mapreduce", "Runs tasks as a Hadoop Streaming job on YARN.",
		func(env *jobfile.Env, c mapreduce.Config) (runtime.Launcher, error) {
			const shipped = "job.pull"
			root, standalone := env.Place(c.Root), env.Standalone()
			c.Root, c.Args = env.Locate(c.Root), []string{"mapper", shipped}
			c.Files = func() map[string][]byte { return map[string][]byte{shipped: standalone()} }
			return mapreduce.NewLauncher(root, c)
		})
}

func (a *app) mapperCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "mapper FILE", Short: "Be a map task", Hidden: true, Args: cobra.ExactArgs(1)}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return a.withJob(args[0], &jobfile.Options{Stdout: a.stderr}, func(job *runtime.Job) error {
			return mapreduce.Map(cmd.Context(), job, os.Stdin, a.stdout, a.stderr)
		})
	}
	return cmd
}

func (a *app) workerCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "worker [FILE|DIR]", Short: "Run tasks that Temporal hands out, for a job or those below a folder", Args: cobra.MaximumNArgs(1)}
	options, address := a.jobFlags(cmd), cmd.Flags().String("temporal", "", "the server's `host:port`; by default each job's temporal.address")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		path := append(args, options.DefaultRoot())[0]
		if path == "" {
			return usageError{errors.New("name a job file or a folder, or set WEIR_JOB_CONFIG_DIR")}
		}
		if info, err := os.Stat(path); err == nil && info.IsDir() {
			*options = options.ForTree(path)
		}
		options.Set = append(options.Set, "launcher.type=temporal") // a run may choose it with --set
		jobs, err := a.loadAll(path, *options)
		jobs = slices.DeleteFunc(jobs, func(job *jobfile.Job) bool { return job.Builder == nil || job.Disabled })
		if len(jobs) == 0 {
			return cmp.Or[error](err, usageError{errors.New("every job is disabled")})
		} else if err != nil {
			a.logger().Warn("broken jobs are left out", "error", err)
		}
		stopping, stop := context.WithCancel(cmd.Context())
		defer stop()
		_, release := a.onSignals(cmd.Context(), stop)
		defer release()
		workers := map[temporal.Config]*temporal.Worker{}
		for _, job := range jobs {
			c := job.Launcher.(*temporal.Launcher).Config()
			if c.Address = cmp.Or(*address, c.Address); workers[c] == nil {
				if workers[c], err = temporal.NewWorker(c); err != nil {
					return err
				}
			}
			workers[c].Register(a.builder(job.Path, *options))
		}
		group, ctx := errgroup.WithContext(stopping)
		for _, w := range workers {
			group.Go(func() error { return w.Run(ctx) })
		}
		return group.Wait()
	}
	return cmd
}

// builder returns a function that loads and builds a job file as it is then.
func (a *app) builder(path string, options jobfile.Options) func() (*runtime.Job, error) {
	return func() (*runtime.Job, error) {
		loaded, err := a.registry.Load(path, options)
		if err != nil {
			return nil, err
		}
		return loaded.Builder.Build()
	}
}
