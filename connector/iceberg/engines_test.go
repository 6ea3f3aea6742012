//go:build full

package iceberg_test

import (
	"bufio"
	"bytes"
	"fmt"
	"iter"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-ingest/weir/connector/iceberg"
	"github.com/weir-ingest/weir/internal/testenv"
	"github.com/weir-ingest/weir/storage/hdfs"
)

// java runs a program in testdata on the lake, and yields its rows as they come.
func (w *world) java(engine string, args ...string) iter.Seq[string] {
	return func(yield func(string) bool) {
		program, err := filepath.Abs("testdata/Run" + engine + ".java")
		require.NoError(w, err)
		options := []string{"-Xmx1g", "-XX:TieredStopAtLevel=1", "-cp", testenv.Var(w, strings.ToUpper(engine)+"_CLASSPATH")}
		for _, opened := range []string{"sun.nio.ch", "java.nio", "java.lang", "java.lang.invoke", "java.util", "sun.util.calendar"} {
			options = append(options, "--add-opens=java.base/"+opened+"=ALL-UNNAMED")
		}
		cmd := exec.CommandContext(w.Context(), "java", slices.Concat(options, []string{program, w.dir}, args)...)
		var log bytes.Buffer
		cmd.Dir, cmd.Stderr, cmd.Env = w.TempDir(), &log, append(os.Environ(), "SPARK_LOCAL_IP=127.0.0.1")
		stdout, err := cmd.StdoutPipe()
		require.NoError(w, err)
		require.NoError(w, cmd.Start())
		for lines := bufio.NewScanner(stdout); lines.Scan(); {
			if row, ok := strings.CutPrefix(lines.Text(), "row "); ok {
				yield(row)
			}
		}
		err = cmd.Wait()
		require.NoError(w, err, "%s", log.Bytes()[max(0, log.Len()-4000):])
	}
}

func (w *world) spark(statements ...string) []string {
	return slices.Collect(w.java("Spark", statements...))
}

// flinkWorld has a catalog in PostgreSQL, since Java's keeps a SQLite file locked while it runs.
type flinkWorld struct {
	*world
	jdbc string
}

func newFlinkWorld(t *testing.T) flinkWorld {
	w, schema := newWorld(t), unique()
	server, err := pgx.Connect(t.Context(), testenv.Var(t, "POSTGRES"))
	require.NoError(t, err)
	defer server.Close(t.Context())
	_, err = server.Exec(t.Context(), "CREATE SCHEMA "+schema)
	require.NoError(t, err)
	c := server.Config()
	w.config.CatalogURI = c.ConnString() + "&search_path=" + schema
	return flinkWorld{w, fmt.Sprintf("jdbc:postgresql://%s:%d/%s?user=%s&password=%s&currentSchema=%s", c.Host, c.Port, c.Database, c.User, c.Password, schema)}
}

func (w flinkWorld) flink(statement string) []string {
	return slices.Sorted(w.java("Flink", "BATCH", "1000", statement, w.jdbc))
}

// withDeletes leaves (1, b), (2, a) and (4, a), with delete files.
func (w *world) withDeletes() {
	c := iceberg.SinkConfig{Mode: iceberg.Upsert, Key: []string{"id"}, MergeOnRead: true, PartitionBy: "zone, bucket(1, id)"}
	w.write(c, row(1, "a"), row(2, "a"), row(3, "a"), row(4, "a"))
	w.write(c, row(1, "b"), gone(3))
	require.NotZero(w, w.snapshots()[1].DeleteFiles)
}

func TestFullSparkReadsWhatWeWrite(t *testing.T) {
	w := newWorld(t)
	w.withDeletes()
	types := w.another()
	schema, err := allTypes().WithFields(slices.Delete(slices.Clone(allTypes().Fields()), 9, 10)...) // Spark has no time of day
	require.NoError(t, err)
	types.source.Add(parse(t, schema, strings.Replace(allValues, `"t":"08:00:00.000400",`, "", 1)))
	_, err = run(t.Context(), types.job("types", types.source, w.sinkOn(w.place, iceberg.SinkConfig{Table: "demo.types", PartitionBy: "hour(ts), bucket(4, u)"})))
	require.NoError(t, err)
	assert.Equal(t, []string{
		"1 b", "2 a", "4 a",
		"true -7 7205759403792793601 1.5 -0.1 -98765432109876543210.000000000000000007 é 0001 1500-03-01 1969-12-31 23:30:00 9999-12-31 23:59:59 p v 0",
	}, w.spark("SELECT * FROM lake.demo.events ORDER BY id",
		"SELECT b, i, l, f, d, n, s, hex(y), string(day), string(ts), string(wall), list[0], map['k'], `in`.x FROM lake.demo.types WHERE ts = '1969-12-31 23:30:00'"))
}

func TestFullWeWriteToSparksTable(t *testing.T) {
	w := newWorld(t)
	w.spark("CREATE NAMESPACE lake.demo",
		"CREATE TABLE lake.demo.events (id bigint, zone string) USING iceberg PARTITIONED BY (bucket(2, zone)) TBLPROPERTIES ('write.delete.mode'='merge-on-read')",
		"INSERT INTO lake.demo.events VALUES (1, 'a'), (2, 'a'), (3, 'a')", "DELETE FROM lake.demo.events WHERE id = 2")
	w.write(iceberg.SinkConfig{}, row(4, "b"))
	w.write(iceberg.SinkConfig{Mode: iceberg.Upsert, Key: []string{"id"}, MergeOnRead: true}, row(3, "c"))
	w.tidy()
	assert.Equal(t, []string{"1 a", "3 c", "4 b"}, w.spark("SELECT * FROM lake.demo.events ORDER BY id"))
}

func TestFullFlinkInBatchMode(t *testing.T) {
	w := newFlinkWorld(t)
	w.withDeletes()
	assert.Equal(t, []string{"+I[1, b]", "+I[2, a]", "+I[4, a]"}, w.flink("SELECT * FROM lake.demo.events"))
}

func TestFullWeReadFlinksEqualityDeletes(t *testing.T) {
	w := newFlinkWorld(t)
	c := iceberg.SinkConfig{Mode: iceberg.Upsert, Key: []string{"id"}}
	w.write(c, row(1, "a"), row(2, "a"))
	w.flink("INSERT INTO lake.demo.events /*+ OPTIONS('upsert-enabled'='true') */ VALUES (1, 'flink')")
	require.NotZero(t, w.snapshots()[1].DeleteFiles)
	assert.Equal(t, []string{line(1, "flink"), line(2, "a")}, w.rows())
	w.tidy()
	assert.Equal(t, []string{line(1, "flink"), line(2, "a")}, w.rows())
	assert.Zero(t, w.snapshots()[0].DeleteFiles)
}

func TestFullFlinkFollowsAppends(t *testing.T) {
	w := newFlinkWorld(t)
	w.write(iceberg.SinkConfig{}, row(1, "a"))
	var rows []string
	for seen := range w.java("Flink", "STREAMING", "3", "SELECT * FROM lake.demo.events /*+ OPTIONS('streaming'='true', 'monitor-interval'='1s', 'starting-strategy'='TABLE_SCAN_THEN_INCREMENTAL') */", w.jdbc) {
		if rows = append(rows, seen); len(rows) < 3 {
			_, err := w.lake().Compact(t.Context(), events, iceberg.CompactConfig{})
			require.NoError(t, err)
			w.write(iceberg.SinkConfig{}, row(len(rows)+1, "a"))
		}
	}
	assert.Equal(t, []string{"+I[1, a]", "+I[2, a]", "+I[3, a]"}, rows)
}

func TestFullHiveMetastore(t *testing.T) {
	w := newWorld(t)
	w.config.CatalogURI = testenv.Var(t, "HIVE")
	w.exercise()
}

func TestFullAWarehouseOnHDFS(t *testing.T) {
	w := newWorld(t)
	w.config.Warehouse, w.config.CatalogURI = testenv.Var(t, "HDFS")+"/"+unique(), "sqlite:"+w.dir+"/catalog.db"
	place, err := hdfs.New(w.config.Warehouse, hdfs.Config{})
	require.NoError(t, err)
	w.place = place
	w.exercise()
}
