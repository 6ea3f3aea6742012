package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/weir-ingest/weir/extractor"
	"github.com/weir-ingest/weir/format"
	"github.com/weir-ingest/weir/record"
	"github.com/weir-ingest/weir/state"
	"github.com/weir-ingest/weir/storage"
)

// FilesConfig configures Files. It needs a Decoder or Decoders.
type FilesConfig struct {
	// Decoder reads every file, whatever its extension.
	Decoder format.Decoder
	// Decoders reads files by extension, such as ".csv", in any letter case. It is
	// used if Decoder is nil.
	Decoders map[string]format.Decoder
	// Compressions are undone by extension, as in a.csv.zst. Gzip is built in.
	Compressions []format.Compression

	Dataset string `key:"extract.table.name" doc:"The dataset that the rows belong to. The default is the job's name."`
	// Schema declares the types of some or all columns. Others are inferred.
	Schema *record.Schema
	// Times names columns that must hold times; see format.Input.
	Times []string

	// Include and Exclude are globs in any letter case. One without a slash matches
	// a name at any depth, ** matches any number of folders, and one that matches a
	// folder matches all below it.
	Include []string `key:"source.filebased.include" doc:"Globs, such as *.csv or 2026/**/*.json, of which a file must match one. The default is every file."`
	Exclude []string `key:"source.filebased.exclude" doc:"Globs of files and folders to leave out. The default is none."`
	TopOnly bool     `key:"source.filebased.top.only" doc:"Whether to leave out the folders below the directory. The default is false."`
	// TempSuffixes are skipped besides the usual ones, such as .tmp and .part.
	TempSuffixes []string `key:"source.filebased.temp.suffixes" doc:"Ends of the names of files that are still being written, besides .tmp, .part and the like. The default is none."`

	MinAge     time.Duration `key:"source.filebased.min.age" doc:"How long a file must have been unchanged before it is read. The default is 0."`
	DoneSuffix string        `key:"source.filebased.done.suffix" doc:"If set, say to .done, a.csv is read only once a.csv.done or a.done exists. The default is not to wait."`
	DoneFile   string        `key:"source.filebased.done.file" doc:"If set, say to _SUCCESS, a file is read only once its folder, or one above it, holds a file of this name. The default is not to wait."`
	// WholeLines suits logs. It applies to format.Textual decoders, in files that are not compressed.
	WholeLines bool `key:"source.filebased.whole.lines" doc:"Whether a last line waits for its line break, so that text files can be read while they grow. The default is false."`

	Snapshot bool `key:"source.filebased.snapshot" doc:"Whether each run reads all files and replaces the dataset. The default is false: only what is new is read."`
	Reread   bool `key:"source.filebased.reread" doc:"Whether a rewritten file is read again from its start, while its earlier rows stay published. The default is false: it is an error."`
	// ForgetGone keeps the state small. A file that comes back is read again.
	ForgetGone bool `key:"source.filebased.forget.gone" doc:"Whether files that are gone are dropped from the state, and so are new if they come back. The default is false."`

	MaxRecordBytes int `key:"source.limits.record.bytes" unit:"bytes" doc:"The largest row. The default is 64MiB."`
	MaxDepth       int `key:"source.limits.depth" doc:"The deepest nesting of values. The default is 100."`
	MaxColumns     int `key:"source.limits.columns" doc:"The most columns, at all depths together. The default is 10000."`
}

// Files returns a source of the files under root. It remembers how much of each
// it has read: a file that grew gives its new rows, one that was only touched gives
// none, and one that was rewritten is an error. The source is a Replayer.
func Files(root storage.Reader, cfg FilesConfig) Source {
	f := &files{root: root, cfg: cfg, formats: newFormats(cfg)}
	f.filter, f.invalid = newFilter(cfg)
	if root == nil {
		f.invalid = errors.Join(f.invalid, errors.New("the file source has no root"))
	}
	if cfg.Decoder == nil && len(cfg.Decoders) == 0 {
		f.invalid = errors.Join(f.invalid, errors.New("the file source needs a Decoder or Decoders"))
	}
	if min(cfg.MaxRecordBytes, cfg.MaxDepth, cfg.MaxColumns) < 0 {
		f.invalid = errors.Join(f.invalid, errors.New("source.limits.record.bytes, source.limits.depth and source.limits.columns cannot be negative"))
	}
	return f
}

type files struct {
	root    storage.Reader
	cfg     FilesConfig
	formats formats
	filter  filter
	invalid error
}

func (f *files) Validate() error { return f.invalid }

func (f *files) String() string { return fmt.Sprint("files in ", f.root) }

func (f *files) Close() error {
	if root, ok := f.root.(io.Closer); ok {
		return root.Close()
	}
	return nil
}

// unitKey is a file's name, unless state that is kept as text would change it.
// No name begins with a slash.
func unitKey(name string) string {
	if utf8.ValidString(name) {
		return name
	}
	return "/" + strconv.Quote(name)
}

func fileName(key string) string {
	if quoted, ok := strings.CutPrefix(key, "/"); ok {
		key, _ = strconv.Unquote(quoted)
	}
	return key
}

func (f *files) Plan(ctx context.Context, prev state.Snapshot) (state.Plan, error) {
	if f.invalid != nil {
		return state.Plan{}, f.invalid
	}
	known := prev.Watermarks
	if f.cfg.Snapshot {
		known = nil
	}
	var changed []storage.Info
	markers, present := map[string]bool{}, map[string]bool{}
	err := f.root.List(ctx, ".", !f.cfg.TopOnly, func(info storage.Info) error {
		key := unitKey(info.Name)
		if f.cfg.ForgetGone {
			present[key] = true
		}
		if f.filter.isDoneMarker(info.Name) {
			markers[info.Name] = true
		} else if !f.isRead(info, known[key].Value) && f.filter.wants(info.Name) {
			changed = append(changed, info)
		}
		return nil
	})
	if errors.Is(err, fs.ErrNotExist) {
		return state.Plan{}, fmt.Errorf("%w; check source.filebased.data.directory", err)
	} else if err != nil {
		return state.Plan{}, fmt.Errorf("listing %v: %w", f.root, err)
	}

	plan := state.Plan{Sample: true}
	if plan.Units, err = f.units(changed, known, markers); err != nil {
		return state.Plan{}, err
	}
	if f.cfg.Schema != nil {
		plan.Schemas = map[string]*record.Schema{f.cfg.Dataset: f.cfg.Schema}
	}
	if f.cfg.Snapshot {
		plan.Replace = []string{f.cfg.Dataset}
	}
	if f.cfg.ForgetGone {
		plan.Set = f.gone(prev.Watermarks, present)
	}
	return plan, nil
}

// isRead reports whether a listed file has nothing new, without opening it.
func (f *files) isRead(info storage.Info, watermark []byte) bool {
	if watermark == nil {
		return info.Size == 0
	}
	m, err := parseMark(watermark)
	return err == nil && m.complete && m.version == versionOf(info) && (m.summed == m.size || f.cfg.WholeLines)
}

func (f *files) units(changed []storage.Info, known map[string]state.Watermark, markers map[string]bool) ([]state.WorkUnit, error) {
	slices.SortFunc(changed, func(a, b storage.Info) int { return cmp.Compare(a.Name, b.Name) })
	units := make([]state.WorkUnit, 0, len(changed))
	var unknown []string
	for _, info := range changed {
		young := f.cfg.MinAge > 0 && time.Since(info.ModTime) < f.cfg.MinAge
		if young || !f.filter.isDone(info.Name, markers) {
			if f.cfg.Snapshot {
				return nil, fmt.Errorf("%s is younger than source.filebased.min.age, or has no done marker, and a snapshot without it would drop its rows; run again later", info.Name)
			}
			continue
		}
		if dec, _ := f.formats.of(info.Name); dec == nil {
			unknown = append(unknown, info.Name)
		}
		key := unitKey(info.Name)
		units = append(units, state.WorkUnit{
			Key: key, Dataset: f.cfg.Dataset, Size: max(info.Size, 1),
			Start: known[key].Value, End: mark{version: versionOf(info)}.append(nil),
		})
	}
	if len(unknown) > 0 {
		return nil, f.formats.unknown(unknown...)
	}
	return units, nil
}

func (f *files) gone(known map[string]state.Watermark, present map[string]bool) map[string]state.Watermark {
	set := map[string]state.Watermark{}
	for key, w := range known {
		if listed := !f.cfg.TopOnly || !strings.Contains(fileName(key), "/"); listed && !present[key] {
			set[key] = state.Watermark{Dataset: w.Dataset}
		}
	}
	return set
}

func (f *files) Extractor(_ context.Context, unit state.WorkUnit) (extractor.Extractor, error) {
	if f.invalid != nil {
		return nil, f.invalid
	}
	e := &fileExtractor{files: f, name: fileName(unit.Key)}
	if e.decoder, e.compression = f.formats.of(e.name); e.decoder == nil {
		return nil, f.formats.unknown(e.name)
	}
	end, err := parseMark(unit.End)
	if e.listed = end.version; err == nil && unit.Start != nil {
		e.start, err = parseMark(unit.Start)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", e.name, err)
	}
	return e, nil
}

func (f *files) Replay(ctx context.Context, _ string, row format.BadRow, out extractor.Output) error {
	name := row.Origin.Source
	dec, _ := f.formats.of(name)
	if dec == nil {
		return f.formats.unknown(name)
	}
	if err := dec.Decode(ctx, f.configure(format.InputOf(name, slices.Concat(row.Prefix, row.Raw)), out), out); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}

// configure adds what the job says about every input.
func (f *files) configure(in format.Input, out extractor.Output) format.Input {
	in.Schema, in.Declared, in.Times = out.Schema(), f.cfg.Schema, f.cfg.Times
	in.Limits = format.Limits{RecordBytes: f.cfg.MaxRecordBytes, Depth: f.cfg.MaxDepth, Columns: f.cfg.MaxColumns}
	return in
}
