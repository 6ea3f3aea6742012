package sql

import (
	"context"
	"database/sql"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/weir-ingest/weir/publisher"
	"github.com/weir-ingest/weir/record"
	"github.com/weir-ingest/weir/state"
)

// load is one dataset's share of a commit. Its design has no schema if it has no records.
type load struct {
	*design
	records publisher.Commit
	replace bool
	mixed   bool // the records have several schemas
}

// loads splits a commit by table.
func (s *Sink) loads(ctx context.Context, commit publisher.Commit) ([]*load, error) {
	var loads []*load
	datasets := map[tableName]string{}
	of := func(dataset string) (*load, error) {
		d := s.design(dataset, nil)
		first, ok := datasets[d.table]
		if !ok {
			datasets[d.table] = dataset
			loads = append(loads, &load{design: d, records: publisher.Commit{Staging: commit.Staging}})
		} else if first != dataset && len(commit.Replace) > 0 {
			return nil, fmt.Errorf("%v: it cannot be replaced, since the datasets %q and %q share it; remove jdbc.publisher.table_name", d.table, first, dataset)
		}
		return loads[slices.IndexFunc(loads, func(l *load) bool { return l.table == d.table })], nil
	}
	for _, dataset := range commit.Replace {
		l, err := of(dataset)
		if err != nil {
			return nil, err
		}
		l.replace = true
	}
	for _, staged := range commit.Staged {
		l, err := of(staged.Dataset)
		if err != nil {
			return nil, err
		}
		schema, err := schemaOf(ctx, commit, staged)
		if err != nil {
			return nil, err
		}
		l.mixed = l.mixed || l.schema != nil && !l.schema.Equal(schema)
		wider, ok := l.schema.Widen(schema)
		if !ok {
			return nil, fmt.Errorf("%v: no columns hold both (%v) and (%v)", l.table, l.schema, schema)
		}
		l.design, l.records.Staged = s.design(staged.Dataset, wider), append(l.records.Staged, staged)
	}
	return loads, nil
}

func schemaOf(ctx context.Context, commit publisher.Commit, staged state.Staged) (*record.Schema, error) {
	commit.Staged = []state.Staged{staged}
	for rec, err := range commit.Records(ctx) {
		return rec.Schema, err
	}
	return nil, nil
}

// run changes the table's rows, within the commit's transaction.
func (l *load) run(ctx context.Context, c *sql.Conn, rehearsal bool) error {
	sample := rehearsal && !l.mayRefuse()
	table := l.table.in(l.store)
	if l.replace && len(l.layout.slots) > 0 {
		statement := "DELETE FROM " + table // TRUNCATE would show readers an empty table
		if sample {
			statement += " WHERE 1 = 0"
		}
		if err := execute(ctx, c, statement); err != nil {
			return err
		}
	}
	switch {
	case l.schema == nil:
		return nil
	case len(l.keyAt) > 0:
		return l.merge(ctx, c, l.rows(ctx, sample))
	}
	return l.store.insert(ctx, c, table, joinEach(l.store, l.allNames(), "%s", ", "), l.rows(ctx, sample))
}

// mayRefuse reports whether the database may refuse rows that the writers passed.
func (l *load) mayRefuse() bool {
	expected := 0
	if len(l.keyAt) > 0 && slices.Equal(l.names(l.keyAt), l.primary) {
		expected = 1 // which an upsert cannot violate
	}
	return l.layout.constraints > expected || l.mixed || l.partial || slices.ContainsFunc(l.slots, func(s slot) bool { return s.unchecked })
}

func (l *load) allNames() []string {
	names := make([]string, len(l.slots))
	for i, s := range l.slots {
		names[i] = s.name
	}
	return names
}

// rows yields the records as the table holds them, or only the first. For an
// upsert, each is followed by its number and by 1 if it is a delete.
func (l *load) rows(ctx context.Context, first bool) iter.Seq2[[]record.Value, error] {
	return func(yield func([]record.Value, error) bool) {
		var arena record.Arena
		var n int64
		values := make([]record.Value, len(l.slots), len(l.slots)+2)
		for rec, err := range l.records.Records(ctx) {
			if arena.Reset(); err == nil && l.mixed {
				rec, err = record.Conform(rec, l.schema, &arena)
			}
			if err == nil {
				if err = l.fit(rec, values); err != nil {
					err = fmt.Errorf("the row from %v: %w", rec.Origin, err)
				}
			}
			row := values
			if n++; len(l.keyAt) > 0 {
				var gone int64
				if rec.Change == record.Delete {
					gone = 1
				}
				row = append(row, record.Int64Value(n), record.Int64Value(gone))
			}
			if !yield(row, err) || err != nil || first {
				return
			}
		}
	}
}

// merge loads the changes into a temporary table, picks each key's last change,
// and applies those.
func (l *load) merge(ctx context.Context, c *sql.Conn, rows iter.Seq2[[]record.Value, error]) error {
	e, g := l.store, l.store.grammar()
	table, all, key := l.table.in(e), l.allNames(), l.names(l.keyAt)
	columns, keys := joinEach(e, all, "%s", ", "), joinEach(e, key, "%s", ", ")
	drop := []string{fmt.Sprintf(g.dropTemporary, "weir_changes"), fmt.Sprintf(g.dropTemporary, "weir_last")}

	// The outer join gives the table's types without its NOT NULLs.
	err := execute(ctx, c, append(drop, fmt.Sprintf(`CREATE TEMPORARY TABLE weir_changes AS
		SELECT %s, 9000000000000000000 AS weir_number, 0 AS weir_gone
		FROM (SELECT 1 AS weir_one) o LEFT JOIN %s t ON 1 = 0 WHERE 1 = 0`, joinEach(e, all, "t.%[1]s AS %[1]s", ", "), table))...)
	if err != nil {
		return err
	}
	if err := e.insert(ctx, c, "weir_changes", columns+", weir_number, weir_gone", rows); err != nil {
		return err
	}

	changes, order := "weir_changes", "weir_number DESC"
	var dropStale []string
	if l.versionAt >= 0 {
		// A change without a version overrides all before it, and the table's row.
		s := l.slots[l.versionAt]
		version := func(table string) string {
			if strings.HasPrefix(s.native, sqliteLongDecimal) {
				return "CAST(" + table + e.quote(s.name) + " AS NUMERIC)"
			}
			return table + e.quote(s.name)
		}
		changes = fmt.Sprintf(`(SELECT c.*, MAX(CASE WHEN %s IS NULL THEN weir_number ELSE 0 END) OVER (PARTITION BY %s) AS weir_cut
			FROM weir_changes c)`, version(""), keys)
		order = fmt.Sprintf("CASE WHEN weir_number < weir_cut THEN 2 WHEN weir_number = weir_cut THEN 1 ELSE 0 END, %s DESC, %s", version(""), order)
		dropStale = []string{fmt.Sprintf("DELETE FROM weir_last WHERE weir_cut = 0 AND EXISTS (SELECT 1 FROM %s t WHERE %s AND %s > %s)",
			table, joinEach(e, key, "t.%[1]s = weir_last.%[1]s", " AND "), version("t."), version("weir_last."))}
	}
	statements := []string{fmt.Sprintf(`CREATE TEMPORARY TABLE weir_last AS SELECT * FROM
		(SELECT a.*, ROW_NUMBER() OVER (PARTITION BY %s ORDER BY %s) AS weir_rank FROM %s a) b WHERE weir_rank = 1`, keys, order, changes)}
	if g.analyze != "" {
		statements = append(statements, fmt.Sprintf(g.analyze, "weir_last"))
	}
	statements = append(statements, dropStale...)
	if err := execute(ctx, c, statements...); err != nil {
		return err
	}
	return l.applyLast(ctx, c, drop)
}

func (l *load) applyLast(ctx context.Context, c *sql.Conn, then []string) error {
	e, g := l.store, l.store.grammar()
	table, all, key := l.table.in(e), l.allNames(), l.names(l.keyAt)
	columns, keys, joined := joinEach(e, all, "%s", ", "), joinEach(e, key, "%s", ", "), joinEach(e, key, "t.%[1]s = w.%[1]s", " AND ")
	deletes, err := listOf[int](ctx, c, "SELECT 1 FROM weir_last WHERE weir_gone = 1 LIMIT 1")
	if err != nil {
		return err
	}
	var statements []string
	if len(deletes) > 0 {
		statements = append(statements, fmt.Sprintf("DELETE FROM %s WHERE (%s) IN (SELECT %[2]s FROM weir_last WHERE weir_gone = 1)", table, keys))
	}
	if others := slices.DeleteFunc(all, func(name string) bool { return slices.Contains(key, name) }); len(others) > 0 {
		statements = append(statements, fmt.Sprintf(g.update, table, "weir_last", joinEach(e, others, g.assign, ", "), joined))
	}
	statements = append(statements, fmt.Sprintf(`INSERT INTO %[1]s (%[2]s) SELECT %[2]s FROM weir_last w
		WHERE weir_gone = 0 AND NOT EXISTS (SELECT 1 FROM %[1]s t WHERE %[3]s)`, table, columns, joined))
	return execute(ctx, c, append(statements, then...)...)
}
