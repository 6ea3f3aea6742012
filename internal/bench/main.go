// Bench runs Weir beside its peers on generated data, checks that their outputs agree,
// and prints medians and ratios. .ci/bench installs the peers and the servers, and runs it.
//
//	bench [-runs 5] [-scale 1] [-weir BINARY] [CASE...]
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
)

// bench is what the cases share.
type bench struct {
	dir    string // for inputs and outputs
	weir   string // the command
	python string // with the peers installed
	runs   int
	scale  float64
	out    io.Writer
}

// benchCase prints one table or more.
type benchCase struct {
	name string
	run  func(*bench, context.Context) error
}

func cases() []benchCase {
	return []benchCase{
		{"clicks", (*bench).clicks},
		{"cores", (*bench).cores},
		{"rows", (*bench).moreRows},
		{"formats", (*bench).formats},
		{"shapes", (*bench).shapes},
		{"small", (*bench).smallFiles},
		{"idle", (*bench).idle},
		{"structs", (*bench).structs},
		{"iceberg", (*bench).iceberg},
		{"postgres", (*bench).postgres},
		{"kafka", (*bench).kafka},
		{"kafka-iceberg", (*bench).kafkaToIceberg},
		{"latency", (*bench).latency},
		{"commits", (*bench).commits},
		{"temporal", (*bench).temporal},
		{"workers", (*bench).workers},
		{"units", (*bench).units},
		{"daemon", (*bench).daemon},
		{"monitor", (*bench).monitor},
	}
}

func main() {
	log.SetFlags(0)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, os.Args[1:], os.Stdout)
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, args []string, out io.Writer) (err error) {
	if len(args) > 1 && args[0] == childFlag {
		return child(ctx, args[1], args[2:])
	}
	b := &bench{python: os.Getenv("WEIR_TEST_PEERS"), out: out}
	flags := flag.NewFlagSet("bench", flag.ContinueOnError)
	flags.IntVar(&b.runs, "runs", 5, "how often each contender runs")
	flags.Float64Var(&b.scale, "scale", 1, "a factor for the numbers of rows and files")
	flags.StringVar(&b.weir, "weir", "", "the weir command; by default it is built")
	if err := flags.Parse(args); err != nil {
		return err
	}
	chosen := cases()
	if flags.NArg() > 0 {
		chosen = slices.DeleteFunc(chosen, func(c benchCase) bool { return !slices.Contains(flags.Args(), c.name) })
		if len(chosen) != flags.NArg() {
			return fmt.Errorf("not all of %v are cases; see docs/performance.md", flags.Args())
		}
	}
	if b.python == "" {
		return errors.New("the peers are not installed; run .ci/bench")
	}
	if b.dir, err = os.MkdirTemp("", "weir-bench"); err != nil {
		return err
	}
	defer os.RemoveAll(b.dir)
	if b.weir == "" {
		b.weir = filepath.Join(b.dir, "weir")
		build := exec.CommandContext(ctx, "go", "build", "-o", b.weir, "github.com/weir-ingest/weir/cmd/weir")
		if text, err := build.CombinedOutput(); err != nil {
			return fmt.Errorf("building weir: %w\n%s", err, text)
		}
	}
	for _, c := range chosen {
		if failed := c.run(b, ctx); failed != nil {
			err = errors.Join(err, fmt.Errorf("%s: %w", c.name, failed))
		}
	}
	return err
}

// scaled returns a number of rows or files at the benchmark's scale.
func (b *bench) scaled(n int) int { return max(1, int(float64(n)*b.scale)) }

// server returns the address of a server that .ci/servers started.
func server(name string) (string, error) {
	if value := os.Getenv("WEIR_TEST_" + name); value != "" {
		return value, nil
	}
	return "", fmt.Errorf("WEIR_TEST_%s is not set; run .ci/bench", name)
}
