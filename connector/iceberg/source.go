package iceberg

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"sync/atomic"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/weir-ingest/weir/connector/iceberg/internal/catalog"
	"github.com/weir-ingest/weir/connector/iceberg/internal/datafile"
	"github.com/weir-ingest/weir/connector/iceberg/internal/manifest"
	"github.com/weir-ingest/weir/connector/iceberg/internal/shape"
	"github.com/weir-ingest/weir/extractor"
	"github.com/weir-ingest/weir/state"
)

// SourceConfig configures a Source. Only Table is required.
type SourceConfig struct {
	Table    string `key:"source.iceberg.table" required:"true" doc:"The table to read, as namespace.table."`
	Dataset  string `key:"extract.table.name" doc:"The dataset that the rows belong to. The default is the table's name without its namespace."`
	Snapshot bool   `key:"source.iceberg.snapshot" doc:"Whether a run that finds the table changed reads all of it and replaces the dataset. The default is false: only appended rows are read."`
}

// Source reads a table, and then what was appended to it. Each data file is a work unit.
type Source struct {
	lake   *Lake
	config SourceConfig
	latest atomic.Pointer[catalog.Table]
}

// NewSource returns a source. It does no I/O.
func NewSource(lake *Lake, config SourceConfig) (*Source, error) {
	name := catalog.Name(config.Table)
	if err := name.Check(); err != nil {
		return nil, fmt.Errorf("source.iceberg.table: %w", err)
	}
	_, base := name.Split()
	config.Dataset = cmp.Or(config.Dataset, base)
	return &Source{lake: lake, config: config}, nil
}

func (s *Source) String() string { return "iceberg " + s.config.Table }

// Close closes the Lake.
func (s *Source) Close() error { return s.lake.Close() }

const (
	positionVersion = 1
	howToStartOver  = "empty the sink and run `weir state reset` to read the table again, or set source.iceberg.snapshot=true"
)

// position is the source's watermark.
type position struct {
	Version  int    `json:"version"`
	Table    string `json:"table"` // its UUID
	Snapshot int64  `json:"snapshot"`
}

// piece is a work unit's End.
type piece struct {
	Version int           `json:"version"`
	Schema  int           `json:"schema"`
	File    datafile.File `json:"file"`
}

// Plan implements source.Source.
func (s *Source) Plan(ctx context.Context, prev state.Snapshot) (plan state.Plan, err error) {
	t, err := s.lake.load(ctx, catalog.Name(s.config.Table))
	if err != nil || t.Head() == nil {
		return plan, err
	}
	s.latest.Store(t)
	from, to := position{}, position{positionVersion, t.TableUUID().String(), *t.Head()}
	if stored := prev.Watermarks[s.config.Table].Value; stored != nil && (json.Unmarshal(stored, &from) != nil || from.Version != positionVersion) {
		return plan, fmt.Errorf("%s: its watermark is damaged, or was written by another source or a later Weir", t.Name)
	}
	if !s.config.Snapshot {
		plan.Units = slices.Clone(prev.Unfinished)
	}
	if from == to {
		return plan, nil
	}
	var files []*manifest.Entry
	open := func(file *manifest.Entry) (datafile.File, error) { return manifest.Describe(t, file, nil) }
	if s.config.Snapshot || from.Table == "" {
		all, err := s.lake.manifests.Current(ctx, t)
		if err != nil {
			return plan, err
		}
		files, open = slices.SortedFunc(slices.Values(all.Data), manifest.ByAge), all.Open
	} else if files, err = s.appended(ctx, t, from); err != nil {
		return plan, fmt.Errorf("%s: %w", t.Name, err)
	}
	for _, entry := range files {
		file, err := open(entry)
		if err != nil {
			return plan, err
		}
		end, err := json.Marshal(piece{positionVersion, t.CurrentSchema().ID, file})
		if err != nil {
			return plan, err
		}
		plan.Units = append(plan.Units, state.WorkUnit{Key: file.Location, Dataset: s.config.Dataset, Size: entry.FileSizeBytes(), End: end})
	}
	if s.config.Snapshot {
		plan.Replace = []string{s.config.Dataset}
	}
	value, err := json.Marshal(to)
	plan.Set = map[string]state.Watermark{s.config.Table: {Dataset: s.config.Dataset, Value: value}}
	return plan, err
}

// appended returns the files that the snapshots after from added, oldest first.
func (s *Source) appended(ctx context.Context, t *catalog.Table, from position) (files []*manifest.Entry, err error) {
	if from.Table != t.TableUUID().String() {
		return nil, errors.New("the table was dropped and made again; " + howToStartOver)
	}
	var later []*table.Snapshot
	for id := t.Head(); id == nil || *id != from.Snapshot; id = later[len(later)-1].ParentSnapshotID {
		if id == nil || t.SnapshotByID(*id) == nil {
			return nil, fmt.Errorf("snapshot %d was the last to be read, and those after it have expired or it was rolled back; %s", from.Snapshot, howToStartOver)
		}
		later = append(later, t.SnapshotByID(*id))
	}
	for _, snapshot := range slices.Backward(later) {
		if snapshot.Summary != nil && snapshot.Summary.Operation == table.OpReplace {
			continue
		}
		list, err := s.lake.manifests.List(ctx, snapshot)
		if err != nil {
			return nil, err
		}
		for _, m := range list {
			if m.SnapshotID() != snapshot.SnapshotID {
				continue
			}
			if data := m.ManifestContent() == iceberg.ManifestContentData; data && m.DeletedDataFiles() > 0 || !data && m.AddedDataFiles() > 0 {
				return nil, fmt.Errorf("snapshot %d deletes or changes rows, which reading appends cannot express; %s", snapshot.SnapshotID, howToStartOver)
			}
			entries, err := s.lake.manifests.Entries(ctx, t, m)
			if err != nil {
				return nil, err
			}
			for _, entry := range entries {
				if entry.AddedBy(snapshot.SnapshotID) {
					files = append(files, entry)
				}
			}
		}
	}
	return files, nil
}

// Extractor implements source.Source.
func (s *Source) Extractor(ctx context.Context, unit state.WorkUnit) (extractor.Extractor, error) {
	var p piece
	if json.Unmarshal(unit.End, &p) != nil || p.Version != positionVersion {
		return nil, fmt.Errorf("%s was planned by another source or a later Weir", unit.Key)
	}
	t := s.latest.Load()
	if t == nil || schemaOf(t, p.Schema) == nil {
		var err error
		if t, err = s.lake.load(ctx, catalog.Name(s.config.Table)); err != nil {
			return nil, err
		}
		s.latest.Store(t)
	}
	rows, err := shape.Of(cmp.Or(schemaOf(t, p.Schema), t.CurrentSchema()))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", t.Name, err)
	}
	return extractor.Func(func(ctx context.Context, out extractor.Output) error {
		err := datafile.NewReader(s.lake.w, rows, t.NameMapping()).Read(ctx, p.File, out.Emit)
		if errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("%w; if its snapshot has expired, %s", err, howToStartOver)
		}
		return err
	}), nil
}

func schemaOf(t *catalog.Table, id int) *iceberg.Schema {
	for _, schema := range t.Schemas() {
		if schema.ID == id {
			return schema
		}
	}
	return nil
}
