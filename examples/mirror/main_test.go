package main

import (
	"context"
	"crypto/rand"
	"fmt"
	mathrand "math/rand/v2"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-ingest/weir/internal/testenv"
)

const asMirror = "WEIR_TEST_AS_MIRROR"

func TestMain(m *testing.M) {
	if os.Getenv(asMirror) != "" {
		main()
		return
	}
	os.Exit(m.Run())
}

func TestTheCopyEqualsTheTableAfterKills(t *testing.T) {
	url, dir, table := testenv.Var(t, "POSTGRES"), t.TempDir(), "t"+strings.ToLower(rand.Text()[:12])
	ctx := context.WithoutCancel(t.Context())
	conn, err := pgx.Connect(ctx, url)
	require.NoError(t, err)
	defer conn.Close(ctx)
	execute := func(format string, args ...any) {
		_, err := conn.Exec(ctx, strings.ReplaceAll(fmt.Sprintf(format, args...), "@", table))
		require.NoError(t, err)
	}
	execute("CREATE TABLE @ (id int PRIMARY KEY, n int, note text); ALTER TABLE @ REPLICA IDENTITY FULL; INSERT INTO @ SELECT generate_series(1, 200), 0")
	defer execute("DROP TABLE @; DROP PUBLICATION weir_mirror_@")
	defer conn.Exec(ctx, "SELECT pg_drop_replication_slot($1)", "weir_mirror_"+table) //nolint:errcheck // one that is left only holds back the test server's log
	start := func() *exec.Cmd {
		cmd := exec.CommandContext(t.Context(), os.Args[0], url, table, dir)
		cmd.Env, cmd.Stderr = append(os.Environ(), asMirror+"=1"), t.Output()
		require.NoError(t, cmd.Start())
		return cmd
	}
	// The first wait can end just because the slot is made after it began.
	catchUp := func() {
		for range 2 {
			var end string
			execute("UPDATE @ SET n = n") // so that this process, and no earlier one, moves the slot
			require.NoError(t, conn.QueryRow(ctx, "SELECT pg_current_wal_lsn()::text").Scan(&end))
			require.Eventually(t, func() (done bool) {
				return conn.QueryRow(ctx, "SELECT confirmed_flush_lsn >= $1 FROM pg_replication_slots WHERE slot_name = $2", end, "weir_mirror_"+table).Scan(&done) == nil && done
			}, 2*time.Minute, 20*time.Millisecond)
		}
	}

	random := mathrand.New(mathrand.NewPCG(5, 6))
	for round := range 12 {
		mirror := start()
		if round%2 == 1 { // on a slow machine every kill would come before any work
			catchUp()
		}
		for range 50 + random.IntN(250) {
			a, b := random.IntN(300), random.IntN(300)
			execute([]string{
				"INSERT INTO @ VALUES (%d, %d, repeat(md5(random()::text), 9)) ON CONFLICT DO NOTHING",
				"UPDATE @ SET n = n + 1 WHERE id IN (%d, %d)",
				"UPDATE @ SET id = %[2]d WHERE id = %[1]d AND NOT EXISTS (SELECT FROM @ WHERE id = %[2]d)",
				"DELETE FROM @ WHERE id = %d AND %d < 200",
			}[random.IntN(4)], a, b)
			time.Sleep(3 * time.Millisecond)
		}
		require.NoError(t, mirror.Process.Kill())
		require.ErrorContains(t, mirror.Wait(), "killed")
	}

	var want string
	require.NoError(t, conn.QueryRow(ctx, "SELECT string_agg(concat_ws(' ', id, n, coalesce(note, 'None')), E'\n' ORDER BY id) FROM "+table).Scan(&want))
	mirror := start()
	catchUp()
	require.NoError(t, mirror.Process.Signal(os.Interrupt))
	require.NoError(t, mirror.Wait())
	assert.Equal(t, want+"\ncompacted: True", testenv.Python(t, `
import sys
from pyiceberg.catalog.sql import SqlCatalog
table = SqlCatalog("default", uri=f"sqlite:///{sys.argv[1]}/catalog.db").load_table("mirror." + sys.argv[2])
for row in table.scan().to_arrow().sort_by("id").to_pylist(): print(*row.values())
print("compacted:", any(s.summary.operation.value == "replace" for s in table.snapshots()))`, dir, table))
}
