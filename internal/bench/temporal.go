package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"time"
)

// pool is the workers of the latest run.
type pool struct{ workers []*exec.Cmd }

func (p *pool) stop() {
	for _, worker := range p.workers {
		_, _ = worker.Process.Kill(), worker.Wait() // it can only say that it was killed
	}
	p.workers = nil
}

// onWorkers is a job with workers that start just before it. Their CPU and memory are not counted.
func (b *bench) onWorkers(p *pool, name string, workers int, parts ...string) contender {
	return contender{name: name, output: "parquet", command: func(ctx context.Context, dir string) (*exec.Cmd, error) {
		address, err := server("TEMPORAL")
		if err != nil {
			return nil, err
		}
		// A queue of its own, where no poll of a killed worker can take a task.
		queue := "launcher.type=TEMPORAL\ntemporal.address=" + address + "\ntemporal.task.queue.prefix=" + rand.Text()
		launcher, err := b.job("", append(parts, queue)...).command(ctx, dir)
		for p.stop(); err == nil && len(p.workers) < workers; {
			worker := exec.CommandContext(ctx, b.weir, "worker", launcher.Args[2])
			if worker.Env = launcher.Env; worker.Start() != nil {
				return nil, fmt.Errorf("%v does not start", worker)
			}
			p.workers = append(p.workers, worker)
		}
		time.Sleep(2 * time.Second) // workers are up before a run comes
		return launcher, err
	}}
}

func (b *bench) temporal(ctx context.Context) error {
	rows := b.scaled(million)
	in, err := b.input("clicks.jsonl", rows, 20)
	if err != nil {
		return err
	}
	p := new(pool)
	defer p.stop()
	return b.compare(ctx, fmt.Sprintf("The clicks job on Temporal: %d events in 20 files", rows),
		b.onWorkers(p, "On one worker", 1, fromFiles+in, checkTime, toParquet, hourly), b.clicksJob("In one process", in))
}

func (b *bench) workers(ctx context.Context) error {
	in, err := b.input("clicks.jsonl", b.scaled(32_000), 16)
	if err != nil {
		return err
	}
	p := new(pool)
	defer p.stop()
	job := []string{fromFiles + in, toParquet, "extract.limit.rateLimit=1000\ntaskexecutor.threadpool.size=1\ntask.pack.size=1"}
	return b.compare(ctx, "A source that gives a worker 1,000 rows a second: 16 files",
		b.onWorkers(p, "One worker", 1, job...).once(), b.onWorkers(p, "Four workers", 4, job...).once())
}

// units gives each task 25 units of one row, so that all the time is overhead.
func (b *bench) units(ctx context.Context) error {
	fmt.Fprint(b.out, "\n### The coordinator's work, on Temporal\n\n| Units | Tasks | Plan s | Commit s | Whole run s |\n|--:|--:|--:|--:|--:|\n")
	p := new(pool)
	defer p.stop()
	for _, units := range []int{b.scaled(1000), b.scaled(10_000), b.scaled(50_000)} {
		in, err := b.input("clicks.jsonl", units, units)
		if err != nil {
			return err
		}
		dir, err := os.MkdirTemp(b.dir, "units")
		if err != nil {
			return err
		}
		r, err := b.onWorkers(p, "", 1, fromFiles+in, toParquet, "task.pack.size=417000\ntaskexecutor.threadpool.size=8").receipt(ctx, dir)
		if err != nil {
			return err
		} else if r.Written != int64(units) {
			return fmt.Errorf("%d of %d rows were written", r.Written, units)
		}
		fmt.Fprintf(b.out, "| %d | %d | %.2f | %.2f | %.1f |\n", r.Units, r.Tasks, r.Times.Plan.Seconds(), r.Times.Publish.Seconds(), r.Duration.Seconds())
	}
	return nil
}
