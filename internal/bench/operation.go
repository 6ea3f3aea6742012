package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
)

func (b *bench) daemon(ctx context.Context) error {
	idle := func(jobs int) contender {
		return contender{name: fmt.Sprint(jobs, " scheduled"), slow: true, command: func(ctx context.Context, dir string) (*exec.Cmd, error) {
			for i := range jobs {
				text := fmt.Sprintf("job.name=j%d\njob.schedule=0 0 0 1 1 ? 2099\n%sin\n%s\n", i, fromFiles, toParquet)
				if err := os.WriteFile(filepath.Join(dir, fmt.Sprint(i, ".pull")), []byte(text), 0o600); err != nil {
					return nil, err
				}
			}
			cmd := exec.CommandContext(ctx, "timeout", "--foreground", "--preserve-status", fmt.Sprint(max(2, b.scaled(30))), b.weir, "daemon", dir)
			cmd.Env = append(os.Environ(), "OUT="+dir)
			return cmd, nil
		}}
	}
	return b.compare(ctx, "A daemon whose jobs are not due", idle(b.scaled(1000)), idle(1))
}

// monitor runs the benchmarks that need the monitor's insides.
func (b *bench) monitor(ctx context.Context) error {
	in, err := b.input("clicks.jsonl", b.scaled(million), 1)
	if err != nil {
		return err
	}
	profile := filepath.Join(b.dir, "cpu.prof")
	fmt.Fprint(b.out, "\n### Monitoring; the last line is its share of the clicks job's CPU profile\n\n")
	for _, args := range [][]string{
		{"test", "-run", "^$", "-bench", "Pages|Centre|KeySteps", "-p", "1", "./monitor/..."},
		{"test", "-run", "^$", "-bench", "Clicks", "-benchtime", fmt.Sprint(b.runs, "x"), "-cpuprofile", profile, "-o", profile + ".test", "./cli"},
		{"tool", "pprof", "-top", "-nodefraction=0", "-focus", "weir/monitor", profile},
	} {
		cmd := exec.CommandContext(ctx, "go", args...)
		cmd.Env = append(os.Environ(), "IN="+in)
		printed, err := cmd.CombinedOutput()
		if err != nil {
			return fmt.Errorf("%v: %w\n%s", cmd, err, printed)
		}
		for _, line := range regexp.MustCompile(`(?m)^(Benchmark.*|Showing nodes.*)$`).FindAll(printed, -1) {
			fmt.Fprintf(b.out, "    %s\n", line)
		}
	}
	return nil
}
