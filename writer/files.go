package writer

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/weir-ingest/weir/format"
	"github.com/weir-ingest/weir/internal/partition"
	"github.com/weir-ingest/weir/record"
)

// Granularity is the span of a time partition.
type Granularity string

// The granularities. They name folders as Iceberg does: ts_year=2026, ts_month=2026-01,
// ts_day=2026-01-01 and ts_hour=2026-01-01-05.
const (
	Year  Granularity = "year"
	Month Granularity = "month"
	Day   Granularity = "day"
	Hour  Granularity = "hour"
)

// FilesConfig configures Files. The zero value writes without partitions.
type FilesConfig struct {
	// PartitionBy names the partition columns; a.b is a member of a struct. With a
	// Granularity or a Pattern the first is the time. Each other one gives a folder
	// named column=value.
	PartitionBy []string    `key:"writer.partition.columns" doc:"The columns to partition by; with a granularity or a pattern the first is the time, and the others are values. The default is no partitions."`
	Granularity Granularity `key:"writer.partition.granularity" enum:"year,month,day,hour" doc:"The span of a time partition. The default is to partition by value."`
	// Pattern names the time's folders in Joda-Time's letters, and overrides Granularity.
	Pattern string `key:"writer.partition.pattern" doc:"The folders of a time partition in Joda-Time's letters, such as yyyy/MM/dd/HH; it overrides the granularity. The default is Iceberg's names."`
	// Zone applies to instants. A date, or a time without a zone, is taken as written.
	Zone *time.Location `key:"writer.partition.timezone" doc:"The zone whose clock places an instant in a partition. The default is UTC."`
	// EpochUnit is "seconds", "milliseconds", "microseconds" or "nanoseconds".
	EpochUnit string `key:"writer.partition.timeUnit" enum:"seconds,milliseconds,microseconds,nanoseconds" doc:"What a time column of numbers counts since 1970. There is no default."`
	Prefix    string `key:"writer.partition.prefix" doc:"Folders to put before those of the partition. The default is none."`
	Suffix    string `key:"writer.partition.suffix" doc:"Folders to put after those of the partition. The default is none."`

	// ChangeColumn adds a last column that holds "insert", "update" or "delete", and
	// makes the others nullable. Without it deletes are rejected.
	ChangeColumn string `key:"writer.change.column" doc:"A column to add that holds insert, update or delete. By default there is none, and deletes are rejected."`
	// Compression compresses whole files. It suits formats that have none of their own.
	Compression format.Compression

	FileBytes   int64  `key:"writer.file.size" unit:"bytes" doc:"About the size at which a file ends and the next begins. The default is 512MiB."`
	MemoryBytes int64  `key:"writer.memory.size" unit:"bytes" doc:"The memory for the rows that one writer holds back; less gives smaller row groups. The default is 64MiB."`
	OpenFiles   int    `key:"writer.max.open.files" doc:"The files that one writer keeps open; further partitions spill, which is slower. The default is 64."`
	SpillDir    string `key:"writer.spill.dir" doc:"The local folder that partitions spill to. The default is the system's temporary folder."`
}

// Validate reports what is wrong with the config, whatever the schema.
func (c FilesConfig) Validate() error {
	_, err := newLayout(c)
	return err
}

// Files returns a writer of files named <dataset>/<partition>/part-….<ext>. Pair it
// with publisher.Directory. Files keep every column, the partition columns too.
//
// A record is rejected if its time is no time, if a partition value is too long for
// a folder's name, or if the format cannot hold one of its values.
func Files(enc format.Encoder, cfg FilesConfig) DataWriterBuilder {
	return &filesBuilder{enc, cfg}
}

type filesBuilder struct {
	enc format.Encoder
	cfg FilesConfig
}

func (b *filesBuilder) Validate() error {
	if b.enc == nil {
		return errors.New("the file writer has no format")
	}
	return b.cfg.Validate()
}

func (b *filesBuilder) Build(ctx context.Context, target Target) (DataWriter, error) {
	if err := b.Validate(); err != nil {
		return nil, err
	}
	if target.Staging == nil {
		return nil, errors.New("the file writer has no place to stage files; pair it with publisher.Directory")
	}
	schema, prepare := target.Schema, withoutDeletes
	var err error
	if b.cfg.ChangeColumn != "" {
		prepare = withChange
		if schema, err = withChangeColumn(target.Schema, b.cfg.ChangeColumn); err != nil {
			return nil, fmt.Errorf("writer.change.column: %w", err)
		}
	}
	extension := b.enc.Extension()
	if b.cfg.Compression != nil {
		extension += b.cfg.Compression.Extension()
	}
	scheme, err := newFolders(b.cfg, schema, target, extension)
	if err != nil {
		return nil, err
	}
	w, err := partition.NewWriter(ctx, partition.Config{
		Scheme: scheme, Encoder: b.enc, Schema: schema, Dataset: target.Dataset, Staging: target.Staging, Reject: target.Reject, Prepare: prepare,
		Compression: b.cfg.Compression, FileBytes: b.cfg.FileBytes, MemoryBytes: b.cfg.MemoryBytes,
		OpenFiles: b.cfg.OpenFiles, SpillDir: b.cfg.SpillDir,
	})
	if err != nil {
		return nil, err
	}
	return w, nil
}

func withChangeColumn(schema *record.Schema, name string) (*record.Schema, error) {
	fields := slices.Clone(schema.Fields())
	for i := range fields {
		fields[i].Nullable = true
	}
	return schema.WithFields(append(fields, record.Field{Name: name, Type: record.Type{Kind: record.String}})...)
}

func withChange(rec record.Record, arena *record.Arena) ([]record.Value, error) {
	values := arena.Values(len(rec.Values) + 1)
	values[copy(values, rec.Values)] = record.StringValue(rec.Change.String())
	return values, nil
}

var errDelete = errors.New("files cannot delete a row; set writer.change.column to write each record's kind of change")

func withoutDeletes(rec record.Record, _ *record.Arena) ([]record.Value, error) {
	if rec.Change == record.Delete {
		return nil, errDelete
	}
	return rec.Values, nil
}
