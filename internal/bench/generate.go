package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"time"

	"github.com/linkedin/goavro/v2"
)

// click is an event of 12 columns, about 290 bytes as JSON.
type click struct {
	ID       int64      `weir:"id"`
	TS       *time.Time `weir:"ts"` // nil for 1%
	User     int64      `weir:"user_id"`
	Session  string     `weir:"session"`
	Event    string     `weir:"event"`
	URL      string     `weir:"url"`
	Referrer string     `weir:"referrer"`
	Country  string     `weir:"country"`
	Device   string     `weir:"device"`
	Millis   int64      `weir:"duration_ms"`
	Price    float64    `weir:"price"`
	Member   bool       `weir:"member"`
}

const (
	clickHeader = "id,ts,user_id,session,event,url,referrer,country,device,duration_ms,price,member\n"
	clickSchema = `{"type":"record","name":"Click","fields":[{"name":"id","type":"long"},` +
		`{"name":"ts","type":["null",{"type":"long","logicalType":"timestamp-micros"}]},{"name":"user_id","type":"long"},` +
		`{"name":"session","type":"string"},{"name":"event","type":"string"},{"name":"url","type":"string"},` +
		`{"name":"referrer","type":"string"},{"name":"country","type":"string"},{"name":"device","type":"string"},` +
		`{"name":"duration_ms","type":"long"},{"name":"price","type":"double"},{"name":"member","type":"boolean"}]}`
	stamp = "2006-01-02T15:04:05.000Z"
)

func seeded() *rand.Rand { return rand.New(rand.NewPCG(1, 2)) }

func pick(r *rand.Rand, words ...string) string { return words[r.IntN(len(words))] }

// moment returns a time within one day.
func moment(r *rand.Rand) time.Time {
	return time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC).Add(time.Duration(r.IntN(86_400_000)) * time.Millisecond)
}

func newClick(r *rand.Rand, id int) click {
	c := click{
		ID: int64(id), User: r.Int64N(500_000), Session: fmt.Sprintf("s%016x", r.Uint64()),
		Event:    pick(r, "view", "view", "view", "click", "scroll", "add_to_cart", "purchase"),
		URL:      fmt.Sprintf("https://shop.example/%s/%d", pick(r, "product", "category", "search", "reviews"), r.IntN(20_000)),
		Referrer: pick(r, "https://search.example/results", "https://news.example/today", "https://mail.example/inbox", "https://shop.example/", "direct"),
		Country:  pick(r, "US", "DE", "IN", "BR", "JP", "GB", "FR", "NG", "ID", "MX"),
		Device:   pick(r, "desktop", "phone", "tablet"),
		Millis:   r.Int64N(60_000), Price: float64(r.IntN(50_000)) / 100, Member: r.IntN(3) == 0,
	}
	if r.IntN(100) > 0 {
		c.TS = new(moment(r))
	}
	return c
}

func (c click) appendJSON(line []byte) []byte {
	ts := "null"
	if c.TS != nil {
		ts = c.TS.Format(`"` + stamp + `"`)
	}
	return fmt.Appendf(line, `{"id":%d,"ts":%s,"user_id":%d,"session":%q,"event":%q,"url":%q,"referrer":%q,"country":%q,"device":%q,"duration_ms":%d,"price":%.2f,"member":%t}`+"\n",
		c.ID, ts, c.User, c.Session, c.Event, c.URL, c.Referrer, c.Country, c.Device, c.Millis, c.Price, c.Member)
}

func (c click) appendCSV(line []byte) []byte {
	ts := ""
	if c.TS != nil {
		ts = c.TS.Format(stamp)
	}
	return fmt.Appendf(line, "%d,%s,%d,%s,%s,%s,%s,%s,%s,%d,%.2f,%t\n",
		c.ID, ts, c.User, c.Session, c.Event, c.URL, c.Referrer, c.Country, c.Device, c.Millis, c.Price, c.Member)
}

// native returns the click as goavro takes it.
func (c click) native() map[string]any {
	row := map[string]any{
		"id": c.ID, "ts": nil, "user_id": c.User, "session": c.Session, "event": c.Event, "url": c.URL, "referrer": c.Referrer,
		"country": c.Country, "device": c.Device, "duration_ms": c.Millis, "price": c.Price, "member": c.Member,
	}
	if c.TS != nil {
		row["ts"] = goavro.Union("long.timestamp-micros", *c.TS)
	}
	return row
}

// appendRow adds a row of a kind, as a line of text.
func appendRow(line []byte, kind string, r *rand.Rand, id int) []byte {
	switch kind {
	case "clicks.csv":
		return newClick(r, id).appendCSV(line)
	case "narrow.jsonl":
		return fmt.Appendf(line, `{"id":%d,"ts":%q,"value":%.3f}`+"\n", id, moment(r).Format(stamp), r.Float64()*100)
	case "wide.jsonl":
		line = fmt.Appendf(line, `{"id":%d,"ts":%q`, id, moment(r).Format(stamp))
		for i := range 66 {
			line = fmt.Appendf(line, `,"n%d":%d,"x%d":%.2f,"s%d":%q`, i, r.IntN(100_000), i, r.Float64()*100, i, pick(r, "red", "green", "blue", "amber"))
		}
		return append(line, "}\n"...)
	case "nested.jsonl":
		line = fmt.Appendf(line, `{"id":%d,"ts":%q,"buyer":{"id":%d,"address":{"city":%q,"floor":%d}},"tags":[%q,%q],"items":[`,
			id, moment(r).Format(stamp), r.IntN(500_000), pick(r, "Lagos", "Pune", "Lyon", "Recife"), r.IntN(30), pick(r, "new", "gift"), pick(r, "web", "app"))
		for range 1 + r.IntN(4) {
			line = fmt.Appendf(line, `{"sku":"k%d","qty":%d,"price":%.2f},`, r.IntN(5000), 1+r.IntN(5), r.Float64()*100)
		}
		return append(line[:len(line)-1], "]}\n"...)
	}
	return newClick(r, id).appendJSON(line)
}

// input returns a folder with so many rows of a kind, such as "clicks.jsonl", in so many files.
// Equal numbers of clicks are the same clicks, in any format and number of files.
func (b *bench) input(kind string, rows, files int) (string, error) {
	dir := filepath.Join(b.dir, fmt.Sprintf("%s-%d-%d", kind, rows, files))
	if err := os.Mkdir(dir, 0o700); errors.Is(err, os.ErrExist) {
		return dir, nil
	} else if err != nil {
		return "", err
	}
	r, w := seeded(), bufio.NewWriterSize(nil, 1<<16)
	for i := range files {
		file, err := os.Create(filepath.Join(dir, fmt.Sprintf("%06d-%s", i, kind)))
		if err != nil {
			return "", err
		}
		w.Reset(file)
		if err := errors.Join(writeRows(w, kind, r, rows*i/files, rows*(i+1)/files), w.Flush(), file.Close()); err != nil {
			return "", err
		}
	}
	return dir, nil
}

func writeRows(w *bufio.Writer, kind string, r *rand.Rand, from, to int) (err error) {
	switch kind {
	case "clicks.avro":
		return writeAvro(w, r, from, to)
	case "clicks.csv":
		_, err = w.WriteString(clickHeader)
	}
	for id := from; id < to && err == nil; id++ {
		_, err = w.Write(appendRow(w.AvailableBuffer(), kind, r, id))
	}
	return err
}

func writeAvro(w io.Writer, r *rand.Rand, from, to int) error {
	file, err := goavro.NewOCFWriter(goavro.OCFConfig{W: w, Schema: clickSchema, CompressionName: goavro.CompressionSnappyLabel})
	for id := from; id < to && err == nil; {
		var block []map[string]any
		for ; id < to && len(block) < 500; id++ {
			block = append(block, newClick(r, id).native())
		}
		err = file.Append(block)
	}
	return err
}
