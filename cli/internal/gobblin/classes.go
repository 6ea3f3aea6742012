// Package gobblin lets Apache Gobblin's job files run: its class names as aliases, the
// few components that only they need, and its layout of folders.
package gobblin

import (
	"maps"

	"github.com/weir-ingest/weir/jobfile"
)

type presets = map[string]string

func with(base, more presets) presets {
	all := maps.Clone(base)
	maps.Copy(all, more)
	return all
}

// Add adds the aliases, and the components that they name besides Weir's own.
func Add(r *jobfile.Registry) {
	addComponents(r)
	addKeys(r)
	// class adds an alias for classes, given without their first package names.
	class := func(key, means string, set presets, classes ...string) {
		alias := jobfile.Alias{Key: key, Means: means, Presets: set, Foreign: "Gobblin"}
		for _, name := range classes {
			alias.Values = append(alias.Values, "org.apache.gobblin."+name, "gobblin."+name)
		}
		r.AddAlias(alias)
	}
	value := func(key string, set presets, values ...string) {
		r.AddAlias(jobfile.Alias{Key: key, Values: values, Presets: set})
	}

	// The first alias to preset a key holds, so the more particular come first.
	const serializer, common = "writer.kafka.producerConfig.value.serializer", "org.apache.kafka.common.serialization."
	value(serializer, presets{"writer.output.format": "bytes"}, common+"ByteArraySerializer", common+"StringSerializer")
	value(serializer, presets{"writer.output.format": "avro"}, "io.confluent.kafka.serializers.KafkaAvroSerializer")
	value("kafka.deserializer.type", presets{"source.format": "bytes"}, "BYTE_ARRAY")
	value("kafka.deserializer.type", presets{"source.format": "text"}, "STRING")
	value("kafka.deserializer.type", presets{"source.format": "avro"}, "CONFLUENT_AVRO")
	value("kafka.deserializer.type", presets{"source.format": "json"}, "GSON", "CONFLUENT_JSON")
	value("gobblin.streaming.kafka.topic.value.deserializer", presets{"source.format": "bytes"}, common+"ByteArrayDeserializer")
	value("gobblin.streaming.kafka.topic.value.deserializer", presets{"source.format": "text"}, common+"StringDeserializer")
	value("gobblin.streaming.kafka.topic.value.deserializer", presets{"source.format": "avro"}, "io.confluent.kafka.serializers.KafkaAvroDeserializer")
	value("source.skip.first.record", presets{"source.csv.skip.lines": "1"}, "true")
	value("source.skip.first.record", nil, "false")
	value("data.publisher.replace.final.dir", nil, "false")
	r.AddAlias(jobfile.Alias{Key: "data.publisher.replace.final.dir", Values: []string{"true"},
		Refusal: "a dataset is replaced when the source takes snapshots; set source.filebased.snapshot=true for files, or extract.table.type=snapshot_only for SQL"})

	const writer = "writer.builder.class"
	files := presets{"writer.file.path.type": "default", "data.publisher.final.dir": "${work.dir}/job-output"}
	avro := with(files, presets{"writer.output.format": "AVRO"})
	class(writer, "simple", with(files, presets{"writer.output.format": "txt"}), "writer.SimpleDataWriterBuilder")
	class(writer, "files", avro, "writer.AvroDataWriterBuilder")
	class(writer, "files", with(files, presets{"writer.output.format": "PARQUET"}), "writer.ParquetDataWriterBuilder")
	class(writer, "console", nil, "writer.ConsoleWriterBuilder")
	class(writer, "kafka", presets{"writer.output.format": "json"}, "kafka.writer.KafkaDataWriterBuilder", "kafka.writer.Kafka09JsonObjectWriterBuilder")
	class(writer, "sql", presets{"jdbc.publisher.write.mode": "append"}, "writer.JdbcWriterBuilder")

	class("writer.partitioner.class", "", presets{
		"writer.partition.granularity": "HOUR", "writer.partition.timezone": "America/Los_Angeles", "writer.partition.timeUnit": "milliseconds",
	}, "writer.partitioner.TimeBasedAvroWriterPartitioner", "writer.partitioner.TimeBasedWriterPartitioner")
	class("data.publisher.type", "", nil, "publisher.BaseDataPublisher", "publisher.TimePartitionedDataPublisher",
		"publisher.TimePartitionedStreamingDataPublisher", "publisher.NoopPublisher", "publisher.JdbcPublisher")
	class("fork.operator.class", "all", nil, "fork.IdentityForkOperator")

	const converter = "converter.classes"
	class(converter, "", presets{"source.format": "csv", "source.csv.header": "false"}, "converter.csv.CsvToJsonConverter")
	class(converter, "", presets{"source.format": "json"}, "converter.json.BytesToJsonConverter", "converter.json.JsonStringToJsonIntermediateConverter",
		"converter.avro.JsonRecordAvroSchemaToAvroConverter")
	// Weir has one kind of record, so these have nothing to do.
	class(converter, "", nil, "converter.IdentityConverter", "converter.avro.JsonIntermediateToAvroConverter", "converter.avro.AvroToJsonStringConverter",
		"converter.avro.AvroToJsonBytesConverter", "converter.string.StringToBytesConverter", "converter.string.ObjectToStringConverter",
		"converter.json.JsonToStringConverter", "converter.parquet.JsonIntermediateToParquetGroupConverter")
	class(converter, "select", nil, "converter.filter.AvroFieldsPickConverter")
	class(converter, "equals", nil, "converter.filter.AvroFilterConverter")
	class(converter, "flatten", presets{"converter.flatten.separator": "__"}, "converter.avro.AvroFlattenerConverter")
	class(converter, "sample", presets{"converter.sample.ratio": "0.01"}, "converter.SamplingConverter")
	class(converter, "jdbc-entry", nil, "converter.jdbc.AvroToJdbcEntryConverter")

	const policy = "qualitychecker.task.policies"
	class(policy, "row-count:exact", presets{"qualitychecker.row.count.range.exact": "0"}, "policies.count.RowCountPolicy")
	class(policy, "row-count", nil, "policies.count.RowCountRangePolicy")
	// The drift policy does its work. It stays in the list so that the types line up.
	class(policy, "min-rows:schema", presets{"qualitychecker.task.min-rows.count.schema": "0"}, "policies.schema.SchemaCompatibilityPolicy")

	const source, kafkas = "source.class", "source.extractor.extract.kafka."
	kafka := with(avro, presets{"bootstrap.with.offset": "latest", "extract.namespace": "KAFKA", "source.format": "bytes", "kafka.tombstones.skip": "true"})
	class(source, "kafka", kafka, kafkas+"KafkaSimpleSource", kafkas+"KafkaDeserializerSource")
	class(source, "kafka", with(kafka, presets{"topic.whitelist": `\Q${gobblin.streaming.kafka.topic.singleton}\E`}), kafkas+"KafkaSimpleStreamingSource")
	const database = "://${source.conn.host}:"
	class(source, "sql", with(avro, presets{"source.conn.url": "mysql" + database + "${source.conn.port:-3306}/${source.querybased.schema}"}),
		"source.extractor.extract.jdbc.MysqlSource")
	class(source, "sql", with(avro, presets{"source.conn.url": "postgres" + database + "${source.conn.port:-5432}/${source.querybased.schema}"}),
		"source.extractor.extract.jdbc.PostgresqlSource")
	class(source, "files", with(avro, presets{"source.format": "avro"}), "source.extractor.hadoop.AvroFileSource")
	text := with(avro, presets{"source.format": "text"})
	class(source, "files", text, "source.extractor.filebased.TextFileBasedSource")
	class(source, "files", with(text, presets{"source.filebased.fs.uri": "sftp" + database + "${source.conn.port:-22}"}), "source.extractor.extract.sftp.SftpSource")
}

func addKeys(r *jobfile.Registry) {
	for alias, key := range map[string]string{
		"converter.avro.fields":                           "converter.select.fields",
		"converter.csv.to.json.delimiter":                 "source.csv.delimiter",
		"converter.csv.to.json.enclosedchar":              "source.csv.quote",
		"writer.kafka.producerConfig.schema.registry.url": "kafka.schema.registry.url",
	} {
		r.AddKeyAlias(alias, key)
	}
	for reason, keys := range map[string][]string{
		"a job always takes its lock":                       {"job.lock.enabled", "job.lock.type", "job.lock.dir"},
		"see `weir monitor` and its /metrics":               {"metrics.", "job.history.store.", "job.execinfo.server.enabled"},
		"files are staged in _weir, under the final folder": {"task.data.root.dir", "writer.staging.dir", "writer.output.dir"},
		"files are named part-…, uniquely for each run":     {"writer.file.name"},
		"writer.builder.class and the place decide":         {"writer.destination.type"},
		"the first run reads everything, and later ones what is new; for a full copy each time take snapshots of the source": {"extract.is.full"},
		"offsets that are gone are an error, unless kafka.accept.data.loss=true":                                             {"reset.on.offset.out.of.range"},
		"cursors and times are read in their own types and zones": {
			"source.timezone", "source.querybased.watermark.type", "converter.avro.timestamp.format", "converter.avro.date.format", "converter.avro.time.format",
		},
		"Weir needs no driver, ZooKeeper or JVM":                        {"source.conn.driver", "jdbc.publisher.driver", "zookeeper.connect", "job.jars"},
		"the producer is set up for transactions; see the keys kafka.*": {"writer.kafka.producerConfig."},
	} {
		for _, key := range keys {
			r.AddIgnored(key, reason)
		}
	}
}
