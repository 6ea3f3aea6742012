package kafkago_test

import (
	"context"
	"fmt"
	"log"

	"github.com/segmentio/kafka-go"
	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/weir-ingest/weir/connector/kafka/kafkago"
	"github.com/weir-ingest/weir/weirtest"
)

func Example() {
	broker := kfake.MustCluster(kfake.SeedTopics(1, "orders"))
	defer broker.Close()
	client := &kafka.Client{Addr: kafka.TCP(broker.ListenAddrs()...)}
	ctx := context.Background()
	w := &kafka.Writer{Addr: client.Addr, Topic: "orders", RequiredAcks: kafka.RequireAll, BatchSize: 1}
	defer w.Close()
	if err := w.WriteMessages(ctx, kafka.Message{Value: []byte(`{"sku":"bolt"}`)}); err != nil {
		log.Fatal(err)
	}

	src, err := kafkago.NewSource(client, kafkago.SourceConfig{Columns: []string{"offset"}})
	if err != nil {
		log.Fatal(err)
	}
	var rows weirtest.Sink
	job, err := weirtest.NewJob(src).To(&rows, &rows).Build()
	if err != nil {
		log.Fatal(err)
	}
	defer job.Close()
	if _, err := job.Run(ctx); err != nil {
		log.Fatal(err)
	}
	fmt.Println(rows.Lines())
	// Output: [{"kafka_offset":0,"sku":"bolt"}]
}
