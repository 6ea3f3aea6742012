package sqlstore_test

import (
	"context"
	"crypto/rand"
	"database/sql"
	"fmt"
	"log"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/weir-ingest/weir/fault"
	"github.com/weir-ingest/weir/internal/placetest"
	"github.com/weir-ingest/weir/internal/testenv"
	"github.com/weir-ingest/weir/state"
	"github.com/weir-ingest/weir/state/sqlstore"
	"github.com/weir-ingest/weir/storage"
	"github.com/weir-ingest/weir/weirtest"
)

func Example() {
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	store, err := sqlstore.New("sqlite:"+filepath.Join(dir, "state.db"), sqlstore.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer store.Close()
	saved, err := store.Load(context.Background(), "orders")
	fmt.Println(len(saved.Watermarks), err)
	// Output: 0 <nil>
}

// database is an empty database, and a connection of the test's own to it.
type database struct {
	*sql.DB
	url string
}

func (d database) store(t *testing.T) *sqlstore.Store { return open(t, d.url, sqlstore.Config{}) }

func (d database) exec(t *testing.T, statement string) {
	_, err := d.Exec(statement)
	require.NoError(t, err)
}

func open(t *testing.T, location string, c sqlstore.Config) *sqlstore.Store {
	store, err := sqlstore.New(location, c)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, store.Close()) })
	return store
}

func connect(t *testing.T, driver, source, location string) database {
	db, err := sql.Open(driver, source)
	require.NoError(t, err)
	t.Cleanup(func() { db.Close() })
	return database{db, location}
}

func postgres(t *testing.T) database {
	schema := "test_" + strings.ToLower(rand.Text())
	location := testenv.Var(t, "POSTGRES") + "&search_path=" + schema
	d := connect(t, "pgx", location, location)
	d.exec(t, "CREATE SCHEMA "+schema)
	t.Cleanup(func() { d.exec(t, "DROP SCHEMA "+schema+" CASCADE") })
	return d
}

func onEachDatabase(t *testing.T, test func(t *testing.T, d database)) {
	t.Run("SQLite", func(t *testing.T) {
		file := filepath.Join(t.TempDir(), "state.db")
		test(t, connect(t, "sqlite", file, "sqlite:"+file))
	})
	t.Run("PostgreSQL", func(t *testing.T) { test(t, postgres(t)) })
}

func marks(version string, n int, value string) state.Saved {
	change := state.Saved{Version: version, Head: []byte("{}"), Watermarks: map[string]state.Watermark{}}
	for i := range n {
		change.Watermarks[strconv.Itoa(i)] = state.Watermark{Value: []byte(value)}
	}
	return change
}

func TestConforms(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, d database) { require.NoError(t, weirtest.CheckStore(t.Context(), d.store(t))) })
}

func TestProcessesRaceOnAnEmptyDatabase(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, d database) {
		errs := make([]error, 6)
		var group errgroup.Group
		for i := range errs {
			store := d.store(t)
			group.Go(func() error { _, errs[i] = store.Swap(t.Context(), "job", marks("", 10, "x")); return nil })
		}
		require.NoError(t, group.Wait())
		winners := 0
		for _, err := range errs {
			if err == nil {
				winners++
			} else {
				assert.ErrorIs(t, err, storage.ErrConflict)
			}
		}
		assert.Equal(t, 1, winners)
	})
}

func TestSwapWritesOnlyWhatItChanges(t *testing.T) {
	d := postgres(t)
	store := d.store(t)
	version, err := store.Swap(t.Context(), "job", marks("", 5000, "old"))
	require.NoError(t, err)
	_, err = store.Swap(t.Context(), "job", marks(version, 3, "new"))
	require.NoError(t, err)
	var written int // xmin is the transaction that wrote a row
	require.NoError(t, d.QueryRow("SELECT count(*) FROM weir_watermarks w, weir_jobs j WHERE w.xmin = j.xmin").Scan(&written))
	assert.Equal(t, 3, written)
}

func BenchmarkSwapBesideOtherWatermarks(b *testing.B) {
	for _, others := range []int{1000, 100_000} {
		b.Run(strconv.Itoa(others), func(b *testing.B) {
			store, err := sqlstore.New("sqlite:"+filepath.Join(b.TempDir(), "state.db"), sqlstore.Config{})
			require.NoError(b, err)
			defer store.Close()
			version, err := store.Swap(b.Context(), "job", marks("", others, "old"))
			require.NoError(b, err)
			for b.Loop() {
				version, err = store.Swap(b.Context(), "job", marks(version, 10, version))
				require.NoError(b, err)
			}
		})
	}
}

func TestDeletingAJobsRowForgetsTheJob(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, d database) {
		store := d.store(t)
		lost, err := store.Swap(t.Context(), "job", marks("", 5, "old"))
		require.NoError(t, err)
		d.exec(t, "DELETE FROM weir_jobs")
		_, err = store.Swap(t.Context(), "job", marks("", 1, "new"))
		require.NoError(t, err)
		_, err = store.Swap(t.Context(), "job", marks(lost, 1, "stale"))
		assert.ErrorIs(t, err, storage.ErrConflict)
		saved, err := store.Load(t.Context(), "job")
		require.NoError(t, err)
		assert.Equal(t, marks("", 1, "new").Watermarks, saved.Watermarks)
	})
}

func TestALaterFormatIsRefused(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, d database) {
		_, err := d.store(t).Load(t.Context(), "job")
		require.NoError(t, err)
		d.exec(t, "UPDATE weir_format SET version = 2")
		_, err = d.store(t).Load(t.Context(), "job")
		assert.ErrorContains(t, err, "format version 2")
		_, err = open(t, d.url, sqlstore.Config{Table: "other"}).Load(t.Context(), "job")
		assert.NoError(t, err)
	})
}

func TestTheSQLiteFileIsMadeOnFirstUse(t *testing.T) {
	t.Chdir(t.TempDir())
	const file = "new folder/a?b#c%20.db"
	store := open(t, "sqlite:"+file, sqlstore.Config{})
	assert.NoDirExists(t, filepath.Dir(file))
	_, err := store.Swap(t.Context(), "job", marks("", 1, "x"))
	require.NoError(t, err)
	assert.FileExists(t, file)
}

func TestPasswords(t *testing.T) {
	u, err := url.Parse(postgres(t).url)
	require.NoError(t, err)
	right, _ := u.User.Password()
	u.User = url.UserPassword(u.User.Username(), "hunter2")
	_, err = open(t, u.String(), sqlstore.Config{}).Load(t.Context(), "job")
	require.ErrorContains(t, err, "authentication failed")
	assert.NotContains(t, err.Error(), "hunter2")
	assert.False(t, fault.IsTransient(err))
	_, err = open(t, u.String(), sqlstore.Config{Password: right}).Load(t.Context(), "job")
	assert.NoError(t, err)
}

func TestALostConnectionIsTransient(t *testing.T) {
	location := "postgres://weir:hunter2@" + placetest.Serve(t, func(net.Conn) {}) + "/db?sslmode="
	for mode, transient := range map[string]bool{"disable": true, "mistyped": false} {
		_, err := open(t, location+mode, sqlstore.Config{}).Load(t.Context(), "job")
		require.Error(t, err)
		assert.Equal(t, transient, fault.IsTransient(err), err)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

func TestNewRefuses(t *testing.T) {
	for _, location := range []string{"", "sqlite:", "sqlite::memory:", "mysql://u:hunter2@host/db", "postgres://u:hunter2%@host/db", "postgres://u:1/hunter2@host/db"} {
		_, err := sqlstore.New(location, sqlstore.Config{})
		require.ErrorContains(t, err, "sqlite:", location)
		assert.NotContains(t, err.Error(), "hunter2")
	}
	_, err := sqlstore.New("sqlite:a.db", sqlstore.Config{Table: `a"b`})
	assert.ErrorContains(t, err, "state.store.db.table")
}
