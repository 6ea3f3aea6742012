package monitor

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/weir-ingest/weir/internal/alert"
	"github.com/weir-ingest/weir/monitor/internal/anomaly"
	"github.com/weir-ingest/weir/monitor/internal/history"
	"github.com/weir-ingest/weir/monitor/internal/host"
)

// Alerts says where alerts go: to the URL Webhook and, if Mail is set, by mail From an
// address To others, through the SMTP server at Host and Port with Security, User and
// Password. MailEveryRun mails the end of each run too, and Timeout bounds one message.
type Alerts = alert.Config

// Config says what a process measures, and whom it tells. The zero Config is the default.
type Config struct {
	Host      string        `key:"monitor.host.name" doc:"The name under which this host is shown. The default is the system's."`
	Collect   []string      `key:"monitor.collect" enum:"cpu,memory,faults,disk,network,none" doc:"What is measured of the host and the process. The default is all."`
	Interval  time.Duration `key:"monitor.interval" doc:"How often progress is recorded and sent. The default is 1s."`
	Heartbeat time.Duration `key:"monitor.heartbeat.interval" doc:"How often the host is measured and a heartbeat sent. The default is 5s."`
	LostAfter time.Duration `key:"monitor.heartbeat.timeout" doc:"The silence after which this process and its runs count as lost. The default is 12 heartbeats."`

	Centre string        `key:"monitor.centre.url" doc:"The http or https URL of a centre to report to. Datagrams go to the same host and port. The default is none."`
	Token  string        `key:"monitor.token" secret:"true" doc:"The secret that a centre shares with its agents and viewers. Without one it serves its own host only. The weir command's default is WEIR_MONITOR_TOKEN."`
	Steps  []string      `key:"monitor.centre.steps" enum:"started,reading,sealed,finished" doc:"The steps of a task that are sent to the centre as they happen. A failure always is. The default is finished."`
	Linger time.Duration `key:"monitor.centre.linger" doc:"How long an exiting process waits for the centre to take its last results, which otherwise go with the next run's. The default is 250ms."`

	Alerts Alerts
	// Logger is warned of what goes wrong in the background. The default is slog.Default.
	Logger *slog.Logger
}

// Validate returns what is wrong with the settings. It does no I/O.
func (c Config) Validate() error {
	errs := []error{c.Alerts.Check()}
	if u, err := url.Parse(c.Centre); c.Centre != "" && (err != nil || u.Hostname() == "" || u.User != nil || u.Scheme != "http" && u.Scheme != "https") {
		errs = append(errs, errors.New("monitor.centre.url must be like http://host:8040, with no user; the secret goes in monitor.token"))
	}
	for _, what := range c.Collect {
		if what != "none" && !slices.Contains(host.All(), what) {
			errs = append(errs, fmt.Errorf("monitor.collect has %q; use %s or none", what, strings.Join(host.All(), ", ")))
		}
	}
	for _, name := range c.Steps {
		if stepNamed(name) == history.Planned {
			errs = append(errs, fmt.Errorf("monitor.centre.steps has %q; use started, reading, sealed or finished", name))
		}
	}
	if c = c.withDefaults(); min(c.Interval, c.Heartbeat) < time.Millisecond {
		errs = append(errs, errors.New("monitor.interval and monitor.heartbeat.interval must be at least 1ms"))
	} else if c.LostAfter < 2*c.Heartbeat {
		errs = append(errs, fmt.Errorf("monitor.heartbeat.timeout must be at least two heartbeats, %s", 2*c.Heartbeat))
	}
	return errors.Join(errs...)
}

func stepNamed(name string) history.Step {
	step := history.Finished
	for step > history.Planned && step.String() != name {
		step--
	}
	return step
}

func (c Config) withDefaults() Config {
	system, _ := os.Hostname()
	c.Host, c.Logger = cmp.Or(c.Host, system, "localhost"), cmp.Or(c.Logger, slog.Default())
	c.Interval, c.Heartbeat = cmp.Or(c.Interval, time.Second), cmp.Or(c.Heartbeat, 5*time.Second)
	c.LostAfter, c.Linger = cmp.Or(c.LostAfter, 12*c.Heartbeat), cmp.Or(c.Linger, 250*time.Millisecond)
	if len(c.Collect) == 0 {
		c.Collect = host.All()
	}
	if len(c.Steps) == 0 {
		c.Steps = []string{history.Finished.String()}
	}
	return c
}

// Job describes a job, and says how its runs are kept and judged. The zero Job is the default.
type Job struct {
	Author, Description string
	Source              string `key:"monitor.source" doc:"The data source that the job is shown and reported under. The default is made from the source's keys."`
	Target              string `key:"monitor.target" doc:"The target that the job is shown with. The default is made from the sinks' keys."`
	// Continuous must be set for a continuous job, whose many short runs are then kept as one entry a minute.
	Continuous bool
	// Mask, if set, hides secrets in each text before it is kept or sent.
	Mask func(string) string

	Retention time.Duration `key:"monitor.history.retention" doc:"How long the job's runs are kept. The default is 2160h, which is 90 days."`
	MaxRuns   int           `key:"monitor.history.max.runs" doc:"The most runs of the job that are kept. The default is 100000."`

	MinRuns   int           `key:"alert.min.runs" doc:"How many earlier runs must have read rows before a run is judged. The default is 5."`
	Factor    float64       `key:"alert.min.factor" doc:"The least factor by which a run must differ to raise an alarm; more for a job that varies. The default is 1.85."`
	MinChange time.Duration `key:"alert.min.change" doc:"The least change in a run's time that raises an alarm. The default is 1s."`
}

// Validate returns what is wrong with the settings.
func (j Job) Validate() error {
	var errs []error
	refuse := func(wrong bool, message string) {
		if wrong {
			errs = append(errs, errors.New(message))
		}
	}
	refuse(j.Retention < 0, "monitor.history.retention must not be negative")
	refuse(j.MaxRuns < 0, "monitor.history.max.runs must not be negative")
	refuse(j.MinRuns < 0 || j.MinRuns > anomaly.Window, fmt.Sprintf("alert.min.runs must be from 1 to %d", anomaly.Window))
	refuse(j.Factor != 0 && !(j.Factor > 1), "alert.min.factor must be above 1")
	return errors.Join(errs...)
}
