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
	Brokers []string `key:"writer.kafka.producerConfig.bootstrap.servers" doc:"The brokers to write to. The default is kafka.brokers."`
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
	jobfile.AddSink(r, "kafka", "Writes messages, each commit in one transaction.",
		func(_ *jobfile.Env, c kafkaSinkConfig) (jobfile.Sink, error) {
			if len(c.Brokers) > 0 {
				c.Cluster.Brokers = c.Brokers
			}
			sink, err := kafka.NewSink(c.Cluster, c.SinkConfig)
			if err != nil {
				return jobfile.Sink{}, err
			}
			return jobfile.Sink{Writer: sink, Publisher: sink}, nil
		})
}
