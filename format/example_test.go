package format_test

import (
	"bufio"
	"context"
	"fmt"
	"log"
	"os"
	"strings"

	"github.com/weir-ingest/weir/format"
	"github.com/weir-ingest/weir/publisher"
	"github.com/weir-ingest/weir/record"
	"github.com/weir-ingest/weir/runtime"
	"github.com/weir-ingest/weir/source"
	"github.com/weir-ingest/weir/state"
	"github.com/weir-ingest/weir/storage"
	"github.com/weir-ingest/weir/writer"
)

// pairs reads lines such as "colour=red".
type pairs struct{}

func (pairs) Decode(_ context.Context, in format.Input, out format.Output) error {
	content, err := in.Open()
	if err != nil {
		return err
	}
	schema := record.MustSchema(record.Col("name", record.String), record.Col("value", record.String))
	lines := bufio.NewScanner(content)
	for n := int64(1); lines.Scan(); n++ {
		if n <= in.Skip {
			continue
		}
		name, value, _ := strings.Cut(lines.Text(), "=")
		rec := record.New(schema, record.StringValue(name), record.StringValue(value))
		rec.Origin = record.Origin{Source: in.Name, Position: n}
		if err := out.Emit(rec); err != nil {
			return err
		}
	}
	return lines.Err()
}

func ExampleDecoder() {
	in := new(storage.Memory)
	in.WriteFile("a.conf", []byte("colour=red\nsize=9\n"))
	job, err := runtime.NewJob("pairs").
		Source(source.Files(in, source.FilesConfig{Decoder: pairs{}})).
		To(writer.Spool(), publisher.Console(os.Stdout)).State(state.Memory()).Build()
	if err != nil {
		log.Fatal(err)
	}
	receipt, err := job.Run(context.Background())
	fmt.Println(receipt.Written, err)
	// Output:
	// {"name":"colour","value":"red"}
	// {"name":"size","value":"9"}
	// 2 <nil>
}
