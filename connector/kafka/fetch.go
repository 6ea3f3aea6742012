package kafka

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"sync"
	"time"
	"unsafe"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-ingest/weir/connector/kafka/internal/consume"
	"github.com/weir-ingest/weir/fault"
)

const (
	// maxBatchBytes bounds what one batch may decompress to.
	maxBatchBytes = 256 << 20
	// enoughBytes is the memory at which decompressing a fetch stops. The rest is fetched again.
	enoughBytes = 24 << 20
)

// topic returns a topic's metadata, which is no older than age.
func (c *connection) topic(ctx context.Context, name string, age time.Duration) (kmsg.MetadataResponseTopic, error) {
	client, err := c.get()
	if err != nil {
		return kmsg.MetadataResponseTopic{}, fault.Fatal(err)
	}
	req := kmsg.NewPtrMetadataRequest()
	req.Topics = []kmsg.MetadataRequestTopic{{Topic: &name}}
	resp, err := client.RequestCachedMetadata(ctx, req, age)
	if err != nil {
		return kmsg.MetadataResponseTopic{}, err
	}
	if len(resp.Topics) != 1 {
		return kmsg.MetadataResponseTopic{}, kerr.UnknownTopicOrPartition
	}
	return resp.Topics[0], kerr.ErrorForCode(resp.Topics[0].ErrorCode)
}

// fresh is the age of metadata that must be asked for anew.
const fresh = time.Nanosecond

// fetch lends a partition's records to each, and returns the offset after them. It
// sends its own request, because a consumer does not tell how far it has come when a
// range ends in markers or removed messages. Uncommitted reads include the markers.
func (c *connection) fetch(ctx context.Context, p consume.Partition, topicID string, from int64, isolation int8, each func(*kgo.Record) error) (int64, error) {
	client, err := c.get()
	if err != nil {
		return 0, err
	}
	raw, err := c.request(ctx, client, p, topicID, from, isolation, time.Minute)
	if err != nil && ctx.Err() == nil { // the leader may have moved
		raw, err = c.request(ctx, client, p, topicID, from, isolation, fresh)
	}
	if errors.Is(err, kerr.OffsetOutOfRange) {
		err = consume.ErrOutOfRange
	}
	if err != nil {
		return 0, failed(fmt.Sprint("fetching from offset ", from), err)
	}

	s := c.buffers.take(client.OptValue(kgo.WithDecompressor).(kgo.Decompressor))
	defer c.buffers.give(s)
	options := kgo.ProcessFetchPartitionOpts{Offset: from, Topic: p.Topic, Partition: p.Index, Pools: []kgo.Pool{s}, KeepControlRecords: isolation == readUncommitted}
	if isolation == readCommitted {
		options.IsolationLevel = kgo.ReadCommitted()
	}
	for rest := raw.RecordBatches; len(rest) > 0; s.reset() {
		// One batch at a time stays in the cache, but an aborted transaction spans several.
		if raw.RecordBatches, rest = rest, nil; len(raw.AbortedTransactions) == 0 {
			raw.RecordBatches, rest = cutBatch(raw.RecordBatches)
		}
		fetched, next := kgo.ProcessFetchPartition(options, raw, s, nil)
		if fetched.Err != nil && !errors.Is(fetched.Err, errEnough) {
			return 0, fmt.Errorf("kafka: the batch at offset %d cannot be read: %w", next, fetched.Err)
		}
		for _, r := range fetched.Records {
			if err := each(r); err != nil {
				return 0, err
			}
		}
		options.Offset = next
	}
	return options.Offset, nil
}

// cutBatch cuts after the first batch, whose length follows its offset. A fetch may end within one.
func cutBatch(batches []byte) (first, rest []byte) {
	const head = 8 + 4
	if len(batches) < head {
		return batches, nil
	}
	end := min(head+int64(binary.BigEndian.Uint32(batches[8:])), int64(len(batches)))
	return batches[:end], batches[end:]
}

func (c *connection) request(ctx context.Context, client *kgo.Client, p consume.Partition, topicID string, from int64, isolation int8, age time.Duration) (*kmsg.FetchResponseTopicPartition, error) {
	topic, err := c.topic(ctx, p.Topic, age)
	if err != nil {
		return nil, err
	}
	if topicID != "" && idText(topic.TopicID) != topicID {
		return nil, fmt.Errorf("the topic is no longer the one that was planned: %w", kerr.UnknownTopicID)
	}
	asked, leader := kmsg.NewFetchRequestTopicPartition(), int32(-1)
	asked.Partition, asked.FetchOffset, asked.PartitionMaxBytes = p.Index, from, consume.FetchBytes
	for _, known := range topic.Partitions {
		if known.Partition == p.Index {
			leader, asked.CurrentLeaderEpoch = known.Leader, known.LeaderEpoch
		}
	}
	if leader < 0 {
		return nil, kerr.LeaderNotAvailable
	}
	req := kmsg.NewPtrFetchRequest()
	req.IsolationLevel, req.MinBytes, req.MaxWaitMillis = isolation, 1, int32(consume.FetchWait.Milliseconds())
	req.Topics = []kmsg.FetchRequestTopic{{Topic: p.Topic, TopicID: topic.TopicID, Partitions: []kmsg.FetchRequestTopicPartition{asked}}}
	resp, err := req.RequestWith(ctx, client.Broker(int(leader)))
	if err != nil {
		return nil, err
	}
	if len(resp.Topics) == 0 || len(resp.Topics[0].Partitions) == 0 { // as when a quota is used up
		return &kmsg.FetchResponseTopicPartition{}, kerr.ErrorForCode(resp.ErrorCode)
	}
	raw := &resp.Topics[0].Partitions[0]
	return raw, kerr.ErrorForCode(raw.ErrorCode)
}

// buffers keeps the memory of fetches for the next ones.
type buffers struct{ scratches, batches sync.Pool }

// GetDecompressBytes implements kgo.PoolDecompressBytes.
func (b *buffers) GetDecompressBytes([]byte, kgo.CompressionCodecType) []byte {
	if batch, ok := b.batches.Get().(*[]byte); ok {
		return *batch
	}
	return nil
}

// PutDecompressBytes implements kgo.PoolDecompressBytes.
func (b *buffers) PutDecompressBytes(batch []byte) { b.batches.Put(&batch) }

func (b *buffers) take(decompressor kgo.Decompressor) *scratch {
	if s, ok := b.scratches.Get().(*scratch); ok {
		s.decompressor = decompressor
		return s
	}
	return &scratch{buffers: b, decompressor: decompressor}
}

func (b *buffers) give(s *scratch) {
	s.reset()
	b.scratches.Put(s)
}

func (s *scratch) reset() {
	for _, batch := range s.batches {
		s.buffers.PutDecompressBytes(batch)
	}
	clear(s.batches)
	clear(s.records)
	s.records, s.batches, s.bytes = s.records[:0], s.batches[:0], 0
}

// scratch is the memory of the batches that are read together. It is all given back at once.
type scratch struct {
	buffers      *buffers
	decompressor kgo.Decompressor
	records      []kgo.Record
	batches      [][]byte
	bytes        int
}

var errEnough = errors.New("enough of the fetch is decompressed")

// Decompress implements kgo.Decompressor.
func (s *scratch) Decompress(src []byte, codec kgo.CompressionCodecType) ([]byte, error) {
	if s.bytes > enoughBytes {
		return nil, errEnough
	}
	batch, err := s.decompressor.Decompress(src, codec)
	s.batches, s.bytes = append(s.batches, batch), s.bytes+len(batch)
	return batch, err
}

// GetRecords implements kgo.PoolRecords.
func (s *scratch) GetRecords(n int) []kgo.Record {
	used := len(s.records)
	s.bytes += n * int(unsafe.Sizeof(kgo.Record{}))
	if used+n > cap(s.records) {
		s.records, used = make([]kgo.Record, 0, max(n, 2*cap(s.records))), 0
	}
	s.records = s.records[:used+n]
	return s.records[used : used+n : used+n]
}

// PutRecords implements kgo.PoolRecords.
func (*scratch) PutRecords([]kgo.Record) {}
