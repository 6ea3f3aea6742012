// Kafkago shows Weir in an application that already holds a segmentio/kafka-go client
// and writer. It copies the large orders from the topic "orders" to "large-orders".
//
//	go run ./examples/kafkago 127.0.0.1:9092 /tmp/large-orders
//
// Each run goes on where the last one ended. This sink is at-least-once: after a
// crash it may repeat messages, which that of package kafka never does.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/segmentio/kafka-go"

	"github.com/weir-ingest/weir/connector/kafka/kafkago"
	"github.com/weir-ingest/weir/converter"
	"github.com/weir-ingest/weir/runtime"
	"github.com/weir-ingest/weir/state"
	"github.com/weir-ingest/weir/storage"
)

func run(ctx context.Context, broker, stateDir string) (runtime.Receipt, error) {
	client := &kafka.Client{Addr: kafka.TCP(broker)}
	w := &kafka.Writer{Addr: client.Addr, Topic: "large-orders", RequiredAcks: kafka.RequireAll,
		Balancer: kafka.Murmur2Balancer{}, BatchTimeout: 10 * time.Millisecond}
	defer w.Close()

	orders, err := kafkago.NewSource(client, kafkago.SourceConfig{Include: []string{"orders"}})
	if err != nil {
		return runtime.Receipt{}, err
	}
	sink, err := kafkago.NewSink(w, kafkago.Messages{Key: []string{"customer"}})
	if err != nil {
		return runtime.Receipt{}, err
	}
	job, err := runtime.NewJob("large-orders").
		Source(orders).
		Convert(converter.Filter(func(o struct{ Cents int64 }) bool { return o.Cents >= 10_000 })).
		To(sink, sink).
		State(state.Files(storage.Local(stateDir))).
		Build()
	if err != nil {
		return runtime.Receipt{}, err
	}
	defer job.Close()
	return job.Run(ctx)
}

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: kafkago BROKER STATE_DIR")
	}
	receipt, err := run(context.Background(), os.Args[1], os.Args[2])
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("copied %d of %d orders\n", receipt.Written, receipt.Read)
}
