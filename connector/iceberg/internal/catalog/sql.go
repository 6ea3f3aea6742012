package catalog

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/apache/iceberg-go/table"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"
	_ "modernc.org/sqlite" // the embedded catalog's driver

	"github.com/weir-ingest/weir/connector/iceberg/internal/warehouse"
)

// sqlCatalog uses the two tables of Iceberg's JDBC catalog. iceberg-go's own can
// reach files only through a registry that the whole process shares, and reads the
// metadata again in each commit.
type sqlCatalog struct {
	w    warehouse.Warehouse
	name string
	file string // of SQLite
	open func() (*sql.DB, error)

	mu     sync.Mutex
	db     *sql.DB
	latest map[Name]*Table
}

func newSQLite(w warehouse.Warehouse, name, file string) Catalog {
	dsn := "file:" + (&url.URL{Path: file}).EscapedPath() + "?_pragma=busy_timeout(60000)&_pragma=synchronous(extra)&_txlock=immediate"
	return &sqlCatalog{w: w, name: name, file: file, latest: map[Name]*Table{}, open: func() (*sql.DB, error) {
		db, err := sql.Open("sqlite", dsn)
		if err == nil {
			db.SetMaxOpenConns(1) // waiting here is quicker than SQLite's polling
		}
		return db, err
	}}
}

func newPostgres(w warehouse.Warehouse, name, uri string) (Catalog, error) {
	config, err := pgx.ParseConfig(uri)
	if err != nil { // which may quote the password
		return nil, errors.New("iceberg.catalog.uri is not a valid PostgreSQL URL")
	}
	return &sqlCatalog{w: w, name: name, latest: map[Name]*Table{}, open: func() (*sql.DB, error) { return stdlib.OpenDB(*config), nil }}, nil
}

func (c *sqlCatalog) database() (_ *sql.DB, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.db == nil {
		c.db, err = c.open()
	}
	return c.db, err
}

func (c *sqlCatalog) Close() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	db := c.db
	if c.db = nil; db == nil {
		return nil
	}
	return db.Close()
}

const whereTable = " WHERE catalog_name = $1 AND table_namespace = $2 AND table_name = $3"

// pointer returns the location of a table's metadata, or "".
func (c *sqlCatalog) pointer(ctx context.Context, name Name) (location string, err error) {
	if _, err := os.Stat(c.file); c.file != "" && errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	db, err := c.database()
	if err != nil {
		return "", err
	}
	namespace, base := name.Split()
	err = db.QueryRowContext(ctx, "SELECT metadata_location FROM iceberg_tables"+whereTable, c.name, namespace, base).Scan(&location)
	if err == nil || errors.Is(err, sql.ErrNoRows) || sqlState(err) == "42P01" || strings.Contains(err.Error(), "no such table") {
		return location, nil
	}
	return "", err
}

func sqlState(err error) string {
	if pg, ok := errors.AsType[*pgconn.PgError](err); ok {
		return pg.Code
	}
	return ""
}

func (c *sqlCatalog) Load(ctx context.Context, name Name) (*Table, error) {
	var missing string
	for {
		location, err := c.pointer(ctx, name)
		if err != nil || location == "" {
			return nil, err
		}
		c.mu.Lock()
		known := c.latest[name]
		c.mu.Unlock()
		if known != nil && known.File == location {
			return known, nil
		}
		metadata, err := ReadMetadata(ctx, c.w, location)
		if err == nil {
			return c.remember(&Table{metadata, name, location}), nil
		}
		// Later commits may have deleted the file since the pointer was read.
		if !errors.Is(err, fs.ErrNotExist) || location == missing {
			return nil, err
		}
		missing = location
	}
}

func (c *sqlCatalog) remember(t *Table) *Table {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.latest[t.Name] = t
	return t
}

const (
	createTables = `CREATE TABLE IF NOT EXISTS iceberg_tables (
		catalog_name VARCHAR(255) NOT NULL, table_namespace VARCHAR(255) NOT NULL, table_name VARCHAR(255) NOT NULL,
		metadata_location VARCHAR(1000), previous_metadata_location VARCHAR(1000), iceberg_type VARCHAR(5) DEFAULT 'TABLE',
		PRIMARY KEY (catalog_name, table_namespace, table_name))`
	createNamespaces = `CREATE TABLE IF NOT EXISTS iceberg_namespace_properties (
		catalog_name VARCHAR(255) NOT NULL, namespace VARCHAR(255) NOT NULL, property_key VARCHAR(255) NOT NULL,
		property_value VARCHAR(1000), PRIMARY KEY (catalog_name, namespace, property_key))`
	insertNamespace = `INSERT INTO iceberg_namespace_properties (catalog_name, namespace, property_key, property_value)
		VALUES ($1, $2, 'exists', 'true') ON CONFLICT DO NOTHING`
	insertTable = `INSERT INTO iceberg_tables (catalog_name, table_namespace, table_name, metadata_location)
		VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING`
	updateTable = "UPDATE iceberg_tables SET metadata_location = $4, previous_metadata_location = $5" + whereTable + " AND metadata_location = $5"
)

func (c *sqlCatalog) Create(ctx context.Context, name Name, d Design, tag warehouse.Tag) (*Table, error) {
	metadata, err := table.NewMetadata(d.Schema, &d.Spec, table.UnsortedSortOrder, d.Location, d.Properties)
	if err != nil {
		return nil, err
	}
	if c.file != "" {
		if err := os.MkdirAll(filepath.Dir(c.file), 0o777); err != nil {
			return nil, err
		}
	}
	db, err := c.database()
	if err != nil {
		return nil, err
	}
	for _, statement := range []string{createTables, createNamespaces} {
		// A user who may not create tables can still use those that are there.
		if _, err := db.ExecContext(ctx, statement); err != nil && sqlState(err) != "42501" {
			return nil, err
		}
	}
	namespace, _ := name.Split()
	if _, err := db.ExecContext(ctx, insertNamespace, c.name, namespace); err != nil {
		return nil, err
	}
	return c.swap(ctx, &Table{Metadata: metadata, Name: name}, "", tag)
}

func (c *sqlCatalog) Commit(ctx context.Context, base *Table, updates []table.Update, tag warehouse.Tag) (*Table, error) {
	metadata, err := table.UpdateTableMetadata(base.Metadata, updates, base.File)
	if err != nil {
		return nil, err
	}
	next, err := c.swap(ctx, &Table{Metadata: metadata, Name: base.Name}, base.File, tag)
	if err == nil {
		dropOldMetadata(ctx, c.w, base, next)
	}
	return next, err
}

// swap writes a table's metadata, and points to it if the catalog points to old.
func (c *sqlCatalog) swap(ctx context.Context, t *Table, old string, tag warehouse.Tag) (*Table, error) {
	t.File = fmt.Sprintf("%s/%05d-%s.metadata.json", t.Folder("metadata"), FileVersion(old)+1, tag.Unique())
	data, err := json.Marshal(t.Metadata)
	if err != nil {
		return nil, err
	}
	if err := c.w.Put(ctx, t.File, data); err != nil {
		return nil, err
	}
	db, err := c.database()
	if err != nil {
		return nil, err
	}
	namespace, base := t.Name.Split()
	statement, args := insertTable, []any{c.name, namespace, base, t.File}
	if old != "" {
		statement, args = updateTable, append(args, old)
	}
	result, err := db.ExecContext(ctx, statement, args...)
	if err != nil {
		return nil, err
	}
	if n, err := result.RowsAffected(); err != nil {
		return nil, err
	} else if n == 0 {
		_ = c.w.Delete(ctx, t.File) // else it is an orphan
		return nil, ErrLost
	}
	return c.remember(t), nil
}
