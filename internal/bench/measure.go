package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// figures are one run's. A contender that prints {"seconds": …, "cpu": …} as its last
// line has timed itself, so that the start of Python or Java is not counted.
type figures struct {
	Wall   float64 `json:"seconds"`
	CPU    float64 `json:"cpu"`
	Memory float64 `json:"-"` // the peak resident set, in MB
	Output float64 `json:"-"` // of Parquet files, in MB
	Files  float64 `json:"-"`
	// Note is what else the contender has to say.
	Note string `json:"note"`
}

// measure runs a command that writes under dir.
func measure(cmd *exec.Cmd, dir string) (f figures, err error) {
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	start := time.Now()
	if err := cmd.Run(); err != nil {
		return f, fmt.Errorf("%s: %w\n%s", cmd, err, &stderr)
	}
	f.Wall = time.Since(start).Seconds()
	f.CPU = (cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()).Seconds()
	f.Memory = peakBytes(cmd.ProcessState) / 1e6
	if lines := slices.Collect(bytes.Lines(stdout.Bytes())); len(lines) > 0 {
		if err := json.Unmarshal(lines[len(lines)-1], &f); err != nil {
			return f, fmt.Errorf("%s printed %q: %w", cmd, &stdout, err)
		}
	}
	return f, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".parquet") {
			return err
		}
		info, err := entry.Info()
		if err == nil {
			f.Files++
			f.Output += float64(info.Size()) / 1e6
		}
		return err
	})
}

// contender is one way to do a job.
type contender struct {
	name string
	// command returns what writes under the empty folder dir.
	command func(ctx context.Context, dir string) (*exec.Cmd, error)
	// output is how peers.py finds the rows: "parquet", "untidy parquet" (with the
	// rows that others reject), "iceberg", or "" if there are none.
	output string
	// input names the input. Contenders with one input must give the same rows.
	input string
	// slow ones run once.
	slow bool
}

// compare runs the contenders in turn, checks their outputs, and prints their medians.
// Ratios are of the first contender to each other one.
func (b *bench) compare(ctx context.Context, title string, contenders ...contender) error {
	samples := make([][]figures, len(contenders))
	digests := map[string]string{}
	for round := range b.runs {
		for i, c := range contenders {
			if c.slow && round > 0 {
				continue
			}
			f, digest, err := b.once(ctx, c, round == 0)
			if err != nil {
				return fmt.Errorf("%s: %w", c.name, err)
			}
			samples[i] = append(samples[i], f)
			if digests[c.input] = cmp.Or(digests[c.input], digest); digest != "" && digest != digests[c.input] {
				return fmt.Errorf("the outputs differ: %s wrote %s, and one before it %s", c.name, digest, digests[c.input])
			}
		}
	}
	b.report(title, contenders, samples)
	return nil
}

func (b *bench) once(ctx context.Context, c contender, check bool) (f figures, digest string, err error) {
	dir, err := os.MkdirTemp(b.dir, "run")
	if err != nil {
		return f, "", err
	}
	defer os.RemoveAll(dir)
	ctx, cancel := context.WithTimeout(ctx, 5*time.Minute)
	defer cancel()
	cmd, err := c.command(ctx, dir)
	if err != nil {
		return f, "", err
	}
	flushDisks() // so that no contender waits for what another left unsynced
	if f, err = measure(cmd, dir); err != nil || !check || c.output == "" {
		return f, "", err
	}
	text, err := b.peers(ctx, "digest", dir, c.output).CombinedOutput()
	if err != nil {
		return f, "", fmt.Errorf("reading its output: %w\n%s", err, text)
	}
	return f, string(bytes.TrimSpace(text)), nil
}
