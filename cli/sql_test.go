package cli_test

import (
	"bytes"
	"crypto/rand"
	"database/sql"
	"encoding/json"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-ingest/weir/cli"
	"github.com/weir-ingest/weir/internal/testenv"
)

// runSQLJob returns a run's exit status, the rows that it wrote, and all that it printed.
func runSQLJob(t *testing.T, file string, settings ...string) (status int, written int64, printed string) {
	args := []string{"run", file, "--json"}
	for _, setting := range settings {
		args = append(args, "--set", setting)
	}
	var stdout, stderr bytes.Buffer
	status = cli.Run(t.Context(), cli.NewRegistry(), args, &stdout, &stderr)
	var receipt struct{ Written int64 }
	if status == 0 {
		require.NoError(t, json.Unmarshal(stdout.Bytes(), &receipt))
	}
	return status, receipt.Written, stdout.String() + stderr.String()
}

func TestSQLJobReadsChinooksInvoicesOnce(t *testing.T) {
	job, dir := testenv.Shared(t, "jobs/sql.pull"), t.TempDir()
	data, err := os.ReadFile(testenv.Shared(t, "data/chinook/chinook.sqlite"))
	require.NoError(t, err)
	file, out := filepath.Join(dir, "chinook.sqlite"), filepath.Join(dir, "out")
	require.NoError(t, os.WriteFile(file, data, 0o600))
	for name, value := range map[string]string{"DB": "sqlite:" + file, "TABLE": "Invoice", "CURSOR": "InvoiceDate", "OUT": out, "WEIR_WORK_DIR": t.TempDir()} {
		t.Setenv(name, value)
	}
	writes := func(want int64) {
		t.Helper()
		status, written, printed := runSQLJob(t, job)
		require.Zero(t, status, printed)
		require.Equal(t, want, written)
	}
	writes(412)
	writes(0)

	db, err := sql.Open("sqlite", file)
	require.NoError(t, err)
	defer db.Close()
	_, err = db.Exec("INSERT INTO Invoice (InvoiceId, CustomerId, InvoiceDate, Total) SELECT 413, 1, max(InvoiceDate), 1.01 FROM Invoice")
	require.NoError(t, err)
	writes(1)
	writes(0)

	assert.Equal(t, "413 413 2328.60 2329.61", testenv.Python(t, `
import duckdb, sys
print(*duckdb.execute("""SELECT count(*), count(DISTINCT InvoiceId), sum(Total) FILTER (InvoiceId < 413), sum(Total)
    FROM read_parquet(?)""", [sys.argv[1] + "/Invoice/*.parquet"]).fetchone())`, out))
}

// filesToSQLJob returns a job that reads a folder, and a function that writes a file there.
func filesToSQLJob(t *testing.T, address string) (job string, write func(name, text string)) {
	dir, in := t.TempDir(), t.TempDir()
	t.Setenv("WEIR_WORK_DIR", t.TempDir())
	t.Setenv("IN", in)
	t.Setenv("DB", address)
	job = filepath.Join(dir, "stock.pull")
	require.NoError(t, os.WriteFile(job, []byte(`job.name=stock
source.class=files
source.filebased.data.directory=${env:IN}
writer.builder.class=sql
jdbc.publisher.url=${env:DB}
extract.primary.key.fields=sku
`), 0o600))
	return job, func(name, text string) {
		require.NoError(t, os.WriteFile(filepath.Join(in, name), []byte(text), 0o600))
	}
}

func TestSQLSinkUpsertsEvolvesAndReplaces(t *testing.T) {
	file := filepath.Join(t.TempDir(), "new", "stock.db")
	job, write := filesToSQLJob(t, "sqlite:"+file)
	db, err := sql.Open("sqlite", file)
	require.NoError(t, err)
	defer db.Close()
	holds := func(want string, settings ...string) {
		t.Helper()
		status, _, printed := runSQLJob(t, job, settings...)
		require.Zero(t, status, printed)
		var got string
		require.NoError(t, db.QueryRow("SELECT group_concat(sku || '=' || kg, ' ' ORDER BY sku) FROM stock").Scan(&got))
		assert.Equal(t, want, got)
	}
	write("a.csv", "sku,kg\n0042,1\nbolt,2\n")
	holds("0042=1 bolt=2", "jdbc.publisher.replace_table=false")
	write("b.csv", "sku,kg,note\nbolt,2.5,x\n")
	holds("0042=1.0 bolt=2.5")

	status, _, printed := runSQLJob(t, job, "jdbc.publisher.write.mode=replace")
	assert.Equal(t, 2, status)
	assert.Contains(t, printed, "source.filebased.snapshot=true")
	write("a.csv", "sku,kg\nnut,3\n")
	holds("bolt=2.5 nut=3.0", "source.filebased.snapshot=true")
}

func TestSQLUserAndPasswordApartFromTheURL(t *testing.T) {
	address := testenv.Var(t, "POSTGRES")
	db, err := sql.Open("pgx", address)
	require.NoError(t, err)
	defer db.Close()
	schema := "weir_" + strings.ToLower(rand.Text())
	_, err = db.Exec("CREATE SCHEMA " + schema)
	require.NoError(t, err)
	defer func() {
		_, err := db.Exec("DROP SCHEMA " + schema + " CASCADE")
		assert.NoError(t, err)
	}()

	u, err := url.Parse(address)
	require.NoError(t, err)
	user := u.User
	password, _ := user.Password()
	u.User = nil
	job, write := filesToSQLJob(t, "jdbc:"+u.String())
	write("a.csv", "sku\nbolt\n")
	login := []string{"jdbc.publisher.database_name=" + schema, "jdbc.publisher.username=" + user.Username()}

	status, _, printed := runSQLJob(t, job, append(login, "jdbc.publisher.password=wr@ng/one")...)
	assert.Equal(t, 1, status)
	assert.Contains(t, printed, "password authentication failed")
	assert.NotContains(t, printed, "ng/one")

	status, _, printed = runSQLJob(t, job, append(login, "jdbc.publisher.password="+password)...)
	require.Zero(t, status, printed)
	var sku string
	require.NoError(t, db.QueryRow("SELECT sku FROM "+schema+".stock").Scan(&sku))
	assert.Equal(t, "bolt", sku)
}
