package cli

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/weir-ingest/weir/jobfile"
	"github.com/weir-ingest/weir/monitor"
	"github.com/weir-ingest/weir/qualitycheck"
)

const (
	defaultAddress = "127.0.0.1:8040"
	tokenVariable  = "WEIR_MONITOR_TOKEN"
)

type monitorConfig struct {
	Off     bool `key:"monitor.disabled" doc:"Whether the job's runs are left out of the history. The default is false."`
	Process monitor.Config
	Job     monitor.Job
}

func (c monitorConfig) Validate() error { return errors.Join(c.Process.Validate(), c.Job.Validate()) }

func addMonitor(r *jobfile.Registry) {
	jobfile.AddSection[monitorConfig](r, "Monitoring", "What is recorded of a job's runs, where it is reported, and what counts as unusual.")
	jobfile.AddTaskPolicy(r, "normal", "Wants the rows read, and each column's share of NULLs, to be near those of earlier runs.",
		func(env *jobfile.Env, c monitor.Tolerance) (qualitycheck.TaskPolicy, error) {
			return monitor.Normal(env.Options.WorkDirFor(env.Job.Root), env.Job.Name, c), nil
		})
}

// observe has a job's runs recorded, until the returned function is called.
func (a *app) observe(job *jobfile.Job) (done func()) {
	c := jobfile.Section[monitorConfig](job)
	if c.Off {
		return func() {}
	}
	c.Process.Token, c.Process.Logger = cmp.Or(c.Process.Token, os.Getenv(tokenVariable)), a.logger()
	m, err := monitor.New(jobfile.Options{}.WorkDirFor(job.Root), c.Process)
	if err != nil {
		fmt.Fprintln(a.stderr, "warning:", err)
		return func() {}
	}
	c.Job.Author, c.Job.Description, c.Job.Continuous, c.Job.Mask = job.Author, job.Description, job.Continuous, job.Mask
	c.Job.Source = cmp.Or(c.Job.Source, valuesOf(job, "source.filebased.data.directory", "source.conn.url", "source.conn.rest.url", "topic.whitelist", "source.iceberg.table"), valuesOf(job, "source.class"))
	c.Job.Target = cmp.Or(c.Job.Target, valuesOf(job, "data.publisher.final.dir", "iceberg.table", "jdbc.publisher.url", "writer.kafka.topic"), valuesOf(job, "writer.builder.class"))
	job.Builder.OnEvent(m.Watch(c.Job))
	return func() { a.closeMonitor(m) }
}

// valuesOf joins what a job has for some keys, in any branch, without a URL's query.
func valuesOf(job *jobfile.Job, keys ...string) string {
	var values []string
	for _, s := range job.Settings {
		if s.Used && slices.Contains(keys, strings.TrimRight(s.Key, ".0123456789")) {
			value, _, _ := strings.Cut(s.Value, "?")
			values = append(values, value)
		}
	}
	return strings.Join(values, ", ")
}

func (a *app) closeMonitor(m *monitor.Monitor) {
	if err := m.Close(); err != nil {
		fmt.Fprintln(a.stderr, "warning:", err)
	}
}

// serving has the flags of a command that serves the dashboard.
type serving struct{ address, certificate, key, webhook string }

func servingFlags(cmd *cobra.Command, address string) *serving {
	s := new(serving)
	cmd.Flags().StringVar(&s.address, "listen", address, "serve the dashboard at `host:port`; beyond loopback it needs "+tokenVariable)
	cmd.Flags().StringVar(&s.certificate, "tls-cert", "", "serve HTTPS with the certificate in this PEM `file`")
	cmd.Flags().StringVar(&s.key, "tls-key", "", "the `file` with that certificate's key")
	cmd.Flags().StringVar(&s.webhook, "webhook", "", "post an alert to this `URL` when a host is lost")
	cmd.MarkFlagsRequiredTogether("tls-cert", "tls-key")
	return s
}

func (a *app) serve(dir string, s *serving, controller monitor.Controller) (*monitor.Monitor, error) {
	config := monitor.ServerConfig{Controller: controller}
	if s.certificate != "" {
		pair, err := tls.LoadX509KeyPair(s.certificate, s.key)
		if err != nil {
			return nil, usageError{err}
		}
		config.TLS = &tls.Config{Certificates: []tls.Certificate{pair}}
	}
	m, err := monitor.New(dir, monitor.Config{Token: os.Getenv(tokenVariable), Alerts: monitor.Alerts{Webhook: s.webhook}, Logger: a.logger()})
	if err != nil {
		return nil, usageError{err}
	}
	at, err := m.Listen(s.address, config)
	if err != nil {
		if a.closeMonitor(m); errors.Is(err, monitor.ErrNoToken) {
			err = usageError{fmt.Errorf("%w; set %s", err, tokenVariable)}
		}
		return nil, err
	}
	scheme := "http"
	if config.TLS != nil {
		scheme = "https"
	}
	fmt.Fprintf(a.stderr, "The history in %s is at %s://%v/\n", dir, scheme, at)
	return m, nil
}

// historyOf returns the folder of the history for a job file, a folder of them, or a work directory.
func historyOf(args []string) string {
	var options jobfile.Options
	path := cmp.Or(append(args, options.DefaultRoot())[0], ".")
	if _, err := os.Stat(filepath.Join(path, "history.db")); err == nil {
		return path
	}
	if info, err := os.Stat(path); err == nil && !info.IsDir() {
		path = filepath.Dir(path)
	}
	return options.WorkDirFor(options.ForTree(path).DefaultRoot())
}

func (a *app) monitorCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "monitor [DIR]", Short: "Serve the dashboard, and take the reports of other hosts", Args: cobra.MaximumNArgs(1)}
	s := servingFlags(cmd, defaultAddress)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		stop := make(chan struct{})
		ctx, release := a.onSignals(cmd.Context(), func() { close(stop) })
		defer release()
		m, err := a.serve(historyOf(args), s, nil)
		if err != nil {
			return err
		}
		select {
		case <-stop:
		case <-ctx.Done():
		}
		return m.Close()
	}
	return cmd
}

func (a *app) historyCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "history [FILE|DIR]", Short: "List the last runs, of one job file or of all", Args: cobra.MaximumNArgs(1)}
	job, limit := cmd.Flags().String("job", "", "only the runs of the job with this `name`"), cmd.Flags().Int("limit", 20, "how many runs")
	asJSON := jsonFlag(cmd, "an array of receipts")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) > 0 {
			info, err := os.Stat(args[0])
			if err != nil {
				return usageError{fmt.Errorf("%w; for a job's name use --job", err)}
			} else if !info.IsDir() {
				loaded, _ := a.registry.Load(args[0], jobfile.Options{}) // a broken job has a history too
				*job = cmp.Or(*job, loaded.Name)
			}
		}
		runs, err := monitor.History(cmd.Context(), historyOf(args), *job, *limit)
		if err != nil {
			return err
		} else if *asJSON {
			return a.printJSON(runs)
		} else if len(runs) == 0 {
			fmt.Fprintln(a.stderr, "There are no runs in", historyOf(args))
			return nil
		}
		w := tabwriter.NewWriter(a.stdout, 0, 0, 2, ' ', 0)
		fmt.Fprintln(w, "STARTED\tJOB\tSTATUS\tTOOK\tREAD\tWRITTEN\tREJECTED\tNOTE")
		for _, r := range runs {
			note := append(r.Alarms, "")[0]
			if len(r.Errors) > 0 {
				note = r.Errors[0].Message
			}
			fmt.Fprintf(w, "%s\t%s\t%s\t%v\t%s\t%s\t%s\t%s\n", r.Started.UTC().Format(time.RFC3339), r.Job, r.Status, r.Duration.Round(time.Millisecond),
				humanize.Comma(r.Read), humanize.Comma(r.Written), humanize.Comma(r.Rejected), shorten(strings.Join(strings.Fields(note), " ")))
		}
		return w.Flush()
	}
	return cmd
}
