package iceberg

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/weir-ingest/weir/connector/iceberg/internal/catalog"
	"github.com/weir-ingest/weir/connector/iceberg/internal/layout"
	"github.com/weir-ingest/weir/format/parquet"
	"github.com/weir-ingest/weir/storage"
)

// Mode says what a commit does to a table's earlier rows.
type Mode string

// The modes. In each, a source that replaces its dataset replaces the whole table.
const (
	// Append keeps them.
	Append Mode = "append"
	// Overwrite removes them all.
	Overwrite Mode = "overwrite"
	// OverwritePartitions removes those in the partitions that the commit has rows for.
	OverwritePartitions Mode = "overwrite-partitions"
	// Upsert removes those whose key the commit changes or deletes.
	Upsert Mode = "upsert"
)

// datasetPlaceholder stands for the dataset in a table's name.
const datasetPlaceholder = "{dataset}"

// SinkConfig configures a Sink. Only Table is required.
type SinkConfig struct {
	Table string `key:"iceberg.table" required:"true" doc:"The table, as namespace.table. {dataset} in it stands for each dataset's name."`
	// Mode applies to each commit, so the two that overwrite suit only jobs that commit once in a run.
	Mode        Mode     `key:"iceberg.write.mode" enum:"append,overwrite,overwrite-partitions,upsert" doc:"What a commit does to earlier rows. The default is append."`
	PartitionBy string   `key:"iceberg.partition.by" doc:"Such as day(ts), bucket(16, id), region; or none. A change applies to new files. The default is what the table has."`
	Key         []string `key:"extract.primary.key.fields" doc:"The columns that identify a row in an upsert. The default is the records' key, else the table's identifier fields."`
	Version     string   `key:"iceberg.version.field" doc:"A column whose greater value wins an upsert. The default is the records' version field, else the later change wins."`
	MergeOnRead bool     `key:"iceberg.merge.on.read" doc:"Whether an upsert writes position deletes instead of rewriting files. The default is false."`

	Rename     map[string]string `key:"iceberg.rename." doc:"The new name of a column, under its old one. Records may have either."`
	Properties map[string]string `key:"iceberg.property." doc:"Properties for a table that is made."`

	Parquet     parquet.Encoder
	FileBytes   int64 `key:"writer.file.size" unit:"bytes" doc:"About the size at which a file ends and the next begins. The default is 512MiB."`
	MemoryBytes int64 `key:"writer.memory.size" unit:"bytes" doc:"The memory for the rows that one writer holds back. The default is 64MiB."`
	OpenFiles   int   `key:"writer.max.open.files" doc:"The files that one writer keeps open; further partitions spill, which is slower. The default is 64."`

	Upkeep Upkeep
}

// Sink is an exactly-once writer and publisher of tables: give it twice to To. Each
// commit is one snapshot in each table that it has something for.
type Sink struct {
	lake   *Lake
	config SinkConfig
	terms  []layout.Term // nil for what the table has
	keeper keeper
}

// NewSink returns a sink, or all that is wrong with the config. It does no I/O.
func NewSink(lake *Lake, config SinkConfig) (*Sink, error) {
	config.Mode = cmp.Or(config.Mode, Append)
	var errs []error
	if err := catalog.Name(config.Table).Check(); err != nil {
		errs = append(errs, fmt.Errorf("iceberg.table: %w", err))
	}
	if !slices.Contains([]Mode{Append, Overwrite, OverwritePartitions, Upsert}, config.Mode) {
		errs = append(errs, fmt.Errorf("iceberg.write.mode: there is no mode %q", config.Mode))
	}
	terms, err := layout.Parse(config.PartitionBy)
	if err != nil {
		errs = append(errs, fmt.Errorf("iceberg.partition.by: %w", err))
	}
	if config.Mode != Upsert && (config.MergeOnRead || config.Version != "") {
		errs = append(errs, errors.New("iceberg.merge.on.read and iceberg.version.field need iceberg.write.mode=upsert"))
	}
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}
	return &Sink{lake: lake, config: config, terms: terms}, nil
}

func (s *Sink) String() string { return "iceberg " + s.config.Table }

// Lake returns the sink's lake.
func (s *Sink) Lake() *Lake { return s.lake }

// Staging implements publisher.Stager.
func (s *Sink) Staging() storage.FS { return s.lake.w.FS }

// Close waits for upkeep that is under way, and closes the Lake.
func (s *Sink) Close() error {
	s.keeper.running.Wait()
	return s.lake.Close()
}

// Tables returns the tables that a job's branch writes to. A job without a fork
// has the branch "main".
func (s *Sink) Tables(ctx context.Context, job, branch string) ([]string, error) {
	l, err := s.loadLedger(ctx, job+"/"+branch)
	var tables []string
	for _, name := range slices.Sorted(maps.Keys(l.Tables)) {
		tables = append(tables, string(name))
	}
	return tables, err
}

func (s *Sink) hasOneTable() bool { return !strings.Contains(s.config.Table, datasetPlaceholder) }

func (s *Sink) tableOf(dataset string) catalog.Name {
	return catalog.Name(strings.ReplaceAll(s.config.Table, datasetPlaceholder, unsafeInName.ReplaceAllString(dataset, "_")))
}

// Times names the columns that the sink partitions by time, for a source's Times.
func (s *Sink) Times() (columns []string) {
	for _, term := range s.terms {
		if slices.Contains([]string{"year", "month", "day", "hour"}, term.Transform) {
			columns = append(columns, term.Column)
		}
	}
	return columns
}
