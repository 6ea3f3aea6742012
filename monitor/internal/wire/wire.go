// Package wire is what an agent and a centre say to each other: datagrams, which may be
// lost, and letters over HTTP, which may not.
package wire

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/weir-ingest/weir/monitor/internal/history"
	"github.com/weir-ingest/weir/runtime"
)

const version = 1

// Path is where a centre takes letters.
const Path = "/api/v1/news"

type letter struct {
	Version int `json:"version"`
	history.News
}

// Letter encodes news as a line. One request may hold several.
func Letter(news history.News) (string, error) {
	line, err := json.Marshal(letter{version, news})
	return string(line) + "\n", err
}

// ReadLetters returns the news in a request.
func ReadLetters(r io.Reader) (all history.News, err error) {
	for decoder := json.NewDecoder(r); ; {
		var l letter
		if err := decoder.Decode(&l); errors.Is(err, io.EOF) {
			return all, nil
		} else if err != nil {
			return all, err
		}
		if l.Version != version {
			return all, fmt.Errorf("the news has format version %d, and this centre knows version %d; upgrade the centre first", l.Version, version)
		}
		all.Add(l.News)
	}
}

// A datagram is the version, items, and the start of an HMAC-SHA256 of those under the
// token. An item is its kind and its fields, as varints and counted strings.
const (
	// MaxDatagram fits the smallest packets of IPv6, so that none is split.
	MaxDatagram = 1200
	tagSize     = 16
	maxText     = 255
)

const (
	kindBeat = iota
	kindRun
	kindTask
)

func tag(token string, message []byte) []byte {
	mac := hmac.New(sha256.New, []byte(token))
	mac.Write(message)
	return mac.Sum(nil)[:tagSize]
}

// Datagrams encodes heartbeats, and the progress of runs and tasks. Each datagram makes
// sense alone. They hold names and numbers, and no text of errors or rows.
func Datagrams(token string, news history.News) (all [][]byte) {
	open := []byte{version}
	seal := func() {
		if len(open) > 1 {
			all, open = append(all, append(open, tag(token, open)...)), []byte{version}
		}
	}
	add := func(kind byte, fields func(*codec)) {
		item := codec{data: []byte{kind}}
		fields(&item)
		if len(open)+len(item.data)+tagSize > MaxDatagram {
			seal()
		}
		if !item.bad { // a run with an overlong name is told of by letter alone
			open = append(open, item.data...)
		}
	}
	for _, beat := range news.Beats {
		add(kindBeat, func(c *codec) { c.beat(&beat) })
	}
	for _, run := range news.Runs {
		add(kindRun, func(c *codec) { c.run(&run) })
	}
	for _, task := range news.Tasks {
		add(kindTask, func(c *codec) { c.task(&task) })
	}
	seal()
	return all
}

// ReadDatagram returns the news in a datagram, if it is whole and made with the token.
func ReadDatagram(token string, datagram []byte) (news history.News, err error) {
	end := len(datagram) - tagSize
	if end < 1 || !hmac.Equal(datagram[end:], tag(token, datagram[:end])) {
		return news, errors.New("the datagram is damaged, or made with another token")
	}
	c := codec{reading: true, data: datagram[1:end], bad: datagram[0] != version}
	for len(c.data) > 0 && !c.bad {
		kind := c.data[0]
		switch c.data = c.data[1:]; kind {
		case kindBeat:
			news.Beats = append(news.Beats, history.Beat{})
			c.beat(&news.Beats[len(news.Beats)-1])
		case kindRun:
			news.Runs = append(news.Runs, history.Run{})
			c.run(&news.Runs[len(news.Runs)-1])
		case kindTask:
			news.Tasks = append(news.Tasks, history.Task{})
			c.task(&news.Tasks[len(news.Tasks)-1])
		default:
			c.bad = true
		}
	}
	if c.bad {
		return history.News{}, fmt.Errorf("the datagram is not of format version %d", version)
	}
	return news, nil
}

// codec reads or writes fields, so that one list of them serves both ways.
type codec struct {
	reading, bad bool
	data         []byte
}

func numbers[N ~int | ~int64](c *codec, fields ...*N) {
	for _, field := range fields {
		if !c.reading {
			c.data = binary.AppendVarint(c.data, int64(*field))
		} else if value, size := binary.Varint(c.data); size > 0 {
			*field, c.data = N(value), c.data[size:]
		} else {
			c.bad = true
		}
	}
}

func (c *codec) durations(fields ...*time.Duration) {
	for _, field := range fields {
		millis := field.Milliseconds()
		numbers(c, &millis)
		*field = time.Duration(millis) * time.Millisecond
	}
}

func (c *codec) texts(fields ...*string) {
	for _, field := range fields {
		size := len(*field)
		switch numbers(c, &size); {
		case size < 0 || size > maxText || c.reading && size > len(c.data):
			c.bad = true
		case c.reading:
			*field, c.data = string(c.data[:size]), c.data[size:]
		default:
			c.data = append(c.data, *field...)
		}
	}
}

func (c *codec) progress(p *runtime.Progress) {
	numbers(c, &p.Size, &p.Done, &p.Read, &p.Written, &p.Rejected)
	t := &p.Times
	c.durations(&t.Plan, &t.Extract, &t.Convert, &t.Check, &t.Wait, &t.Write, &t.Publish)
}

func (c *codec) beat(b *history.Beat) {
	c.texts(&b.Agent, &b.Host)
	c.durations(&b.Patience)
	f := &b.Figures
	numbers(c, &b.Revision, &f.CPU, &f.Memory, &f.Disk, &f.PageFaults, &f.DiskRead, &f.DiskWrite, &f.NetIn, &f.NetOut)
}

func (c *codec) run(r *history.Run) {
	started := r.Started.UnixMilli()
	c.texts(&r.Run, &r.Job, &r.Agent, &r.Host)
	numbers(c, &r.Revision, &started, &r.Usage.Memory, &r.Usage.PageFaults)
	numbers(c, &r.Tasks, &r.TasksDone, &r.Folded)
	c.durations(&r.Duration, &r.Usage.CPU)
	c.progress(&r.Progress)
	r.Status, r.Started, r.Times = history.Running, time.UnixMilli(started).UTC(), r.Progress.Times
}

func (c *codec) task(t *history.Task) {
	failed := 0
	if t.Failed {
		failed = 1
	}
	c.texts(&t.Run, &t.Dataset, &t.Worker)
	numbers(c, &t.Number, &t.Retries, &failed)
	numbers(c, &t.Revision)
	for step := range t.At {
		numbers(c, &t.At[step])
	}
	c.progress(&t.Progress)
	t.Failed = failed != 0
}
