// Package sql reads tables and queries from PostgreSQL, MySQL, MariaDB, SQLite and
// any database/sql pool, and writes tables in the first four.
//
// The [Source] takes snapshots, or follows a cursor column without missing rows
// that tie with the watermark or commit late. The [Sink] creates and evolves its
// tables, and makes rows visible in one transaction with the commit's marker.
package sql

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/go-sql-driver/mysql"
	"github.com/jackc/pgx/v5/stdlib"
	"modernc.org/sqlite"

	"github.com/weir-ingest/weir/fault"
)

const (
	connectTimeout = 30 * time.Second
	idleConns      = 16
)

// Database says how to reach a database. Make one with URL or Pool.
type Database struct {
	engine engine
	name   string // for messages; it has no secret
	open   func(readOnly bool) (*sql.DB, error)
	lent   *sql.DB
	err    error
}

// URL returns the database at postgres://user:password@host:port/database,
// mysql://user:password@host:port/database or sqlite:PATH. Parameters after a "?"
// go to the driver. Unless they say otherwise, a server that is not on this machine
// must offer TLS with a valid certificate. NewSource and NewSink report a bad URL.
func URL(address string) Database {
	address = strings.TrimPrefix(strings.TrimSpace(address), "jdbc:")
	scheme, rest, _ := strings.Cut(address, ":")
	var at func(*url.URL) Database
	switch strings.ToLower(scheme) {
	case "sqlite", "sqlite3":
		return sqliteAt(strings.TrimPrefix(rest, "//"))
	case "postgres", "postgresql":
		at = postgresAt
	case "mysql", "mariadb":
		at = mysqlAt
	default:
		return Database{err: errors.New("the database's URL must start with postgres://, mysql:// or sqlite: and a path")}
	}
	// The parser's errors quote the URL, and an @ after the host means that part of
	// a password was taken for something that messages show.
	u, err := url.Parse(address)
	if err != nil || u.Opaque != "" || strings.Contains(u.EscapedPath()+u.RawQuery+u.EscapedFragment(), "@") {
		return Database{err: fmt.Errorf("the database's URL is not of the form %s://user:password@host:port/database; "+
			"in a user, password or parameter, write @ / ? # %% as %%40 %%2F %%3F %%23 %%25", scheme)}
	}
	db := at(u)
	db.name = scheme + "://" + u.Host + u.Path
	return db
}

// Pool returns the database behind an application's own pool, which Weir never
// closes. A pool of the drivers pgx, go-sql-driver/mysql or modernc.org/sqlite
// works as a URL does, and the dialect is ignored. Any other can only be read.
func Pool(db *sql.DB, dialect Dialect) Database {
	if db == nil {
		return Database{err: errors.New("the pool is nil")}
	}
	d := Database{engine: generic{dialect}, name: "the application's database", lent: db}
	switch db.Driver().(type) {
	case *stdlib.Driver:
		d.engine = postgres{}
	case *mysql.MySQLDriver:
		d.engine = mariaDB{}
	case *sqlite.Driver:
		d.engine = sqlite3{}
	}
	return d
}

// String names the database, without its user and password.
func (d Database) String() string { return d.name }

func (d Database) check() error {
	if d.engine == nil && d.err == nil {
		return errors.New("the database is not set; make one with URL or Pool")
	}
	return d.err
}

// local reports whether a host is this machine, where TLS is not asked for by default.
func local(host string) bool {
	return host == "" || host == "localhost" || strings.HasPrefix(host, "/") || net.ParseIP(host).IsLoopback()
}

// pool opens a Database when it is first used, and keeps its connections.
type pool struct {
	Database
	readOnly bool

	mu sync.Mutex
	db *sql.DB
}

func (p *pool) get() (*sql.DB, error) {
	if p.lent != nil {
		return p.lent, nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.db == nil {
		db, err := p.open(p.readOnly)
		if err != nil {
			return nil, err
		}
		db.SetMaxIdleConns(idleConns)
		p.db = db
	}
	return p.db, nil
}

func (p *pool) close() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	db := p.db
	if p.db = nil; db == nil {
		return nil
	}
	return db.Close()
}

// with lends fn a connection. It names the database in errors, and marks those
// that may pass.
func (p *pool) with(ctx context.Context, fn func(*sql.Conn) error) error {
	err := p.use(ctx, fn)
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return fmt.Errorf("%v: %w", p.Database, ctx.Err())
	case errors.Is(err, driver.ErrBadConn), errors.Is(err, mysql.ErrInvalidConn), errors.Is(err, io.ErrUnexpectedEOF):
		return fault.Transient(fmt.Errorf("%v: the connection was lost: %w", p.Database, err))
	case p.engine.transient(err):
		return fault.Transient(fmt.Errorf("%v: %w", p.Database, err))
	}
	return fmt.Errorf("%v: %w", p.Database, err)
}

func (p *pool) use(ctx context.Context, fn func(*sql.Conn) error) error {
	db, err := p.get()
	if err != nil {
		return err
	}
	c, err := db.Conn(ctx)
	if err != nil && strings.Contains(strings.ToUpper(err.Error()), "TLS") {
		return fmt.Errorf("connecting (the URL's sslmode=, or in MySQL tls=, sets how TLS is used): %w", err)
	} else if err != nil {
		return fmt.Errorf("connecting: %w", err)
	}
	defer c.Close()
	if settings := p.engine.session(p.readOnly); settings != "" {
		if p.lent != nil {
			defer discard(c) // the application must not get Weir's settings
		}
		if err := execute(ctx, c, settings); err != nil {
			return err
		}
	}
	return fn(c)
}

// discard closes a connection instead of returning it to its pool.
func discard(c *sql.Conn) { _ = c.Raw(func(any) error { return driver.ErrBadConn }) }

func execute(ctx context.Context, c *sql.Conn, statements ...string) error {
	for _, statement := range statements {
		if _, err := c.ExecContext(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}

// list returns a query's rows. fields says where the columns of one row go.
func list[T any](ctx context.Context, c *sql.Conn, fields func(*T) []any, query string, args ...any) ([]T, error) {
	rows, err := c.QueryContext(ctx, query, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var all []T
	for rows.Next() {
		var item T
		if err := rows.Scan(fields(&item)...); err != nil {
			return nil, err
		}
		all = append(all, item)
	}
	return all, rows.Err()
}

// listOf returns the values of a query of one column.
func listOf[T any](ctx context.Context, c *sql.Conn, query string, args ...any) ([]T, error) {
	return list(ctx, c, func(v *T) []any { return []any{v} }, query, args...)
}
