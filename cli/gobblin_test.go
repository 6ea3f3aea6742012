//go:build unix

package cli_test

import (
	"crypto/rand"
	"database/sql"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir-ingest/weir/internal/testenv"
)

func TestGobblinKafkaToFiles(t *testing.T) {
	s := newSite(t)
	brokers, _ := kafkaWith(t, "one;", "two;", "three;")
	job := s.write("k.pull", `job.name=Quick
job.lock.enabled=false
kafka.brokers=`+brokers+`
source.class=gobblin.source.extractor.extract.kafka.KafkaSimpleSource
extract.namespace=shop.kafka
bootstrap.with.offset=earliest
writer.builder.class=org.apache.gobblin.writer.SimpleDataWriterBuilder
writer.file.path.type=tablename
writer.destination.type=HDFS
writer.output.format=txt
data.publisher.type=org.apache.gobblin.publisher.BaseDataPublisher
mr.job.max.mappers=1
metrics.log.dir=${gobblin.cluster.work.dir}/metrics
fs.uri=file:///
state.store.fs.uri=${fs.uri}
writer.fs.uri=${fs.uri}
`)
	s.run(job, "kafka.start.offsets=events/0=1")
	published := files(filepath.Join(s.work, "job-output", "events"), ".txt")
	require.Len(t, published, 1)
	text, err := os.ReadFile(published[0])
	require.NoError(t, err)
	assert.Equal(t, "two;three;", string(text))

	_, explained, warned := s.weir("explain", job)
	assert.Regexp(t, `source.format=bytes +# .*preset by gobblin.source`, explained)
	assert.Contains(t, warned, "job.lock.enabled: it has no effect")
}

func TestGobblinStreamingKafkaToKafka(t *testing.T) {
	s := newSite(t)
	from, producer := kafkaWith(t, "before the start")
	to, consumer := kafkaWith(t)
	job := s.write("k.pull", `job.name=Copy
task.executionMode=STREAMING
source.class=org.apache.gobblin.source.extractor.extract.kafka.KafkaSimpleStreamingSource
kafka.brokers=`+from+`
gobblin.streaming.kafka.topic.singleton=events
gobblin.streaming.kafka.topic.key.deserializer=org.apache.kafka.common.serialization.StringDeserializer
gobblin.streaming.kafka.topic.value.deserializer=org.apache.kafka.common.serialization.ByteArrayDeserializer
converter.classes=org.apache.gobblin.converter.SamplingConverter
converter.sample.ratio=0.10
writer.builder.class=org.apache.gobblin.kafka.writer.KafkaDataWriterBuilder
writer.kafka.topic=events
writer.kafka.producerConfig.bootstrap.servers=`+to+`
writer.kafka.producerConfig.value.serializer=org.apache.kafka.common.serialization.ByteArraySerializer
data.publisher.type=org.apache.gobblin.publisher.NoopPublisher
`)
	s.run(job, "task.executionMode=BATCH") // which fixes the start
	var sent []*kgo.Record
	for range 2000 {
		sent = append(sent, kgo.StringRecord("\xff\x00"))
	}
	require.NoError(t, producer.ProduceSync(t.Context(), sent...).FirstErr())
	weir := s.start("run", job)
	got := consumer.PollFetches(t.Context()).Records()
	require.NoError(t, weir.Process.Signal(syscall.SIGTERM))
	require.NoError(t, weir.Wait())
	assert.InDelta(t, 200, len(got), 50)
	assert.Equal(t, "\xff\x00", string(got[0].Value))
}

func TestGobblinIncrementalMySQL(t *testing.T) {
	server, err := url.Parse(testenv.Var(t, "MYSQL"))
	require.NoError(t, err)
	password, _ := server.User.Password()
	db, err := sql.Open("mysql", fmt.Sprintf("%s:%s@tcp(%s)%s?multiStatements=true", server.User.Username(), password, server.Host, server.Path))
	require.NoError(t, err)
	defer db.Close()
	s, table := newSite(t), "t"+strings.ToLower(rand.Text()[:8])
	execute := func(statements string) {
		_, err := db.ExecContext(t.Context(), strings.ReplaceAll(statements, "@", table))
		require.NoError(t, err)
	}
	execute("CREATE TABLE @ (id int PRIMARY KEY, changed datetime); INSERT INTO @ VALUES (1, '2026-01-01 10:00'), (2, '2026-01-01 11:00')")
	s.write("mysql.properties", fmt.Sprintf(`source.class=org.apache.gobblin.source.extractor.extract.jdbc.MysqlSource
source.conn.host=%s
source.conn.port=%s
source.conn.username=%s
source.conn.password=%s
source.conn.driver=com.mysql.cj.jdbc.Driver
source.conn.timeout=500
source.max.number.of.partitions=1
source.querybased.partition.interval=1
source.querybased.is.compression=true
source.querybased.watermark.type=timestamp
converter.classes=org.apache.gobblin.converter.avro.JsonIntermediateToAvroConverter
converter.avro.date.format=yyyy-MM-dd
qualitychecker.task.policies=org.apache.gobblin.policies.count.RowCountPolicy,org.apache.gobblin.policies.schema.SchemaCompatibilityPolicy
qualitychecker.task.policy.types=OPTIONAL,OPTIONAL
`, server.Hostname(), server.Port(), server.User.Username(), password))
	job := s.write("inc.pull", `job.name=Inc
job.schedule=0 0/2 * * * ?
extract.namespace=shop.mysql
extract.table.type=snapshot_append
extract.delta.fields=changed
extract.primary.key.fields=id
source.querybased.extract.type=snapshot
source.querybased.low.watermark.backup.secs=60
source.timezone=America/Los_Angeles
source.querybased.schema=`+server.Path[1:]+"\nsource.entity="+table)
	assert.EqualValues(t, 2, s.run(job).Written)
	execute("UPDATE @ SET changed = '2026-01-02' WHERE id = 1")
	assert.EqualValues(t, 1, s.run(job).Written)
	assert.Equal(t, "[1, 1, 2]", testenv.Python(t, `
import sys, glob, fastavro
print(sorted(row["id"] for name in glob.glob(sys.argv[1]) for row in fastavro.reader(open(name, "rb"))))`,
		filepath.Join(s.work, "job-output", "shop", "mysql", table, "2*_append", "*.avro")))
}

func TestGobblinCSVToPartitionedAvroAndOnToADatabase(t *testing.T) {
	s := newSite(t)
	s.write("in/a.txt", "id|at|kind\n1|1767225600000|sale\n2|1767225600000|test\n")
	s.run(s.write("csv.job", `job.name=Text
source.class=org.apache.gobblin.source.extractor.filebased.TextFileBasedSource
source.filebased.data.directory=${env:IN}
source.skip.first.record=true
source.schema=[{"columnName":"id","dataType":{"type":"int"}},{"columnName":"at","dataType":{"type":"long"}},{"columnName":"kind","dataType":{"type":"string"}}]
extract.table.name=sales
converter.classes=gobblin.converter.csv.CsvToJsonConverter,gobblin.converter.filter.AvroFilterConverter,gobblin.converter.filter.AvroFieldsPickConverter
converter.csv.to.json.delimiter=|
converter.filter.field=kind
converter.filter.value=sale
converter.avro.fields=id,at
writer.partitioner.class=org.apache.gobblin.writer.partitioner.TimeBasedAvroWriterPartitioner
writer.partition.columns=at
writer.partition.pattern=yyyy/MM/dd/HH
writer.file.path.type=tablename
data.publisher.type=org.apache.gobblin.publisher.TimePartitionedDataPublisher
data.publisher.final.dir=${env:OUT}
`))
	assert.Len(t, files(filepath.Join(s.out, "sales", "2025", "12", "31", "16"), ".avro"), 1, "midnight UTC, in Los Angeles")

	database := filepath.Join(s.dir, "d.db")
	s.run(s.write("jdbc.job", `job.name=Load
source.class=org.apache.gobblin.source.extractor.hadoop.AvroFileSource
source.filebased.data.directory=${env:OUT}
converter.classes=org.apache.gobblin.converter.jdbc.AvroToJdbcEntryConverter
converter.avro.jdbc.entry_fields_pairs={"id":"sale_id"}
writer.builder.class=org.apache.gobblin.writer.JdbcWriterBuilder
data.publisher.type=org.apache.gobblin.publisher.JdbcPublisher
jdbc.publisher.table_name=sales
jdbc.publisher.url=sqlite:`+database))
	assert.Equal(t, "[(1, 1767225600000)]", testenv.Python(t, `import sys, sqlite3; print(sqlite3.connect(sys.argv[1]).execute("select sale_id, at from sales").fetchall())`, database))
}

func TestGobblinSFTPAndHDFSAddresses(t *testing.T) {
	s := newSite(t)
	_, _, stderr := s.weir("run", s.write("s.job", `job.name=S
source.class=org.apache.gobblin.source.extractor.extract.sftp.SftpSource
source.filebased.data.directory=drop/box
source.conn.host=127.0.0.1
source.conn.port=1
source.conn.username=me
source.conn.password=not-this-one
source.conn.insecure=true
task.maxretries=0
`))
	assert.Contains(t, stderr, "127.0.0.1:1/~/drop/box")
	_, _, stderr = s.weir("run", s.job("fs.uri=hdfs://127.0.0.1:1", "task.maxretries=0"))
	assert.Contains(t, stderr, "hdfs://127.0.0.1:1"+s.out)
}

func TestAnUnknownClassSaysWhatToUse(t *testing.T) {
	s := newSite(t)
	status, _, stderr := s.weir("validate", s.job("source.class=org.apache.gobblin.salesforce.SalesforceSource", "data.publisher.type=com.example.Mine"))
	assert.Equal(t, 2, status)
	assert.Contains(t, stderr, "use one of: files, iceberg, kafka")
	assert.Contains(t, stderr, "use org.apache.gobblin.publisher.BaseDataPublisher")
}
