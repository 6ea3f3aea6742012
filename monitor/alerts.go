package monitor

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/weir-ingest/weir/internal/alert"
	"github.com/weir-ingest/weir/monitor/internal/anomaly"
	"github.com/weir-ingest/weir/monitor/internal/history"
	"github.com/weir-ingest/weir/monitor/internal/show"
	"github.com/weir-ingest/weir/monitor/internal/track"
)

// judge compares a run with its job's past, and reports whether that raised the run's
// first alarm. A run is alerted of once, while it goes on or at its end.
func (r *recorder) judge(f *followed, u track.Update) (alarmed bool) {
	if f.judged {
		return false
	}
	if f.past == nil {
		if past, err := anomaly.Recall(r.ctx, r.store, u.Run.Job); err == nil { // recording reports it
			f.past = &past
		}
	}
	var alarms []history.Alarm
	if f.past != nil {
		alarms = f.past.Judge(u.Run, u.Job.Limits)
	}
	if alarmed = len(alarms) > 0 && len(f.alarms) == 0; alarmed {
		r.send(unusual(u.Run, alarms))
	}
	if len(alarms) > 0 {
		f.alarms = alarms
	}
	if f.judged = u.Run.Ended(); f.judged && r.config.Alerts.MailEveryRun {
		r.send(finished(u.Run))
	}
	return alarmed
}

func (m *Monitor) tellOfLosses(ctx context.Context) error {
	if !m.config.Alerts.Mail && m.config.Alerts.Webhook == "" {
		return nil // a monitor that can tell somebody may share the history
	}
	losses, err := m.store.ClaimLosses(ctx)
	for _, loss := range losses {
		m.send(lost(loss))
	}
	return err
}

func (m *Monitor) send(message alert.Message) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.hushed {
		m.sending.Go(func() { m.note("alerts", m.config.Alerts.Send(context.Background(), message)) })
	}
}

func heading(run history.Run) string {
	return fmt.Sprintf("Run %s of %s, on %s, began at %s.", run.Run, run.Job, run.Host, run.Started.UTC().Format(time.RFC3339))
}

func unusual(run history.Run, alarms []history.Alarm) alert.Message {
	lines := []string{heading(run)}
	for _, alarm := range alarms {
		lines = append(lines, alarm.Text)
	}
	return alert.Message{
		Kind: alert.Unusual, Job: run.Job, Run: run.Run, Stage: string(alarms[0].Stage), Text: strings.Join(lines, "\n"),
		Subject: fmt.Sprintf("%s: unusual %s; %s changed most", run.Job, alarms[0].Measure, alarms[0].Stage),
	}
}

func finished(run history.Run) alert.Message {
	lines := []string{heading(run), fmt.Sprintf("It took %s. Rows: %s read, %s written, %s rejected.",
		show.Duration(run.Duration), show.Count(run.Read), show.Count(run.Written), show.Count(run.Rejected))}
	for _, failure := range run.Errors {
		lines = append(lines, fmt.Sprintf("Error in %s: %s", failure.Stage, failure.Message))
	}
	return alert.Message{Kind: alert.Finished, Job: run.Job, Run: run.Run, Subject: fmt.Sprintf("%s: %s", run.Job, run.Status), Text: strings.Join(lines, "\n")}
}

func lost(loss history.Loss) alert.Message {
	m := alert.Message{Kind: alert.Lost, Subject: "A Weir process on " + loss.Host + " is lost"}
	lines := []string{fmt.Sprintf("It died, or cannot be heard. Its last heartbeat came at %s.", loss.Seen.Format(time.RFC3339))}
	for _, run := range slices.Backward(loss.Runs) {
		m.Job, m.Run, lines = run.Job, run.Run, append(lines, heading(run))
	}
	m.Text = strings.Join(lines, "\n")
	return m
}
