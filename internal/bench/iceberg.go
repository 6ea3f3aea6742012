package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

func (b *bench) iceberg(ctx context.Context) error {
	rows := b.scaled(million)
	in, err := b.input("clicks.jsonl", rows, 1)
	if err != nil {
		return err
	}
	return b.compare(ctx, fmt.Sprintf("The clicks job as an append to Iceberg: %d events", rows),
		b.job("Weir", fromFiles+in, checkTime, toIceberg), b.clicksJob("Weir to plain Parquet", in),
		b.peer("pyarrow and pyiceberg", "pyiceberg_clicks", in))
}

// commits runs a job once for each of 1,000 files of 100 events, whose times go on through a day.
func (b *bench) commits(ctx context.Context) error {
	dir, err := os.MkdirTemp(b.dir, "commits")
	if err != nil {
		return err
	}
	cmd, err := b.job("", fromFiles+dir+"/in", toIceberg, "iceberg.upkeep.every=30\niceberg.upkeep.older.than=1s").command(ctx, dir)
	if err != nil {
		return err
	}
	// The benchmark is beside the command, so that this program need not link Iceberg.
	run := exec.CommandContext(ctx, "go", "test", "-run", "^$", "-bench", "Commits", "-benchtime", fmt.Sprint(max(20, b.scaled(1000)), "x"), "./cli")
	run.Env = append(cmd.Env, "JOB="+filepath.Join(dir, "bench.pull"), "IN="+dir+"/in")
	timed, err := run.CombinedOutput()
	skipped, failed := b.peers(ctx, "lake_files", dir).CombinedOutput()
	if err = errors.Join(err, failed); err != nil {
		return fmt.Errorf("%w\n%s%s", err, timed, skipped)
	}
	_, timed, _ = bytes.Cut(timed, []byte("BenchmarkCommits"))
	timed, _, _ = bytes.Cut(timed, []byte("\n"))
	fmt.Fprintf(b.out, "\n### Small commits to Iceberg, with upkeep\n\n    BenchmarkCommits%s\n\n%s", timed, skipped)
	return nil
}
