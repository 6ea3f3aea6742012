package sqlstore

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"
	"modernc.org/sqlite"
	sqlitelib "modernc.org/sqlite/lib"

	"github.com/weir-ingest/weir/fault"
)

// Config has the settings of a store.
type Config struct {
	User     string        `key:"state.store.db.user" doc:"PostgreSQL user; by default the URL's."`
	Password string        `key:"state.store.db.password" secret:"true" doc:"PostgreSQL password; by default the URL's."`
	Table    string        `key:"state.store.db.table" doc:"What the names of the store's tables begin with; weir by default."`
	Lease    time.Duration `key:"state.store.db.lock.lease" doc:"How long the lock of a dead run delays the next, with PostgreSQL; 15 seconds by default."`
}

// Store is a state.Store in a database.
type Store struct {
	config Config
	label  string
	file   string // for SQLite
	url    string // for PostgreSQL

	turn chan struct{} // a mutex for db that a context can give up on
	db   *sql.DB       // nil until it is needed
}

var tablePattern = regexp.MustCompile(`^[A-Za-z0-9_]{1,40}$`)

// New returns the store at sqlite:PATH, or at a URL such as postgres://user@host/database.
// A missing SQLite file is made on first use. New does no I/O.
func New(location string, c Config) (*Store, error) {
	if c.Table = cmp.Or(c.Table, "weir"); !tablePattern.MatchString(c.Table) {
		return nil, fmt.Errorf("state.store.db.table is %q; use up to 40 letters, digits and underscores", c.Table)
	}
	s := &Store{config: c, turn: make(chan struct{}, 1)}
	if file, ok := strings.CutPrefix(location, "sqlite:"); ok {
		if s.label, s.file = location, strings.TrimPrefix(file, "//"); s.file == "" || s.file == ":memory:" {
			return nil, errors.New("a SQLite store needs a file, as in sqlite:state.db")
		}
		return s, nil
	}
	u, err := url.Parse(location) // whose error would show the password
	if err != nil || u.Scheme != "postgres" && u.Scheme != "postgresql" || u.Opaque != "" || u.Fragment != "" || strings.Contains(u.Path, "@") {
		return nil, errors.New("a store's URL is sqlite:PATH or postgres://user@host/database; a password with special characters goes in state.store.db.password")
	}
	s.label, s.url = u.Scheme+"://"+u.Host+u.Path, location
	return s, nil
}

// String names the database for people, without any secret.
func (s *Store) String() string { return s.label }

// Close ends the connections. A later call makes new ones.
func (s *Store) Close() error {
	s.turn <- struct{}{}
	defer func() { <-s.turn }()
	if s.db == nil {
		return nil
	}
	db := s.db
	s.db = nil
	return db.Close()
}

func (s *Store) table(name string) string { return `"` + s.config.Table + "_" + name + `"` }

func (s *Store) connect(ctx context.Context) (*sql.DB, error) {
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if s.db != nil {
		return s.db, nil
	}
	db, err := s.open()
	if err != nil {
		return nil, err
	}
	if err := s.prepareTables(ctx, db); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	s.db = db
	return db, nil
}

func (s *Store) open() (*sql.DB, error) {
	if s.file != "" {
		if err := os.MkdirAll(filepath.Dir(s.file), 0o777); err != nil {
			return nil, err
		}
		// "extra" also syncs the folder, without which a power cut can undo a commit.
		db, err := sql.Open("sqlite", "file:"+url.PathEscape(s.file)+"?_txlock=immediate&_pragma=busy_timeout(60000)&_pragma=synchronous(extra)")
		if err == nil {
			db.SetMaxOpenConns(1) // waiting here obeys the context, and waiting in SQLite does not
		}
		return db, err
	}
	config, err := pgx.ParseConfig(s.url)
	if err != nil {
		if parse, ok := errors.AsType[*pgconn.ParseConfigError](err); ok {
			parse.ConnString = s.label // without the password
		}
		return nil, err
	}
	config.User, config.Password = cmp.Or(s.config.User, config.User), cmp.Or(s.config.Password, config.Password)
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, time.Minute)
	return stdlib.OpenDB(*config), nil
}

const formatVersion = 1

// prepareTables makes the tables only if they are missing, so that a user who may not
// make tables can use them.
func (s *Store) prepareTables(ctx context.Context, db *sql.DB) error {
	var version int
	query := "SELECT version FROM " + s.table("format")
	if db.QueryRowContext(ctx, query).Scan(&version) != nil {
		err := s.inTransaction(ctx, db, false, func(tx *sql.Tx) error {
			if _, err := tx.ExecContext(ctx, s.definition()); err != nil {
				return err
			}
			return tx.QueryRowContext(ctx, query).Scan(&version)
		})
		if err != nil {
			return err
		}
	}
	if version != formatVersion {
		return fmt.Errorf("the tables %s_* have format version %d, and this Weir reads %d; upgrade Weir", s.config.Table, version, formatVersion)
	}
	return nil
}

func (s *Store) definition() string {
	// In PostgreSQL, IF NOT EXISTS does not hold against a concurrent CREATE.
	guard, bytes, clustered := "SELECT pg_advisory_xact_lock(hashtext('weir tables'));", "BYTEA", ""
	if s.file != "" {
		guard, bytes, clustered = "", "BLOB", "WITHOUT ROWID"
	}
	return guard + fmt.Sprintf(`
		CREATE TABLE IF NOT EXISTS %[1]s (version INTEGER PRIMARY KEY);
		CREATE TABLE IF NOT EXISTS %[2]s (job TEXT PRIMARY KEY, version TEXT NOT NULL, data %[5]s);
		CREATE TABLE IF NOT EXISTS %[3]s (job TEXT PRIMARY KEY, version TEXT NOT NULL, data %[5]s);
		CREATE TABLE IF NOT EXISTS %[4]s (job TEXT, id %[5]s, key %[5]s, dataset %[5]s, value %[5]s, PRIMARY KEY (job, id)) %[6]s;
		INSERT INTO %[1]s SELECT %[7]d WHERE NOT EXISTS (SELECT 1 FROM %[1]s)`,
		s.table("format"), s.table("jobs"), s.table("locks"), s.table("watermarks"), bytes, clustered, formatVersion)
}

// transact runs fn in a transaction, and says where an error happened.
func (s *Store) transact(ctx context.Context, op, job string, readOnly bool, fn func(*sql.Tx) error) error {
	db, err := s.connect(ctx)
	if err == nil {
		err = s.inTransaction(ctx, db, readOnly, fn)
	}
	if err == nil {
		return nil
	}
	err = fmt.Errorf("%v: %s %q: %w", s, op, job, cmp.Or(ctx.Err(), err))
	if mayPass(err) {
		return fault.Transient(err)
	}
	return err
}

func (s *Store) inTransaction(ctx context.Context, db *sql.DB, readOnly bool, fn func(*sql.Tx) error) error {
	// A reader sees one moment. A writer that waited for another sees that one's version.
	options := &sql.TxOptions{ReadOnly: readOnly, Isolation: sql.LevelReadCommitted}
	if readOnly {
		options.Isolation = sql.LevelRepeatableRead
	}
	tx, err := db.BeginTx(ctx, options)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // after Commit it does nothing
	if s.file == "" && !readOnly {
		// A paused run must not hold its job's row for ever, nor a crash undo a commit.
		_, err := tx.ExecContext(ctx, `SET LOCAL idle_in_transaction_session_timeout = '1min';
			SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off'`)
		if err != nil {
			return err
		}
	}
	if err := fn(tx); err != nil {
		return err
	}
	return tx.Commit()
}

func mayPass(err error) bool {
	if e, ok := errors.AsType[*pgconn.PgError](err); ok {
		// Connection, rollback, resources, shutdown or start-up, and the timeout above.
		return slices.ContainsFunc([]string{"08", "40", "53", "57P", "25P03"}, func(class string) bool { return strings.HasPrefix(e.Code, class) })
	}
	if e, ok := errors.AsType[*sqlite.Error](err); ok {
		return e.Code()&0xff == sqlitelib.SQLITE_BUSY
	}
	return fault.IsTransient(err) || errors.Is(err, driver.ErrBadConn) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF)
}
