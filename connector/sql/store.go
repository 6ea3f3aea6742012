package sql

import (
	"context"
	"database/sql"
	"iter"
	"strings"

	"github.com/weir-ingest/weir/record"
)

// store is an engine that can be written.
type store interface {
	engine
	grammar() grammar

	layout(ctx context.Context, c *sql.Conn, table tableName) (layout, error)
	// nativeType returns the type of a new column. keyColumns is the size of the key
	// that the column is part of, or 0.
	nativeType(t record.Type, keyColumns int) string
	// slot returns what a column of the type can hold.
	slot(native string) slot
	// create returns the statements that make a table which layout reports as owned.
	create(ctx context.Context, c *sql.Conn, table, definition string) ([]string, error)
	// retype returns the statements that change a column's type and keep its values.
	retype(table, column string, from, to slot) []string
	// insert loads rows in bulk. The names are quoted, and each row is lent.
	insert(ctx context.Context, c *sql.Conn, table, names string, rows iter.Seq2[[]record.Value, error]) error
}

// grammar has the statements and facts that differ between stores.
type grammar struct {
	begin         []string
	checkDeferred []string // checks now what would be checked at the commit
	lockTables    []string // waits for other transactions that make or change tables
	ddlCommits    bool     // making or changing a table ends the transaction
	caseMatters   bool     // in the names of columns
	maxNameBytes  int      // beyond which names are cut short without an error
	maxKeyBytes   int
	// Formats of a temporary table's name.
	dropTemporary, analyze string
	// update is a format of the table t, the table w, the assignments and the join condition.
	update string
	// assign is a format of a column's name that sets it from w.
	assign string
}

// ownerMark is a comment on the tables that Weir made, and whose types it may widen.
const ownerMark = "made by weir"

// layout is a table as it stands. If it has no slots, it does not exist.
type layout struct {
	slots []slot
	owned bool
	// constraints counts unique indexes, checks, foreign keys and triggers.
	constraints int
	maxRowBytes int
}

// catalogColumn is a column as the catalogs describe it.
type catalogColumn struct {
	name, native                string
	notNull, hasDefault, guards bool
}

// readSlots runs a query of the fields of catalogColumn.
func readSlots(ctx context.Context, c *sql.Conn, s store, query string, args ...any) ([]slot, error) {
	cols, err := list(ctx, c, func(c *catalogColumn) []any {
		return []any{&c.name, &c.native, &c.notNull, &c.hasDefault, &c.guards}
	}, query, args...)
	slots := make([]slot, len(cols))
	for i, col := range cols {
		slots[i] = s.slot(col.native)
		slots[i].name, slots[i].notNull, slots[i].hasDefault = col.name, col.notNull, col.hasDefault
		slots[i].unchecked = slots[i].unchecked || col.guards
	}
	return slots, err
}

// insertBatches is store.insert by statements of many rows each.
func insertBatches(ctx context.Context, c *sql.Conn, table, names string, rows iter.Seq2[[]record.Value, error],
	maxArgs int, argument func(record.Value) any) error {
	const maxBytes = 1 << 20
	var (
		args            []any
		width, prepared int
		size            int64
		statement       *sql.Stmt
	)
	release := func() {
		if statement != nil {
			statement.Close()
		}
	}
	defer release()
	flush := func() (err error) {
		if len(args) == 0 {
			return nil
		}
		if len(args) != prepared {
			release()
			tuple := ",(" + strings.Repeat(",?", width)[1:] + ")"
			text := "INSERT INTO " + table + " (" + names + ") VALUES " + strings.Repeat(tuple, len(args)/width)[1:]
			if statement, err = c.PrepareContext(ctx, text); err != nil {
				return err
			}
			prepared = len(args)
		}
		_, err = statement.ExecContext(ctx, args...)
		args, size = args[:0], 0
		return err
	}
	for values, err := range rows {
		if err != nil {
			return err
		}
		rowSize := record.New(nil, values...).Size()
		if width = len(values); len(args)+width > maxArgs || size+rowSize > maxBytes {
			if err := flush(); err != nil {
				return err
			}
		}
		size += rowSize
		for _, v := range values {
			args = append(args, argument(v))
		}
	}
	return flush()
}
