package cli_test

import (
	"context"
	"fmt"
	"io"

	"github.com/weir-ingest/weir/cli"
	"github.com/weir-ingest/weir/converter"
	"github.com/weir-ingest/weir/jobfile"
)

func Example() {
	type config struct {
		Field string `key:"converter.forget.field" required:"true" doc:"The column to forget."`
	}
	registry := cli.NewRegistry()
	jobfile.AddConverter(registry, "forget", "Forgets a column.", func(_ *jobfile.Env, c config) (converter.Converter, error) {
		return converter.Drop(c.Field), nil
	})

	// A program's main would call cli.Main(registry).
	fmt.Println(cli.Run(context.Background(), registry, []string{"keys", "converter.forget"}, io.Discard, io.Discard))
	// Output: 0
}
