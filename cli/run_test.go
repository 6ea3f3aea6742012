package cli_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-ingest/weir/cli"
	"github.com/weir-ingest/weir/internal/testenv"
)

func TestBirdstrikesComeBackValueForValue(t *testing.T) {
	s, job, csv := newSite(t), testenv.Shared(t, "jobs/birdstrikes.pull"), testenv.Shared(t, "data/real/birdstrikes.csv")
	s.copyIn(csv)
	assert.EqualValues(t, 10_000, s.run(job).Written)
	published := files(s.out, ".parquet")
	assert.Zero(t, s.run(job).Commits)
	assert.Equal(t, published, files(s.out, ".parquet"))
	assert.Equal(t, "0 0 0", testenv.Python(t, `
import sys, duckdb
got = f"(select * from read_parquet('{sys.argv[1]}/birdstrikes/*/*.parquet', hive_partitioning=false))"
want = f"(select * from read_csv('{sys.argv[2]}'))"
count = lambda q: duckdb.sql(f"select count(*) from ({q})").fetchall()[0][0]
blank = lambda t: f"select nullif(columns(*)::varchar, '') from {t}"
print(count(f"{blank(got)} except all {blank(want)}"), count(f"{blank(want)} except all {blank(got)}"),
      count(f"""from read_parquet('{sys.argv[1]}/birdstrikes/*/*.parquet', hive_partitioning=true) where year("Flight Date") <> "Flight Date_year" """))`,
		s.out, csv))
}

func TestEverySharedFileLoads(t *testing.T) {
	job := testenv.Shared(t, "jobs/files.pull")
	for name, want := range map[string]int64{
		"real/seattle-weather.csv": 1461, "real/earthquakes.json": 1707, "avro/weather-zstd.avro": 5, "avro/weather.json": 5,
		"csv-spectrum/quotes_and_newlines.csv": 2, "parquet-testing/nullable.impala.parquet": 7,
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			s.copyIn(testenv.Shared(t, "data/"+name))
			var set []string
			if strings.Contains(name, "earthquakes") {
				set = append(set, "source.records.path=features")
			}
			assert.Equal(t, want, s.run(job, set...).Written)
			assert.Equal(t, fmt.Sprint(want), testenv.Python(t,
				`import sys, pyarrow.parquet as pq; print(pq.read_table(sys.argv[1] + '/files').num_rows)`, s.out))
		})
	}
}

func TestClicksSetsBadRowsAside(t *testing.T) {
	s, job := newSite(t), testenv.Shared(t, "jobs/clicks.pull")
	s.write("in/a.jsonl", `{"id":1,"ts":"2026-01-01T05:10:00Z"}`+"\n"+`{"id":2}`+"\n"+`{"id":3,"ts`+"\n"+`{"id":4,"ts":"2026-01-01T07:10:00+01:00"}`+"\n")
	receipt := s.run(job)
	assert.Equal(t, []int64{4, 2, 2}, []int64{receipt.Read, receipt.Written, receipt.Rejected})
	assert.DirExists(t, filepath.Join(s.out, "clicks", "ts_hour=2026-01-01-05"))
	assert.DirExists(t, filepath.Join(s.out, "clicks", "ts_hour=2026-01-01-06"))
	listed := s.ok("rejects", "list", job)
	assert.Contains(t, listed, "a.jsonl:2:")
	assert.Contains(t, listed, "a.jsonl:3:")
	assert.Contains(t, listed, `{"id":3,"ts`)
}

func TestAMalformedRowWithoutRejectsPublishesNothing(t *testing.T) {
	s := newSite(t)
	s.write("in/a.jsonl", "{\"id\":1}\n{\"id\":oops}\n")
	status, stdout, stderr := s.weir("run", s.job(), "--json")
	assert.Equal(t, 1, status)
	assert.Contains(t, stdout, `"status":"failed"`)
	for _, fact := range []string{"a.jsonl", "2", "oops", "qualitychecker.row.err.file"} {
		assert.Contains(t, stderr, fact)
	}
	assert.Empty(t, s.lines(s.out))
}

func TestRejectsAreReplayedOnce(t *testing.T) {
	s := newSite(t)
	s.write("in/a.csv", "id,qty\n1,5\n2,50\n3,500\n")
	job := s.job("qualitychecker.row.policies=range", "qualitychecker.row.policy.types=ERR_FILE", "qualitychecker.row.range.field=qty",
		"qualitychecker.row.range.max=10", "qualitychecker.row.err.file=${env:REJECTS}")
	require.EqualValues(t, 2, s.run(job).Rejected)
	for range 2 {
		s.ok("rejects", "replay", job, "--set", "qualitychecker.row.range.max=100")
		assert.ElementsMatch(t, []string{`{"id":1,"qty":5}`, `{"id":2,"qty":50}`}, s.lines(s.out))
		assert.Len(t, s.lines(s.rejects), 1)
	}
}

func TestADryRunWritesNothing(t *testing.T) {
	s := newSite(t)
	s.write("in/a.csv", "id,name\n1,bolt\n")
	shown := s.ok("run", s.job(), "--dry-run")
	for _, part := range []string{"a.csv", "int64", "bolt"} {
		assert.Contains(t, shown, part)
	}
	assert.NoDirExists(t, s.out)
	assert.NoDirExists(t, s.work)
}

func TestALostWorkDirectoryIsARefusalWithWaysOn(t *testing.T) {
	s := newSite(t)
	s.write("in/a.csv", "id\n1\n")
	job := s.job()
	s.run(job)
	assert.Contains(t, s.ok("state", "show", job), "a.csv")
	require.NoError(t, os.RemoveAll(s.work))
	status, _, stderr := s.weir("run", job)
	assert.Equal(t, 1, status)
	assert.Contains(t, stderr, "weir state")
	assert.Len(t, s.lines(s.out), 1)

	require.NoError(t, os.RemoveAll(s.out))
	s.ok("state", "reset", job)
	s.run(job)
	assert.Len(t, s.lines(s.out), 1)
}

func TestForkWithKeysForEachBranch(t *testing.T) {
	s := newSite(t)
	s.write("in/a.csv", "id,qty,mail\n1,2,a@x\n2,30,b@x\n3,0,c@x\n")
	s.run(s.job(
		"converter.classes=filter,compute", "converter.filter.expression=qty > 0",
		"converter.compute.field=twice", "converter.compute.type=int64", "converter.compute.expression=qty * 2",
		"fork.branches=2", "fork.operator.class=route", "fork.route.expression.1=qty > 10",
		"converter.classes.0=drop", "converter.drop.fields.0=mail", "data.publisher.final.dir.1=${env:REJECTS}"))
	assert.Equal(t, []string{`{"id":1,"qty":2,"twice":4}`, `{"id":2,"qty":30,"twice":60}`}, s.lines(s.out))
	assert.Equal(t, []string{`{"id":2,"qty":30,"mail":"b@x","twice":60}`}, s.lines(s.rejects))
}

func TestRESTJob(t *testing.T) {
	s, job := newSite(t), testenv.Shared(t, "jobs/rest.pull")
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, map[string]string{
			"":  `{"items":[{"id":1},{"id":2}],"next":"b"}`,
			"b": `{"items":[{"id":3,"tag":"x"}],"next":null}`,
		}[r.URL.Query().Get("cursor")])
	}))
	defer api.Close()
	t.Setenv("URL", api.URL)
	for range 2 {
		s.run(job)
		assert.Equal(t, "[(1, None), (2, None), (3, 'x')]", testenv.Python(t,
			`import sys, duckdb; print(duckdb.read_parquet(sys.argv[1] + '/rest/*.parquet').fetchall())`, s.out))
	}
}

func TestStateInSQLite(t *testing.T) {
	s := newSite(t)
	s.write("in/a.csv", "id\n1\n")
	job := s.job("state.store.dir=sqlite:" + filepath.Join(s.dir, "state.db"))
	assert.EqualValues(t, 1, s.run(job).Written)
	assert.Zero(t, s.run(job).Written)
	assert.NoDirExists(t, filepath.Join(s.work, "state"))
}

func TestTheKeyReferenceIsCurrent(t *testing.T) {
	stored, err := os.ReadFile(filepath.Join(testenv.Root(), "docs", "keys.md"))
	require.NoError(t, err)
	assert.True(t, string(stored) == newSite(t).ok("keys"), "run: go run ./cmd/weir keys > docs/keys.md")
}

func TestInitWritesAJobThatIsValid(t *testing.T) {
	s := newSite(t)
	path := filepath.Join(s.dir, "first.pull")
	s.ok("init", path)
	assert.Contains(t, s.ok("validate", path), "ok")
	status, _, _ := s.weir("init", path)
	assert.NotZero(t, status, "it must not overwrite")
}

func TestBadUsageExitsWith2(t *testing.T) {
	s := newSite(t)
	for _, args := range [][]string{{}, {"rnu"}, {"run"}, {"run", "missing.pull"}, {"run", s.job(), "--nope"}, {"state"}} {
		status, _, stderr := s.weir(args...)
		assert.Equal(t, 2, status, "%v: %s", args, stderr)
	}
	assert.Contains(t, s.ok("completion", "bash"), "__start_weir")
	assert.Contains(t, s.ok("version"), "weir")
}

func TestReleasedKeysAreStillKnown(t *testing.T) {
	released, err := os.ReadFile("testdata/keys.txt")
	require.NoError(t, err)
	var known []string
	for _, key := range cli.NewRegistry().Keys() {
		known = append(known, key.Name)
	}
	slices.Sort(known)
	assert.ElementsMatch(t, strings.Fields(string(released)), slices.Compact(known), "a key must not go, and a new one goes into testdata/keys.txt")
}
