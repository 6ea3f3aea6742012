package kafka_test

import (
	"context"
	"fmt"
	"log"

	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/weir-ingest/weir/connector/kafka"
	"github.com/weir-ingest/weir/runtime"
	"github.com/weir-ingest/weir/weirtest"
)

func Example() {
	broker := kfake.MustCluster(kfake.SeedTopics(1, "orders"))
	defer broker.Close()
	cluster := kafka.Cluster{Brokers: broker.ListenAddrs()}

	type order struct{ SKU string }
	sink, err := kafka.NewSink(cluster, kafka.SinkConfig{Messages: kafka.Messages{Topic: "orders", Key: []string{"SKU"}}})
	if err != nil {
		log.Fatal(err)
	}
	src, err := kafka.NewSource(cluster, kafka.SourceConfig{Include: []string{"orders"}, Columns: []string{"key", "offset"}})
	if err != nil {
		log.Fatal(err)
	}

	var rows weirtest.Sink
	for _, builder := range []*runtime.Builder{
		weirtest.NewJob(weirtest.NewSource(order{"bolt"}, order{"nut"})).To(sink, sink),
		weirtest.NewJob(src).To(&rows, &rows),
	} {
		job, err := builder.Build()
		if err != nil {
			log.Fatal(err)
		}
		defer job.Close()
		if _, err := job.Run(context.Background()); err != nil {
			log.Fatal(err)
		}
	}
	fmt.Println(rows.Lines())
	// Output: [{"kafka_key":"bolt","kafka_offset":0,"SKU":"bolt"} {"kafka_key":"nut","kafka_offset":1,"SKU":"nut"}]
}
