package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"
)

const continuous = `task.executionMode=STREAMING
streaming.watermark.commitIntervalMillis=2000
source.schema={"type":"record","name":"R","fields":[{"name":"sent","type":"long"}]}
writer.output.format=json
data.publisher.final.dir=${env:OUT}/data`

// latency times each of 2,000 messages a second, from its sending until a reader finds it in a file.
func (b *bench) latency(ctx context.Context) error {
	t, err := newTopic(ctx)
	if err != nil {
		return err
	}
	defer t.drop(ctx)
	dir, err := os.MkdirTemp(b.dir, "latency")
	if err != nil {
		return err
	}
	weir, err := b.job("", t.source(), continuous).command(ctx, dir)
	if err != nil {
		return err
	}
	var log bytes.Buffer
	weir.Stderr = &log
	if err := weir.Start(); err != nil {
		return err
	}
	const perTick = 20
	ticks := b.scaled(6000)
	waiting, cancel := context.WithTimeout(ctx, 5*time.Minute)
	defer cancel()
	group, waiting := errgroup.WithContext(waiting)
	group.Go(func() error {
		answers, tick := kgo.AbortingFirstErrPromise(t.client), time.Tick(10*time.Millisecond)
		for range ticks {
			<-tick
			for range perTick {
				t.client.Produce(waiting, kgo.SliceRecord(fmt.Appendf(nil, `{"sent":%d}`, time.Now().UnixMicro())), answers.Promise())
			}
		}
		return answers.Err()
	})
	var delays []time.Duration
	group.Go(func() (err error) {
		delays, err = watch(waiting, filepath.Join(dir, "data", "*", "*.jsonl"), ticks*perTick)
		return err
	})
	if err := errors.Join(group.Wait(), weir.Process.Signal(os.Interrupt), weir.Wait()); err != nil {
		return fmt.Errorf("%w\n%s", err, &log)
	}
	slices.Sort(delays)
	fmt.Fprintf(b.out, "\n### From Kafka to a visible file, with a commit every 2 s: %d messages\n\nMedian %.2f s, 99%% within %.2f s, all within %.2f s.\n",
		len(delays), delays[len(delays)/2].Seconds(), delays[len(delays)*99/100].Seconds(), delays[len(delays)-1].Seconds())
	return nil
}

// watch returns the delays of so many rows, as their files appear.
func watch(ctx context.Context, glob string, rows int) (delays []time.Duration, _ error) {
	seen := map[string]bool{}
	for tick := time.Tick(20 * time.Millisecond); len(delays) < rows; <-tick {
		names, err := filepath.Glob(glob)
		if err = errors.Join(err, ctx.Err()); err != nil {
			return nil, err
		}
		now := time.Now()
		for _, name := range slices.DeleteFunc(names, func(name string) bool { return seen[name] }) {
			seen[name] = true
			text, err := os.ReadFile(name)
			if err != nil {
				return nil, err
			}
			for line := range bytes.Lines(text) {
				var row struct{ Sent int64 }
				if err := json.Unmarshal(line, &row); err != nil {
					return nil, err
				}
				delays = append(delays, now.Sub(time.UnixMicro(row.Sent)))
			}
		}
	}
	return delays, nil
}
