//go:build linux

package cli_test

import (
	"archive/zip"
	"database/sql"
	"errors"
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-ingest/weir/cli"
	"github.com/weir-ingest/weir/scheduler"
)

var newSample = flag.String("sample", "", "write what this version stores to a new zip `file`")

// Iceberg keeps absolute paths. This one holds wherever the sample is unpacked.
const sampleLake = "iceberg.warehouse=/proc/self/cwd/lake\n"

var sampleJobs = map[string]string{
	"all.properties": "monitor.host.name=sample\nmonitor.collect=none\n",
	"fork.pull": `job.name=fork
source.class=files
source.filebased.data.directory=in
qualitychecker.row.policies=expression
qualitychecker.row.expression=id != 2
qualitychecker.row.policy.types=ERR_FILE
qualitychecker.row.err.file=rejects
job.max.failures=5
task.maxretries=0
fork.branches=2
writer.output.format.0=json
data.publisher.final.dir.0=out
writer.builder.class.1=sql
jdbc.publisher.url.1=sqlite:shop.db
jdbc.publisher.table_name.1=copy`,
	"sql.pull": "job.name=sql\nsource.class=sql\nsource.conn.url=sqlite:shop.db\nsource.entity=orders\nextract.delta.fields=day\nextract.primary.key.fields=id\n" +
		"state.store.dir=sqlite:state.db\nwriter.output.format=json\ndata.publisher.final.dir=out",
	"rest.pull": "job.name=rest\nsource.class=rest\nsource.conn.rest.url=${env:URL}\nextract.delta.fields=day\nsource.rest.incremental.param=since\n" +
		"writer.output.format=json\ndata.publisher.final.dir=out",
	"lake.pull":   "job.name=lake\nsource.class=files\nsource.filebased.data.directory=in\nwriter.builder.class=iceberg\niceberg.table=demo.ids\n" + sampleLake,
	"follow.pull": "job.name=follow\nsource.class=iceberg\nsource.iceberg.table=demo.ids\nwriter.output.format=json\ndata.publisher.final.dir=followed\n" + sampleLake,
}

// sampleSite works in an empty folder, beside an API that has so many items of one day.
func sampleSite(t *testing.T, items int) *site {
	s := newSite(t)
	s.dir = t.TempDir()
	t.Chdir(s.dir)
	t.Setenv("WEIR_WORK_DIR", "work")
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, "[%s]", strings.Join([]string{`{"id":1,"day":"2026-01-01"}`, `{"id":2,"day":"2026-01-01"}`}[:items], ","))
	}))
	t.Cleanup(api.Close)
	t.Setenv("URL", api.URL)
	return s
}

func (s *site) inShop(statements string) (first string) {
	db, err := sql.Open("sqlite", "shop.db")
	require.NoError(s, err)
	defer db.Close()
	require.NoError(s, db.QueryRow(statements).Scan(&first))
	return first
}

// storeSample leaves a commit pending, rejects, and each kind of watermark, marker and history.
func storeSample(t *testing.T) *site {
	s := sampleSite(t, 1)
	for name, text := range sampleJobs {
		s.write("jobs/"+name, text)
	}
	s.write("in/a.csv", "id\n1\n2\n")
	s.inShop("CREATE TABLE orders (id INTEGER, day TEXT); INSERT INTO orders VALUES (1, '2026-01-01'); SELECT 1")
	for _, name := range []string{"fork", "sql", "rest", "lake", "follow"} {
		s.run("jobs/" + name + ".pull")
	}
	s.write("in/b.csv", "id\n3\n")
	require.NoError(t, os.Rename("out/fork", "aside"))
	s.write("out/fork", "a file in the folder's place")
	status, _, _ := s.weir("run", "jobs/fork.pull")
	require.Equal(t, 1, status)
	require.NoError(t, errors.Join(os.Remove("out/fork"), os.Rename("aside", "out/fork")))
	daemon := scheduler.New(cli.NewRegistry(), "jobs", scheduler.Config{})
	daemon.Stop()
	require.NoError(t, daemon.Run(t.Context()))
	require.NoError(t, daemon.Control("rest", "suspend"))
	return s
}

// goOnFromSample holds the jobs to reading only what is new.
func goOnFromSample(s *site) {
	assert.Equal(s, 6, strings.Count(s.ok("history", "--json"), `"run":`))
	assert.Regexp(s, "(?i)pending", s.ok("state", "show", "jobs/fork.pull"))
	daemon := scheduler.New(cli.NewRegistry(), "jobs", scheduler.Config{})
	daemon.Stop()
	require.NoError(s, daemon.Run(s.Context()))
	assert.Contains(s, fmt.Sprint(daemon.Jobs()), "suspended")

	s.write("in/c.csv", "id\n4\n")
	s.inShop("INSERT INTO orders VALUES (2, '2026-01-01'); SELECT 1")
	for _, name := range []string{"fork", "sql", "rest", "lake", "follow"} {
		s.run("jobs/" + name + ".pull")
	}
	s.ok("rejects", "replay", "jobs/fork.pull", "--set", "qualitychecker.row.expression=true")
	all, two := map[int]int{1: 1, 2: 1, 3: 1, 4: 1}, map[int]int{1: 1, 2: 1}
	assert.Equal(s, []map[int]int{all, all, two, two}, []map[int]int{s.ids("out/fork"), s.ids("followed"), s.ids("out/orders"), s.ids("out/rest")})
	assert.Equal(s, "1,2,3,4", s.inShop("SELECT group_concat(id ORDER BY id) FROM copy"))
}

func TestWhatEachReleaseStoredOpens(t *testing.T) {
	samples, _ := filepath.Glob("testdata/stored/*.zip")
	require.NotEmpty(t, samples)
	for _, path := range samples {
		t.Run(filepath.Base(path), func(t *testing.T) {
			sample, err := zip.OpenReader(path)
			require.NoError(t, err)
			defer sample.Close()
			s := sampleSite(t, 2)
			require.NoError(t, os.CopyFS(".", sample))
			goOnFromSample(s)
		})
	}
}

func TestASampleCanBeMade(t *testing.T) {
	path := filepath.Join(t.TempDir(), "sample.zip")
	if *newSample != "" {
		path = *newSample
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	require.NoError(t, err)
	archive := zip.NewWriter(file)
	require.NoError(t, errors.Join(archive.AddFS(os.DirFS(storeSample(t).dir)), archive.Close(), file.Close()))
}
