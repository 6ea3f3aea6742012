package runtime_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weir-ingest/weir/converter"
	"github.com/weir-ingest/weir/fork"
	"github.com/weir-ingest/weir/format/json"
	"github.com/weir-ingest/weir/publisher"
	"github.com/weir-ingest/weir/qualitycheck"
	"github.com/weir-ingest/weir/runtime"
	"github.com/weir-ingest/weir/source"
	"github.com/weir-ingest/weir/storage"
	"github.com/weir-ingest/weir/weirtest"
	"github.com/weir-ingest/weir/writer"
)

// linesIn returns the lines of the visible files, each after a label and its folder.
func linesIn(place *storage.Memory, label string) []string {
	var lines []string
	for name, data := range place.Files() {
		if strings.HasPrefix(name, storage.Private) {
			continue
		}
		for line := range strings.Lines(string(data)) {
			lines = append(lines, label+name[:strings.LastIndex(name, "/")]+" "+strings.TrimSpace(line))
		}
	}
	return lines
}

// forkedTrial is a forked, partitioned job with rejects at the source and in a branch.
func forkedTrial(config runtime.Config, snapshot bool) func(context.Context) (weirtest.Trial, error) {
	return func(context.Context) (weirtest.Trial, error) {
		in, lake, rejects, audit := new(storage.Memory), new(storage.Memory), new(storage.Memory), new(weirtest.Sink)
		var want []string
		addFile := func(name string, ids ...int) {
			text := "{broken " + name + "\n"
			for _, id := range ids {
				row := fmt.Sprintf(`{"id":%d,"zone":"z%d"}`, id, id%2)
				text += row + "\n"
				want = append(want, fmt.Sprintf("lake test/zone=z%d %s", id%2, row))
				if id != 3 {
					want = append(want, fmt.Sprintf(`{"id":%d}`, id))
				}
			}
			in.WriteFile(name, []byte(text))
		}
		addFile("a.jsonl", 1, 2, 3)
		addFile("b.jsonl", 4, 5)
		addFile("c.jsonl", 6, 7)
		later := in.Files()["c.jsonl"]
		if err := in.Remove(context.Background(), "c.jsonl"); err != nil {
			return weirtest.Trial{}, err
		}
		notThree := qualitycheck.StructFunc(func(row struct{ ID int }) error {
			if row.ID == 3 {
				return errors.New("three")
			}
			return nil
		})
		return weirtest.Trial{
			Job: func(p *weirtest.Process) *runtime.Builder {
				return runtime.NewJob("test").
					Source(source.Files(p.FS(in), source.FilesConfig{Decoder: json.Decoder{}, Snapshot: snapshot})).
					Fork(fork.All(),
						runtime.NewBranch("lake").To(writer.Files(json.Encoder{}, writer.FilesConfig{PartitionBy: []string{"zone"}}), publisher.Directory(p.FS(lake))),
						runtime.NewBranch("audit").Convert(converter.Select("id")).CheckRows(notThree, qualitycheck.Reject).To(audit, audit)).
					Rejects(p.FS(rejects)).
					Config(config)
			},
			Grow: func(context.Context) error { in.WriteFile("c.jsonl", later); return nil },
			Published: func(context.Context) ([]string, error) {
				if kept := linesIn(rejects, ""); len(kept) != 4 {
					return nil, fmt.Errorf("want three broken lines and one row in the rejects, got %q", kept)
				}
				return append(linesIn(lake, "lake "), audit.Lines()...), nil
			},
			Want: want,
		}, nil
	}
}

func TestEveryFaultAtEveryStep(t *testing.T) {
	for name, setup := range map[string]func(context.Context) (weirtest.Trial, error){
		"full":       forkedTrial(runtime.Config{}, false),
		"successful": forkedTrial(runtime.Config{Commit: runtime.CommitSuccessful, PackBytes: 1}, false),
		"partial":    forkedTrial(runtime.Config{Commit: runtime.CommitPartial, SegmentBytes: 1}, false),
		"replace":    forkedTrial(runtime.Config{Commit: runtime.CommitSuccessful}, true),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			require.NoError(t, weirtest.CheckCrashes(t.Context(), setup, weirtest.CrashConfig{}))
		})
	}
}
