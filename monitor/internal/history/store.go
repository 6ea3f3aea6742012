// Package history keeps runs, tasks, jobs and hosts in a SQLite file that several
// processes write to at once.
package history

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"sync"
	"time"

	"modernc.org/sqlite"
	sqlitelib "modernc.org/sqlite/lib"
)

// File is the history's name in its folder.
const File = "history.db"

const version = 1

// Times are Unix milliseconds, and each body is JSON. Days, hours and errors hold
// sums, so that no page has to read many runs.
const schema = `
CREATE TABLE jobs (name TEXT PRIMARY KEY, body TEXT NOT NULL DEFAULT '{}') WITHOUT ROWID;
CREATE TABLE runs (id TEXT PRIMARY KEY, job TEXT NOT NULL, agent TEXT NOT NULL, status TEXT NOT NULL,
	started INT NOT NULL, ended INT NOT NULL, loaded INT NOT NULL, body TEXT NOT NULL);
CREATE INDEX runs_by_job ON runs (job, started, id, status);
CREATE INDEX runs_by_time ON runs (started, id);
CREATE INDEX runs_by_status ON runs (status, started, id);
CREATE INDEX runs_succeeded ON runs (job, started) WHERE status = 'succeeded';
CREATE INDEX runs_loaded ON runs (job, started) WHERE loaded;
CREATE INDEX runs_open ON runs (agent, status) WHERE NOT ended;
CREATE TABLE tasks (run TEXT, number INT, revision INT NOT NULL, finished INT NOT NULL, body TEXT NOT NULL,
	PRIMARY KEY (run, number)) WITHOUT ROWID;
CREATE TABLE datasets (job TEXT, name TEXT, seen INT NOT NULL, body TEXT NOT NULL, PRIMARY KEY (job, name)) WITHOUT ROWID;
CREATE TABLE days (day INT, job TEXT, succeeded INT, partial INT, failed INT, lost INT, read INT, written INT,
	rejected INT, bytes_read INT, bytes_written INT, millis INT, PRIMARY KEY (day, job)) WITHOUT ROWID;
CREATE TABLE hours (hour INT, status TEXT, runs INT NOT NULL, PRIMARY KEY (hour, status)) WITHOUT ROWID;
CREATE TABLE errors (day INT, kind TEXT, job TEXT, count INT NOT NULL, PRIMARY KEY (day, kind, job)) WITHOUT ROWID;
CREATE TABLE hosts (name TEXT PRIMARY KEY, body TEXT NOT NULL DEFAULT '{}') WITHOUT ROWID;
CREATE TABLE agents (id TEXT PRIMARY KEY, host TEXT NOT NULL, revision INT NOT NULL, seen INT NOT NULL,
	deadline INT NOT NULL, local INT NOT NULL, state TEXT NOT NULL, untold INT NOT NULL DEFAULT 0) WITHOUT ROWID;
CREATE INDEX agents_untold ON agents (id) WHERE untold;
CREATE INDEX agents_by_host ON agents (host, seen);
CREATE INDEX agents_up ON agents (host) WHERE state = 'up';
CREATE TABLE samples (host TEXT, minute INT, body TEXT NOT NULL, PRIMARY KEY (host, minute)) WITHOUT ROWID;
CREATE TABLE outbox (id INTEGER PRIMARY KEY AUTOINCREMENT, centre TEXT NOT NULL, body TEXT NOT NULL);
CREATE TABLE pruned (at INT NOT NULL);
INSERT INTO pruned VALUES (0);
`

// patience is how long a write waits for those of other processes.
const patience = 30 * time.Second

// Store is the history in one folder. It is safe for concurrent use.
type Store struct {
	dir string

	opening sync.Mutex
	db      *sql.DB // nil until it is needed
	writing sync.Mutex
}

// New returns the history in a folder. Both are made on first use.
func New(dir string) *Store { return &Store{dir: dir} }

// Close ends the connections. A later call makes new ones.
func (s *Store) Close() error {
	s.opening.Lock()
	defer s.opening.Unlock()
	db := s.db
	if s.db = nil; db == nil {
		return nil
	}
	return s.explain(db.Close())
}

func (s *Store) path() string { return filepath.Join(s.dir, File) }

// Exists reports whether anything was ever recorded in the folder.
func (s *Store) Exists() bool {
	_, err := os.Stat(s.path())
	return !errors.Is(err, os.ErrNotExist)
}

func code(err error) int {
	if e, ok := errors.AsType[*sqlite.Error](err); ok {
		return e.Code() & 0xff
	}
	return 0
}

func (s *Store) explain(err error) error {
	switch {
	case err == nil:
		return nil
	case code(err) == sqlitelib.SQLITE_NOTADB || code(err) == sqlitelib.SQLITE_CORRUPT:
		return fmt.Errorf("history %s: %w; move it aside to begin a new one, which changes no job's state", s.path(), err)
	}
	return fmt.Errorf("history %s: %w", s.path(), err)
}

func (s *Store) open(ctx context.Context) (*sql.DB, error) {
	s.opening.Lock()
	defer s.opening.Unlock()
	if s.db != nil {
		return s.db, nil
	}
	if err := os.MkdirAll(s.dir, 0o777); err != nil {
		return nil, err
	}
	db, err := sql.Open("sqlite", fmt.Sprintf("file:%s?_txlock=immediate&_pragma=busy_timeout(%d)&_pragma=synchronous(normal)",
		url.PathEscape(s.path()), patience.Milliseconds()))
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(4)
	db.SetMaxIdleConns(4)
	// SQLite does not wait for a lock while it changes the journal mode.
	err = prepare(ctx, db)
	for began := time.Now(); code(err) == sqlitelib.SQLITE_BUSY && time.Since(began) < patience; err = prepare(ctx, db) {
		time.Sleep(10 * time.Millisecond)
	}
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	s.db = db
	return db, nil
}

func prepare(ctx context.Context, db *sql.DB) error {
	var found int
	if err := db.QueryRowContext(ctx, "PRAGMA user_version").Scan(&found); err != nil || found == version {
		return err
	}
	if found != 0 {
		return fmt.Errorf("it has format version %d, and this Weir knows version %d; use a newer Weir", found, version)
	}
	if _, err := db.ExecContext(ctx, "PRAGMA journal_mode = WAL"); err != nil {
		return err
	}
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()
	if err := tx.QueryRowContext(ctx, "PRAGMA user_version").Scan(&found); err != nil || found != 0 {
		return err
	}
	if _, err := tx.ExecContext(ctx, fmt.Sprintf("%s PRAGMA user_version = %d", schema, version)); err != nil {
		return err
	}
	return tx.Commit()
}

// session runs statements until one fails, and keeps that error.
type session struct {
	ctx context.Context
	db  interface {
		PrepareContext(context.Context, string) (*sql.Stmt, error)
	}
	statements map[string]*sql.Stmt
	err        error
}

func (q *session) statement(query string) *sql.Stmt {
	if q.err == nil && q.statements[query] == nil {
		q.statements[query], q.err = q.db.PrepareContext(q.ctx, query)
	}
	return q.statements[query]
}

func (q *session) end() error {
	for _, statement := range q.statements {
		if statement != nil {
			_ = statement.Close()
		}
	}
	return q.err
}

// exec reports whether the statement changed a row.
func (q *session) exec(query string, args ...any) bool {
	statement := q.statement(query)
	if q.err != nil {
		return false
	}
	result, err := statement.ExecContext(q.ctx, args...)
	if q.err = err; err != nil {
		return false
	}
	n, err := result.RowsAffected()
	q.err = err
	return n > 0
}

// list returns a T for each row. columns says where in it the row's values go.
func list[T any](q *session, columns func(*T) []any, query string, args ...any) []T {
	all := []T{}
	statement := q.statement(query)
	if q.err != nil {
		return all
	}
	rows, err := statement.QueryContext(q.ctx, args...)
	if q.err = err; err != nil {
		return all
	}
	defer rows.Close()
	for q.err == nil && rows.Next() {
		var row T
		q.err = rows.Scan(columns(&row)...)
		all = append(all, row)
	}
	q.err = errors.Join(q.err, rows.Err())
	return all
}

func plain[T any](value *T) []any { return []any{value} }

func decoded[T any](value *T) []any { return []any{body{value}} }

// body scans a column of JSON.
type body struct{ into any }

func (b body) Scan(column any) error {
	text, _ := column.(string)
	return json.Unmarshal([]byte(text), b.into)
}

// instant scans a column of Unix milliseconds. NULL is the zero time.
type instant struct{ into *time.Time }

func (i instant) Scan(column any) error {
	if millis, ok := column.(int64); ok {
		*i.into = time.UnixMilli(millis).UTC()
	}
	return nil
}

func (q *session) encode(value any) string {
	text, err := json.Marshal(value)
	if q.err == nil {
		q.err = err
	}
	return string(text)
}

func read[T any](ctx context.Context, s *Store, get func(*session) T) (result T, err error) {
	db, err := s.open(ctx)
	if err != nil {
		return result, s.explain(err)
	}
	q := &session{ctx: ctx, db: db, statements: map[string]*sql.Stmt{}}
	result = get(q)
	return result, s.explain(q.end())
}

// write makes changes in one transaction. All survive the death of the process, and
// a durable one that of the machine.
func (s *Store) write(ctx context.Context, durable bool, change func(*session)) (err error) {
	defer func() { err = s.explain(err) }()
	db, err := s.open(ctx)
	if err != nil {
		return err
	}
	s.writing.Lock()
	defer s.writing.Unlock()
	conn, err := db.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	pragma := "PRAGMA synchronous = normal"
	if durable {
		pragma = "PRAGMA synchronous = full"
	}
	if _, err := conn.ExecContext(ctx, pragma); err != nil {
		return err
	}
	tx, err := conn.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()
	q := &session{ctx: ctx, db: tx, statements: map[string]*sql.Stmt{}}
	change(q)
	if err := q.end(); err != nil {
		return err
	}
	return tx.Commit()
}
