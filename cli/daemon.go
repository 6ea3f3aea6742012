package cli

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/weir-ingest/weir/monitor"
	"github.com/weir-ingest/weir/scheduler"
)

func (a *app) logger() *slog.Logger { return slog.New(slog.NewTextHandler(a.stderr, nil)) }

func (a *app) daemonCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "daemon [DIR]", Short: "Run the jobs below a folder on their schedules", Args: cobra.MaximumNArgs(1)}
	options, serving := a.jobFlags(cmd), servingFlags(cmd, "")
	jobs := cmd.Flags().Int("jobs", 4, "how many jobs run at once, continuous ones aside")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		dir := append(args, options.DefaultRoot())[0]
		if info, err := os.Stat(dir); err != nil || !info.IsDir() || *jobs < 1 {
			return usageError{errors.New("name a folder of job files, or set WEIR_JOB_CONFIG_DIR; --jobs is at least 1")}
		}
		s := scheduler.New(a.registry, dir, scheduler.Config{
			Options: *options, Jobs: *jobs, Logger: a.logger(), Before: a.observe,
		})
		if serving.address != "" {
			m, err := a.serve(options.WorkDirFor(options.ForTree(dir).DefaultRoot()), serving, s)
			if err != nil {
				return err
			}
			defer a.closeMonitor(m)
		}
		ctx, release := a.onSignals(cmd.Context(), s.Stop)
		defer release()
		a.logger().Info("scheduling", "folder", filepath.Clean(dir))
		return s.Run(ctx)
	}
	return cmd
}

func (a *app) controlCommand() *cobra.Command {
	var commands []*cobra.Command
	for action, short := range map[monitor.Action]string{
		monitor.Suspend: "Start no more runs of a job", monitor.Resume: "End a suspension", monitor.Trigger: "Run a job now", monitor.Cancel: "End a job's run",
	} {
		cmd := &cobra.Command{Use: string(action) + " JOB", Short: short, Args: cobra.ExactArgs(1)}
		address := cmd.Flags().String("daemon", "http://"+defaultAddress, "the `URL` at which the daemon listens")
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			if !strings.Contains(*address, "://") {
				*address = "http://" + *address
			}
			form := url.Values{"job": args, "action": {string(action)}}
			request, err := http.NewRequestWithContext(cmd.Context(), http.MethodPost, strings.TrimSuffix(*address, "/")+"/api/v1/control?"+form.Encode(), nil)
			if err != nil {
				return usageError{err}
			}
			request.Header.Set("Authorization", "Bearer "+os.Getenv(tokenVariable))
			response, err := http.DefaultClient.Do(request)
			if err != nil {
				return fmt.Errorf("%w; is `weir daemon --listen` running there?", err)
			}
			defer response.Body.Close()
			if response.StatusCode != http.StatusNoContent {
				var refusal struct{ Error string }
				_ = json.NewDecoder(response.Body).Decode(&refusal) // else the status is the error
				return errors.New(cmp.Or(refusal.Error, response.Status))
			}
			return nil
		}
		commands = append(commands, cmd)
	}
	return group("job", "Steer a job of a running daemon", commands...)
}
