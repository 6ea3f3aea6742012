package mapreduce

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"time"
)

var (
	errStopped = errors.New("the job was stopped")
	jobID      = regexp.MustCompile(`\bjob_\d+_\d+\b`)
)

func (l *Launcher) hadoop(ctx context.Context, args ...string) *exec.Cmd {
	return exec.CommandContext(ctx, l.config.Hadoop[0], slices.Concat(l.config.Hadoop[1:], args)...)
}

// submit runs the Hadoop job to its end, or kills it.
func (l *Launcher) submit(ctx context.Context, stop <-chan struct{}, args []string) error {
	const shownLines = 25
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go func() {
		select {
		case <-stop:
			cancel(errStopped)
		case <-ctx.Done():
		}
	}()
	client := l.hadoop(ctx, args...)
	log, err := client.StdoutPipe()
	if client.Stderr = client.Stdout; err == nil {
		err = client.Start()
	}
	if err != nil {
		return fmt.Errorf("starting Hadoop's client: %w; check mr.hadoop.command", err)
	}
	var id string
	var last []string
	for lines := bufio.NewReader(log); err == nil; {
		var text string
		if text, err = lines.ReadString('\n'); id == "" {
			id = jobID.FindString(text)
		}
		if !strings.HasPrefix(text, "\t") { // counters and stack frames
			last = append(last[max(0, len(last)-shownLines):], text)
		}
	}
	if err = client.Wait(); err == nil {
		return nil
	}
	if id != "" {
		killing, release := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
		defer release()
		_ = l.hadoop(killing, "org.apache.hadoop.mapred.JobClient", "-kill", id).Run() // one that goes on can publish nothing
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return fmt.Errorf("the Hadoop job %s has failed: %w\n%s", id, err, strings.Join(last, ""))
}
