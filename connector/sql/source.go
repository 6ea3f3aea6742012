package sql

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/weir-ingest/weir/extractor"
	"github.com/weir-ingest/weir/state"
)

// Extract says which rows a run reads.
type Extract string

// The ways to read.
const (
	// Snapshot reads every row, and replaces the dataset.
	Snapshot Extract = "snapshot_only"
	// NewRows reads a row when it appears, and again when its cursor moves on.
	NewRows Extract = "append_only"
	// ChangedRows is NewRows, and also notices a change that leaves the cursor
	// within the look-back. Its records are updates, with a key, and with the
	// cursor as their version.
	ChangedRows Extract = "snapshot_append"
)

// NullCursors says what becomes of rows whose cursor is NULL, or a date before
// the year 1 such as 0000-00-00.
type NullCursors string

// The policies for rows without a cursor.
const (
	// ReadNullCursors reads each once. The watermark remembers them all.
	ReadNullCursors NullCursors = "read"
	// SkipNullCursors leaves them out, and counts them in a warning.
	SkipNullCursors NullCursors = "skip"
	// FailOnNullCursors fails the run if there are any.
	FailOnNullCursors NullCursors = "fail"
)

// UnfitValues says what becomes of a value that its column's type in Weir cannot
// hold, such as infinity or 0000-00-00 in a date.
type UnfitValues string

// The policies for such values.
const (
	// RejectUnfit rejects the row.
	RejectUnfit UnfitValues = "reject"
	// NullUnfit reads NULL instead, and counts the values in a warning.
	NullUnfit UnfitValues = "null"
)

// SourceConfig says what to read. It needs one of Table, Tables and Query.
type SourceConfig struct {
	Table   string   `key:"source.entity" doc:"The table or view to read, as name or schema.name; with a query, the dataset's name."`
	Tables  []string `key:"source.querybased.tables" doc:"Patterns such as order_*; each table that matches one becomes a dataset."`
	Exclude []string `key:"source.querybased.tables.exclude" doc:"Patterns of tables to leave out."`
	Query   string   `key:"source.querybased.query" doc:"A SELECT to read instead of a table; Weir adds the conditions on the cursor."`
	Schema  string   `key:"source.querybased.schema" doc:"The schema of the tables, or in MySQL their database; by default the connection's."`
	Dataset string   `key:"extract.table.name" doc:"The dataset's name; by default the table's, or for a query the job's."`

	Extract Extract  `key:"extract.table.type" enum:"snapshot_only,append_only,snapshot_append" doc:"All rows, new rows, or new and changed rows; by default all without a cursor, new with one, and changed with a cursor and a key."`
	Cursor  string   `key:"extract.delta.fields" doc:"The column that grows as rows are added or changed."`
	Key     []string `key:"extract.primary.key.fields" doc:"The columns that identify a row; by default the table's primary key."`
	Start   string   `key:"source.querybased.start.value" doc:"The least cursor that the first run reads; by default it reads all rows."`

	LookBack    time.Duration `key:"source.querybased.low.watermark.backup.secs" doc:"How far behind the greatest cursor a row may commit, if that is a time; 5 minutes by default, none if negative."`
	LookBackIDs int64         `key:"source.querybased.low.watermark.backup.ids" doc:"How far behind the greatest cursor a row may commit, if that is a number; 1000 by default, none if negative."`
	WindowRows  int           `key:"source.querybased.window.max.rows" doc:"The most rows that a watermark remembers, at up to 8 bytes each; 5,000,000 by default."`
	Reread      bool          `key:"source.querybased.window.reread" doc:"Whether to read the rows of the look-back again when a column that identified them is dropped; by default the run fails."`

	NullCursors NullCursors `key:"source.querybased.null.cursors" enum:"read,skip,fail" doc:"What becomes of rows without a cursor; by default each is read once."`
	UnfitValues UnfitValues `key:"source.querybased.unfit.values" enum:"reject,null" doc:"What becomes of values such as infinity and 0000-00-00; by default the row is rejected."`

	SplitBy   string `key:"source.querybased.partition.column" doc:"The number or time by which a snapshot is split into ranges; by default the first column of the key."`
	RangeRows int64  `key:"source.querybased.partition.rows" doc:"The rows that a range should have; 500,000 by default."`
	MaxRanges int    `key:"source.max.number.of.partitions" doc:"The most ranges of a table in one run; 20 by default."`
}

func (c SourceConfig) withDefaults() SourceConfig {
	switch {
	case c.Extract != "":
	case c.Cursor == "":
		c.Extract = Snapshot
	case len(c.Key) == 0:
		c.Extract = NewRows
	default:
		c.Extract = ChangedRows
	}
	c.Query = strings.TrimRight(c.Query, "; \t\r\n")
	c.LookBack = max(cmp.Or(c.LookBack, 5*time.Minute), 0)
	c.LookBackIDs = max(cmp.Or(c.LookBackIDs, 1000), 0)
	c.WindowRows = cmp.Or(c.WindowRows, 5_000_000)
	c.NullCursors = cmp.Or(c.NullCursors, ReadNullCursors)
	c.UnfitValues = cmp.Or(c.UnfitValues, RejectUnfit)
	c.RangeRows = cmp.Or(c.RangeRows, 500_000)
	c.MaxRanges = cmp.Or(c.MaxRanges, 20)
	return c
}

func (c SourceConfig) check() error {
	var problems []error
	refuse := func(wrong bool, message string) {
		if wrong {
			problems = append(problems, errors.New(message))
		}
	}
	single := c.Table != "" || c.Query != ""
	refuse(!single && len(c.Tables) == 0, "there is nothing to read; set source.entity, source.querybased.tables or source.querybased.query")
	refuse(len(c.Tables) > 0 && (single || c.Dataset != ""), "source.querybased.tables cannot go with source.entity, source.querybased.query or extract.table.name")
	refuse(c.Extract != Snapshot && c.Cursor == "", "extract.table.type needs a cursor; set extract.delta.fields")
	refuse(c.Extract == Snapshot && c.Start != "", "a snapshot has no start; set extract.delta.fields or remove source.querybased.start.value")
	refuse(c.Extract != Snapshot && c.SplitBy != "", "ranges follow the cursor; remove source.querybased.partition.column")
	refuse(c.WindowRows < 0 || c.RangeRows < 0 || c.MaxRanges < 0, "the numbers of rows and ranges cannot be negative")
	refuse(strings.Contains(c.Query, "$WATERMARK"), "Weir adds the conditions on the cursor itself; remove $WATERMARK from source.querybased.query")
	for _, pattern := range slices.Concat(c.Tables, c.Exclude) {
		if _, err := path.Match(pattern, ""); err != nil {
			problems = append(problems, fmt.Errorf("the tables %q: %w", pattern, err))
		}
	}
	return errors.Join(append(problems,
		oneOf("extract.table.type", c.Extract, Snapshot, NewRows, ChangedRows),
		oneOf("source.querybased.null.cursors", c.NullCursors, ReadNullCursors, SkipNullCursors, FailOnNullCursors),
		oneOf("source.querybased.unfit.values", c.UnfitValues, RejectUnfit, NullUnfit))...)
}

func oneOf[T ~string](key string, value T, allowed ...T) error {
	if !slices.Contains(allowed, value) {
		return fmt.Errorf("%s is %q; use one of %q", key, value, allowed)
	}
	return nil
}

// Source reads tables or a query. It keeps its connections until Close.
type Source struct {
	pool   pool
	config SourceConfig
}

// NewSource returns a source. It does not connect.
func NewSource(db Database, config SourceConfig) (*Source, error) {
	config = config.withDefaults()
	if err := errors.Join(db.check(), config.check()); err != nil {
		return nil, err
	}
	return &Source{pool: pool{Database: db, readOnly: true}, config: config}, nil
}

// Extractor implements source.Source.
func (s *Source) Extractor(_ context.Context, unit state.WorkUnit) (extractor.Extractor, error) {
	r := &rangeReader{source: s, start: unit.Start}
	return r, decodeStored(unit.End, &r.span)
}

// Close closes the connections that the source opened.
func (s *Source) Close() error { return s.pool.close() }

// storedVersion is the version of the formats of watermarks and work units.
const storedVersion = 1

type stored[T any] struct {
	Version int `json:"weir_sql"`
	Body    *T  `json:"body"`
}

func encodeStored[T any](body *T) []byte {
	data, _ := json.Marshal(stored[T]{storedVersion, body}) // the bodies are plain data
	return data
}

func decodeStored[T any](data []byte, body *T) error {
	s := stored[T]{Body: body}
	if err := json.Unmarshal(data, &s); err != nil || s.Version == 0 {
		return errors.New("the job's state was not written by the SQL source; reset it, or give the job another name")
	}
	if s.Version != storedVersion {
		return fmt.Errorf("the SQL source's state has format version %d, and this Weir reads %d", s.Version, storedVersion)
	}
	return nil
}
