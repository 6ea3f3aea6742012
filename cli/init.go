package cli

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"
)

const startingJob = `# Every new CSV, JSON, Avro or Parquet file under in, to Parquet under out.
# "weir keys WORD" looks up further keys.
job.name=%s

source.class=files
source.filebased.data.directory=${job.dir}/in

# Rows that cannot be read are kept here. Without this key they fail the run.
qualitychecker.row.err.file=${job.dir}/rejects

writer.output.format=PARQUET
#writer.partition.columns=ts
#writer.partition.granularity=DAY
data.publisher.final.dir=${job.dir}/out
`

func (a *app) initCommand() *cobra.Command {
	return &cobra.Command{
		Use: "init [FILE]", Short: "Write a starting job file, job.pull by default", Args: cobra.MaximumNArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			path := append(args, "job.pull")[0]
			if filepath.Ext(path) == "" {
				path += ".pull"
			}
			in := filepath.Join(filepath.Dir(path), "in")
			if err := os.MkdirAll(in, 0o777); err != nil {
				return err
			}
			f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
			if err != nil {
				return err
			}
			_, err = fmt.Fprintf(f, startingJob, strings.TrimSuffix(filepath.Base(path), filepath.Ext(path)))
			if err := errors.Join(err, f.Close()); err != nil {
				return err
			}
			fmt.Fprintf(a.stderr, "Wrote %s. Put files into %s, then: weir run %[1]s\n", path, in)
			return nil
		},
	}
}

func (a *app) versionCommand() *cobra.Command {
	return &cobra.Command{
		Use: "version", Short: "Print the version", Args: cobra.NoArgs,
		Run: func(*cobra.Command, []string) { fmt.Fprintln(a.stdout, "weir version", version()) },
	}
}

// version returns Weir's own, also in a program that only depends on it.
// release is set by the linker in release archives.
var release string

func version() string {
	if release != "" {
		return release + " " + runtime.Version()
	}
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, module := range append(info.Deps, &info.Main) {
			if module.Path == "github.com/weir-ingest/weir" {
				return module.Version + " " + info.GoVersion
			}
		}
	}
	return "unknown"
}
