package consume

import (
	"encoding/json"
	"fmt"
	"hash/crc32"
	"strconv"
)

// version is that of watermarks, and of what a reject keeps of its message.
const version = 1

// mark is a partition's watermark.
type mark struct {
	Version int    `json:"v"`
	TopicID string `json:"topic_id"`
	Next    int64  `json:"next"`  // the first offset that is not read
	Bytes   int64  `json:"bytes"` // a moving average of the messages' size
	// Without a topic id, a topic that was made again is known by the last message
	// that was read: its offset, and its digest, which is never 0.
	Last   int64 `json:"last"`
	Digest int64 `json:"digest"`
}

func parseMark(p Partition, text []byte) (m mark, err error) {
	if err := json.Unmarshal(text, &m); err != nil || m.Version != version {
		return m, fmt.Errorf("%v: the watermark %.100q is not one of a Kafka source in format version %d", p, text, version)
	}
	return m, nil
}

// appendTo appends the mark's JSON. It runs for every message, so it does not reflect.
func (m *mark) appendTo(dst []byte) []byte {
	dst = append(append(dst, `{"v":1,"topic_id":"`...), m.TopicID...)
	dst = strconv.AppendInt(append(dst, `","next":`...), m.Next, 10)
	dst = strconv.AppendInt(append(dst, `,"bytes":`...), m.Bytes, 10)
	if m.Digest != 0 {
		dst = strconv.AppendInt(append(dst, `,"last":`...), m.Last, 10)
		dst = strconv.AppendInt(append(dst, `,"digest":`...), m.Digest, 10)
	}
	return append(dst, '}')
}

// pass moves the mark beyond a message of the size.
func (m *mark) pass(msg *Message, size int64) {
	if m.Next = msg.Offset + 1; m.Bytes == 0 {
		m.Bytes = size
	}
	m.Bytes += (size - m.Bytes) / 16
	if m.TopicID == "" {
		m.Last, m.Digest = msg.Offset, digest(msg)
	}
}

// digest leaves out the time, on which clients differ if the broker sets it.
func digest(m *Message) int64 {
	return int64(crc32.Update(crc32.ChecksumIEEE(m.Key), crc32.IEEETable, m.Value)) + 1
}

// otherTopic reports whether the mark is known to be of a topic with another id.
func (m *mark) otherTopic(id string) bool { return m.TopicID != "" && id != "" && m.TopicID != id }

// bounds is a work unit's End: the partition as the plan found it.
type bounds struct {
	Partition
	TopicID string `json:"topic_id,omitempty"`
	End     int64  `json:"end"`
}
