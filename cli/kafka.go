package cli

import (
	"github.com/weir-ingest/weir/connector/kafka"
	"github.com/weir-ingest/weir/jobfile"
	"github.com/weir-ingest/weir/source"
)

type kafkaSourceConfig struct {
	kafka.Cluster
	kafka.SourceConfig
}

type kafkaSinkConfig struct {
	kafka.Cluster
	kafka.SinkConfig
}

func addKafka(r *jobfile.Registry) {
	jobfile.AddSource(r, "kafka", "Reads what is new in Kafka topics, a dataset each.",
		func(env *jobfile.Env, c kafkaSourceConfig) (source.Source, error) {
			c.Schema, c.Times = env.Schema(), env.Times()
			src, err := kafka.NewSource(c.Cluster, c.SourceConfig)
			if err != nil {
				return nil, err
			}
			return src, nil
		})
	jobfile.AddSink(r, "kafka", "Writes JSON or Avro messages, each commit in one transaction.",
		func(_ *jobfile.Env, c kafkaSinkConfig) (jobfile.Sink, error) {
			sink, err := kafka.NewSink(c.Cluster, c.SinkConfig)
			if err != nil {
				return jobfile.Sink{}, err
			}
			return jobfile.Sink{Writer: sink, Publisher: sink}, nil
		})
}
