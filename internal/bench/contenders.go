package main

import (
	"bytes"
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/weir-ingest/weir/runtime"
)

//go:embed peers.py
var peersScript string

// The parts of job files. OUT is the run's folder.
const (
	fromFiles = "source.class=files\nsource.filebased.data.directory="
	toParquet = "writer.output.format=PARQUET\nwriter.codec.type=snappy\ndata.publisher.final.dir=${env:OUT}/data"
	toIceberg = `writer.builder.class=iceberg
writer.codec.type=snappy
iceberg.catalog.name=lake
iceberg.catalog.uri=sqlite:${env:OUT}/catalog.db
iceberg.warehouse=${env:OUT}
iceberg.table=demo.events
iceberg.partition.by=hour(ts)`
	hourly    = "writer.partition.columns=ts\nwriter.partition.granularity=HOUR"
	checkTime = `qualitychecker.row.policies=not-null
qualitychecker.row.policy.types=ERR_FILE
qualitychecker.row.not-null.fields=ts
qualitychecker.row.err.file=${env:OUT}/rejects`
)

// job is `weir run` of a job file with these parts.
func (b *bench) job(name string, parts ...string) contender {
	text := "job.name=bench\n" + strings.Join(parts, "\n") + "\n"
	c := contender{name: name, output: "parquet"}
	if strings.Contains(text, toIceberg) {
		c.output = "iceberg"
	}
	c.command = func(ctx context.Context, dir string) (*exec.Cmd, error) {
		path := filepath.Join(dir, "bench.pull")
		cmd := exec.CommandContext(ctx, b.weir, "run", path)
		cmd.Env = append(os.Environ(), "OUT="+dir, "WEIR_WORK_DIR="+filepath.Join(dir, "work"))
		return cmd, os.WriteFile(path, []byte(text), 0o600)
	}
	return c
}

// clicksJob is the main job: events to hourly Parquet, and those without a time to the rejects.
func (b *bench) clicksJob(name, in string, more ...string) contender {
	return b.job(name, append([]string{fromFiles + in, checkTime, toParquet, hourly}, more...)...)
}

// peer is a function of peers.py, which gets the run's folder before the arguments.
func (b *bench) peer(name, function string, args ...string) contender {
	c := contender{name: name, output: "parquet"}
	if strings.Contains(function, "iceberg") {
		c.output = "iceberg"
	}
	c.command = func(ctx context.Context, dir string) (*exec.Cmd, error) {
		return b.peers(ctx, append([]string{function, dir}, args...)...), nil
	}
	return c
}

func (b *bench) peers(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, b.python, append([]string{"-c", peersScript}, args...)...)
	cmd.Env = append(os.Environ(), "RUNTIME__DLTHUB_TELEMETRY=false", "AWS_EC2_METADATA_DISABLED=true")
	return cmd
}

// self is a function of child.go, which gets the run's folder before the arguments.
func self(name, function string, args ...string) contender {
	return contender{name: name, command: func(ctx context.Context, dir string) (*exec.Cmd, error) {
		return childCommand(ctx, function, append([]string{dir}, args...)...)
	}}
}

// receipt runs a job of b.job's in a folder, and returns its receipt.
func (c contender) receipt(ctx context.Context, dir string) (receipt runtime.Receipt, err error) {
	cmd, err := c.command(ctx, dir)
	if err != nil {
		return receipt, err
	}
	var log bytes.Buffer
	cmd.Args, cmd.Stderr = append(cmd.Args, "--json"), &log
	printed, err := cmd.Output()
	if err != nil {
		return receipt, fmt.Errorf("%w\n%s", err, &log)
	}
	return receipt, json.Unmarshal(printed, &receipt)
}

// on says that the contender has an input of its own.
func (c contender) on(input string) contender { c.input = input; return c }

func (c contender) writing(output string) contender { c.output = output; return c }

func (c contender) once() contender { c.slow = true; return c }

// oneCore pins the contender to the first CPU.
func (c contender) oneCore() contender {
	command := c.command
	c.name += ", one core"
	c.command = func(ctx context.Context, dir string) (*exec.Cmd, error) {
		cmd, err := command(ctx, dir)
		if err != nil {
			return nil, err
		}
		pinned := exec.CommandContext(ctx, "taskset", append([]string{"-c", "0"}, cmd.Args...)...)
		pinned.Env = cmd.Env
		return pinned, nil
	}
	return c
}
