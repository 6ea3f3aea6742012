// Ownsource is a weir command with one more source, which job files can name:
//
//	go run ./examples/ownsource run examples/ownsource/squares.pull
package main

import (
	"context"
	"strconv"

	"github.com/weir-ingest/weir/cli"
	"github.com/weir-ingest/weir/extractor"
	"github.com/weir-ingest/weir/jobfile"
	"github.com/weir-ingest/weir/source"
)

type square struct{ N, Square int }

// squares emits what came after the watermark, and says how far that goes.
func squares(upTo int) source.Source {
	return source.Func(func(_ context.Context, since []byte, out extractor.Output) error {
		last, _ := strconv.Atoi(string(since)) // 0 in the first run
		emit, err := extractor.Structs[square](out)
		for n := last + 1; n <= upTo && err == nil; n++ {
			if err = emit(square{n, n * n}); err == nil {
				err = out.Advance([]byte(strconv.Itoa(n)))
			}
		}
		return err
	})
}

// config also gives the key's validation, and its entry in "weir keys".
type config struct {
	UpTo int `key:"source.squares.up.to" required:"true" doc:"The last number to square."`
}

func registry() *jobfile.Registry {
	r := cli.NewRegistry()
	jobfile.AddSource(r, "squares", "Counts, and squares.", func(_ *jobfile.Env, c config) (source.Source, error) {
		return squares(c.UpTo), nil
	})
	return r
}

func main() { cli.Main(registry()) }
