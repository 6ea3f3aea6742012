package writer

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/weir-ingest/weir/internal/names"
	"github.com/weir-ingest/weir/internal/partition"
	"github.com/weir-ingest/weir/internal/spool"
	"github.com/weir-ingest/weir/record"
	"github.com/weir-ingest/weir/storage"
)

const (
	nullFolder = "__HIVE_DEFAULT_PARTITION__"
	// The limits of local file systems and HDFS for one folder, and of S3 for a key,
	// less room for the root and the file.
	maxFolderBytes = 255
	maxPathBytes   = 768
)

// layout is a FilesConfig's partitioning, checked and parsed.
type layout struct {
	pattern        pattern       // nil without a time
	unit           time.Duration // 0 if not stated
	prefix, suffix string
}

func newLayout(cfg FilesConfig) (layout, error) {
	l := layout{prefix: strings.Trim(cfg.Prefix, "/"), suffix: strings.Trim(cfg.Suffix, "/")}
	var errs []error
	check := func(key string, err error) {
		if err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", key, err))
		}
	}
	var err error
	switch {
	case cfg.Pattern != "":
		l.pattern, err = parsePattern(cfg.Pattern)
		check("writer.partition.pattern", err)
	case cfg.Granularity != "":
		l.pattern, err = granularityPattern(cfg.Granularity)
		check("writer.partition.granularity", err)
	}
	if (cfg.Pattern != "" || cfg.Granularity != "") && len(cfg.PartitionBy) == 0 {
		check("writer.partition.columns", errors.New("name the column that holds the time"))
	}
	l.unit, err = parseEpochUnit(cfg.EpochUnit)
	check("writer.partition.timeUnit", err)
	check("writer.partition.prefix", checkFolders(l.prefix))
	check("writer.partition.suffix", checkFolders(l.suffix))
	if cfg.FileBytes < 0 || cfg.MemoryBytes < 0 || cfg.OpenFiles < 0 {
		errs = append(errs, errors.New("writer.file.size, writer.memory.size and writer.max.open.files cannot be negative"))
	}
	return l, errors.Join(errs...)
}

// checkFolders refuses a configured path that could leave its dataset's folder.
func checkFolders(p string) error {
	odd := func(r rune) bool { return r == '\\' || unicode.IsControl(r) }
	if p != "" && (storage.CheckName(p) != nil || strings.ContainsFunc(p, odd)) {
		return fmt.Errorf("%q is not a relative path of plain folders, separated by /", p)
	}
	return nil
}

// column is a partition column: a field, or a member of structs.
type column struct {
	name  string
	kind  record.Kind
	index []int
}

func findColumn(schema *record.Schema, name string) (column, error) {
	i, err := schema.Find(name)
	if err == nil {
		field := schema.Fields()[i]
		return column{field.Name, field.Kind, []int{i}}, nil
	}
	outer, inner, dotted := strings.Cut(name, ".")
	if i, _ = schema.Find(outer); !dotted || i < 0 {
		return column{}, err
	}
	field := schema.Fields()[i]
	if field.Kind == record.Null {
		return column{name, record.Null, []int{i}}, nil
	}
	members, err := record.NewSchema(field.Fields...)
	if err != nil {
		return column{}, err
	}
	c, err := findColumn(members, inner)
	if err != nil {
		return column{}, fmt.Errorf("in %q %w", field.Name, err)
	}
	return column{field.Name + "." + c.name, c.kind, slices.Insert(c.index, 0, i)}, nil
}

func (c *column) of(rec *record.Record) record.Value {
	v := rec.Values[c.index[0]]
	for _, i := range c.index[1:] {
		if v.IsNull() {
			break
		}
		v = v.Values()[i]
	}
	return v
}

// folders is the partition.Scheme of the file writer.
type folders struct {
	layout
	dataset, stem, extension string

	clock      *clock // nil without a time
	timeKeys   *timeKeys
	timePrefix string // such as "ts_hour="
	columns    []column
	values     []record.Value
}

func newFolders(cfg FilesConfig, schema *record.Schema, target Target, extension string) (*folders, error) {
	l, err := newLayout(cfg)
	if err != nil {
		return nil, err
	}
	f := &folders{layout: l, dataset: names.Folder(target.Dataset), stem: "/part-" + target.Name + "-", extension: extension}
	if f.dataset == "" || len(f.dataset) > maxFolderBytes {
		return nil, fmt.Errorf("the dataset %q needs a name of 1 to %d bytes, once escaped, for its folder", target.Dataset, maxFolderBytes)
	}
	for i, name := range cfg.PartitionBy {
		c, err := findColumn(schema, name)
		switch {
		case err != nil:
		case i == 0 && l.pattern != nil:
			f.clock, err = newClock(c, cfg.Zone, l.unit)
			f.timeKeys = newTimeKeys(l.pattern)
			if cfg.Pattern == "" {
				f.timePrefix = names.Folder(c.name+"_"+strings.ToLower(string(cfg.Granularity))) + "="
			}
		case c.kind.Nested():
			err = fmt.Errorf("column %q is a %v, which cannot name a folder", c.name, c.kind)
		default:
			f.columns = append(f.columns, c)
		}
		if err != nil {
			return nil, fmt.Errorf("writer.partition.columns: %w", err)
		}
	}
	f.values = make([]record.Value, len(f.columns))
	return f, nil
}

func (f *folders) AppendKey(dst []byte, rec record.Record) ([]byte, error) {
	if f.clock != nil {
		if v := f.clock.of(&rec); v.IsNull() {
			dst = append(dst, 0)
		} else if seconds, err := f.clock.read(v); err == nil {
			dst = append(append(dst, 1), f.timeKeys.of(seconds)...)
		} else {
			return nil, err
		}
	}
	if len(f.columns) == 0 {
		return dst, nil
	}
	for i := range f.columns {
		f.values[i] = f.columns[i].of(&rec)
	}
	return spool.Append(dst, record.Record{Values: f.values}), nil
}

func (f *folders) Partition(rec record.Record) (partition.Partition, error) {
	dir := path.Join(f.dataset, f.prefix)
	if f.clock != nil {
		name := f.pattern.formatNull()
		if v := f.clock.of(&rec); !v.IsNull() {
			seconds, _ := f.clock.read(v) // AppendKey has read it
			name = f.pattern.format(time.Unix(seconds, 0).UTC())
		}
		dir += "/" + f.timePrefix + name
	}
	for _, c := range f.columns {
		name := names.Folder(c.name) + "=" + folderValue(c.of(&rec))
		// A shortened name would not do: readers take the value from it.
		if dir += "/" + name; len(name) > maxFolderBytes || len(dir) > maxPathBytes {
			return partition.Partition{}, record.InField(c.name, fmt.Errorf(
				"the value is too long for a folder: its name would take %d bytes of at most %d, and its path %d of at most %d; name another column in writer.partition.columns",
				len(name), maxFolderBytes, len(dir), maxPathBytes))
		}
	}
	stem := path.Join(dir, f.suffix) + f.stem
	return partition.Partition{Name: func(n int) string { return stem + strconv.Itoa(n) + f.extension }}, nil
}

func folderValue(v record.Value) string {
	if v.IsNull() {
		return nullFolder
	}
	text := names.Escape(v.String())
	if strings.EqualFold(text, "null") || text == nullFolder {
		// Readers look for these words before they decode.
		return fmt.Sprintf("%%%02X%s", text[0], text[1:])
	}
	return text
}
