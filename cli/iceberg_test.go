package cli_test

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-ingest/weir/connector/iceberg"
	"github.com/weir-ingest/weir/internal/testenv"
)

// lakeRows returns columns of demo.events, as pyiceberg reads them.
func (s *site) lakeRows(columns ...string) string {
	return testenv.Python(s, `
import sys
from pyiceberg.catalog.sql import SqlCatalog
rows = SqlCatalog("lake", uri=f"sqlite:///{sys.argv[1]}/catalog.db").load_table("demo.events").scan().to_arrow().to_pylist()
print(sorted(tuple(row[c] for c in sys.argv[2:]) for row in rows))`, append([]string{s.out}, columns...)...)
}

func TestLakeJob(t *testing.T) {
	s, job := newSite(t), testenv.Shared(t, "jobs/lake.pull")
	for i := range 3 {
		s.write(fmt.Sprintf("in/%d.csv", i), fmt.Sprintf("id,ts,v\n%d,2026-01-01T05:00:00Z,a\n", i))
		s.run(job)
	}
	s.write("in/late.csv", "id,ts,v\n1,2025-06-01T00:00:00Z,b\n")
	s.run(job, "iceberg.write.mode=upsert", "extract.primary.key.fields=id")
	s.ok("lake", "compact", job)
	s.ok("lake", "expire", job, "--keep", "1")
	s.ok("lake", "clean", job, "--older-than", "0s")
	var listed struct{ Snapshots []iceberg.Snapshot }
	require.NoError(t, json.Unmarshal([]byte(s.ok("lake", "snapshots", job, "--json")), &listed))
	assert.Len(t, listed.Snapshots, 1)
	assert.Len(t, files(s.out, ".parquet"), 2)
	assert.Zero(t, s.run(job).Written)

	follow := s.write("follow.pull", "job.name=follow\nsource.class=iceberg\niceberg.warehouse=${env:OUT}\niceberg.catalog.name=lake\n"+
		"source.iceberg.table=demo.events\nwriter.builder.class=console")
	assert.Contains(t, s.ok("run", follow), `{"id":1,"ts":"2025-06-01T00:00:00Z","v":"b"}`)
	assert.Equal(t, "[(0, 'a'), (1, 'b'), (2, 'a')]", s.lakeRows("id", "v"))
}

func TestDebeziumEventsFromKafkaToIceberg(t *testing.T) {
	for name, wrap := range map[string]string{"bare": "%s", "with a schema": `{"schema":{"type":"struct"},"payload":%s}`} {
		t.Run(name, func(t *testing.T) {
			var events []string
			for _, event := range []string{
				`{"before":null,"after":{"id":70,"v":"a"},"op":"r"}`, `{"before":null,"after":{"id":2,"v":"b"},"op":"c"}`,
				`{"before":{"id":70,"v":""},"after":null,"op":"d"}`, `{"before":null,"after":{"id":71,"v":"a"},"op":"c"}`,
				`{"before":null,"after":{"id":2,"v":"c","more":1},"op":"u"}`, `{"after":{"id":2,"v":"__debezium_unavailable_value"},"op":"u"}`, `{"op":"m"}`,
			} {
				events = append(events, fmt.Sprintf(wrap, event))
			}
			s := newSite(t)
			brokers, _ := kafkaWith(t, events...)
			receipt := s.run(s.write("j.pull", "job.name=j\nsource.class=kafka\nkafka.brokers="+brokers+`
converter.classes=debezium
extract.primary.key.fields=id
qualitychecker.row.err.file=${env:REJECTS}
writer.builder.class=iceberg
iceberg.warehouse=${env:OUT}
iceberg.catalog.name=lake
iceberg.table=demo.events
iceberg.write.mode=upsert`))
			assert.Equal(t, []int64{5, 1, 1}, []int64{receipt.Written, receipt.Rejected, receipt.Filtered})
			assert.Equal(t, "[(2, 'c', 1), (71, 'a', None)]", s.lakeRows("id", "v", "more"))
		})
	}
}

func TestAFollowerReadsATableInTheOrderOfItsCommits(t *testing.T) {
	s := newSite(t)
	lake := "iceberg.warehouse=" + s.dir + "/lake"
	for version, day := range []string{"03", "01", "02"} {
		s.write("in/"+day+".jsonl", fmt.Sprintf(`{"id":%d,"ts":"2026-01-%sT00:00:00Z"}`, version, day))
		s.run(s.job("writer.builder.class=iceberg", lake, "iceberg.table=demo.events", "iceberg.partition.by=day(ts)"))
	}
	follow := s.job("job.name=follow", "source.class=iceberg", lake, "source.iceberg.table=demo.events", "converter.classes=select", "converter.select.fields=id")
	s.run(follow)
	assert.Equal(t, []string{`{"id":0}`, `{"id":1}`, `{"id":2}`}, s.lines(s.out))
}
