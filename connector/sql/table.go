package sql

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/weir-ingest/weir/record"
)

// table is a table, a view or the query, as one run found it.
type table struct {
	tableName          // empty for the query
	Columns   []column `json:"columns"`
	// Key is the configured key, else the primary key, if there is one.
	Key    []string `json:"key,omitempty"`
	Cursor string   `json:"cursor,omitempty"`
}

// unitKey names the table's watermark.
func (t tableName) unitKey() string {
	switch {
	case t.Name == "":
		return "query"
	case t.Schema == "":
		return t.Name
	}
	return t.Schema + "." + t.Name
}

func (t tableName) String() string {
	if t.Name == "" {
		return "the query"
	}
	return fmt.Sprintf("table %q", t.unitKey())
}

func (t *table) schema() (*record.Schema, error) {
	fields := make([]record.Field, len(t.Columns))
	for i, col := range t.Columns {
		fields[i] = col.Field
	}
	return record.NewSchema(fields...)
}

// find returns the column that a job's key names.
func (t *table) find(key, name string) (record.Field, error) {
	schema, err := t.schema()
	if err != nil {
		return record.Field{}, err
	}
	i, err := schema.Find(name)
	if err != nil {
		return record.Field{}, fmt.Errorf("%s: %w", key, err)
	}
	return schema.Fields()[i], nil
}

// from returns the FROM clause for a table or the query, which may end in a comment.
func (s *Source) from(name tableName) string {
	if name.Name == "" {
		return "(" + s.config.Query + "\n) weir_query"
	}
	return name.in(s.pool.engine)
}

func (s *Source) dataset(name tableName) string {
	return cmp.Or(s.config.Dataset, name.Name, s.config.Table)
}

// findTables returns what the job reads.
func (s *Source) findTables(ctx context.Context, c *sql.Conn) ([]tableName, error) {
	if s.config.Query != "" {
		return []tableName{{}}, nil
	}
	if s.config.Table != "" {
		name, err := s.findTable(ctx, c, tableName{s.config.Schema, s.config.Table})
		return []tableName{name}, err
	}
	all, err := s.pool.engine.tables(ctx, c, s.config.Schema)
	if errors.Is(err, errors.ErrUnsupported) {
		return nil, errors.New("patterns of tables need Dialect.Tables")
	} else if err != nil {
		return nil, err
	}
	var names []tableName
	for _, r := range all {
		if r.base && r.name != markerTable && matches(s.config.Tables, r.name) && !matches(s.config.Exclude, r.name) {
			names = append(names, tableName{s.config.Schema, r.name})
		}
	}
	if len(names) == 0 {
		return nil, fmt.Errorf("source.querybased.tables: no table matches %q; %s", s.config.Tables, spellTables(all))
	}
	return names, nil
}

func matches(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		// A slash is no separator here.
		hide := strings.NewReplacer("/", "\x00").Replace
		ok, _ := path.Match(hide(strings.ToLower(pattern)), hide(strings.ToLower(name)))
		return ok
	})
}

// findTable returns the table with this name, else the only one that differs from
// it in letter case. Failing that, a dot in the name ends the name of a schema.
func (s *Source) findTable(ctx context.Context, c *sql.Conn, want tableName) (tableName, error) {
	all, err := s.pool.engine.tables(ctx, c, want.Schema)
	unlisted := errors.Is(err, errors.ErrUnsupported)
	if err != nil && !unlisted {
		return want, err
	}
	var alike []string
	for _, r := range all {
		if r.name == want.Name {
			return want, nil
		} else if strings.EqualFold(r.name, want.Name) {
			alike = append(alike, r.name)
		}
	}
	if len(alike) == 1 {
		return tableName{want.Schema, alike[0]}, nil
	}
	if schema, name, ok := strings.Cut(want.Name, "."); ok && want.Schema == "" && schema != "" && name != "" {
		return s.findTable(ctx, c, tableName{schema, name})
	}
	if unlisted {
		return want, nil
	}
	return want, fmt.Errorf("source.entity: there is no %v; %s", want, spellTables(all))
}

func spellTables(all []relation) string {
	const most = 30
	if len(all) == 0 {
		return "this user sees no tables there"
	}
	var names []string
	for _, r := range all[:min(len(all), most)] {
		names = append(names, r.name)
	}
	if len(all) > most {
		return fmt.Sprintf("the tables are %q and %d more", names, len(all)-most)
	}
	return fmt.Sprintf("the tables are %q", names)
}

// inspect finds a table's columns, key and cursor.
func (s *Source) inspect(ctx context.Context, c *sql.Conn, name tableName, published *record.Schema) (table, error) {
	t, e := table{tableName: name}, s.pool.engine
	var err error
	if t.Columns, err = e.describe(ctx, c, s.from(name), published); err != nil {
		return t, err
	}
	if _, err := t.schema(); err != nil {
		return t, err
	}
	key := s.config.Key
	if len(key) == 0 && name.Name != "" {
		if key, err = e.primaryKey(ctx, c, name); err != nil {
			return t, err
		}
	}
	for _, name := range key {
		col, err := t.find("extract.primary.key.fields", name)
		if err != nil && len(s.config.Key) == 0 { // an invisible column
			t.Key = nil
			break
		} else if err != nil {
			return t, err
		}
		t.Key = append(t.Key, col.Name)
	}
	if s.config.Extract == ChangedRows && len(t.Key) == 0 {
		return t, errors.New("changed rows need a key, and there is no primary key; set extract.primary.key.fields")
	}
	if s.config.Extract == Snapshot {
		return t, nil
	}
	col, err := t.find("extract.delta.fields", s.config.Cursor)
	t.Cursor = col.Name
	return t, err
}
