package consume

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weir-ingest/weir/connector/kafka/internal/registry"
	"github.com/weir-ingest/weir/format"
	"github.com/weir-ingest/weir/format/avro"
	"github.com/weir-ingest/weir/record"
)

// Config says what a source reads. The zero Config reads every topic from its
// start, as JSON.
type Config struct {
	// Include and Exclude match whole names. A topic that starts with an underscore,
	// such as _schemas, is only included by a pattern that starts with one.
	Include []string `key:"topic.whitelist" doc:"Regular expressions, of which a topic's whole name must match one. The default is every topic."`
	Exclude []string `key:"topic.blacklist" doc:"Regular expressions for topics to leave out. The default is none."`
	// Start applies to topics that the job has not seen, and latest only to those of its
	// first run. Partitions that are added to a topic are read from their beginning.
	Start string `key:"bootstrap.with.offset" doc:"Where a new job starts: earliest (the default), latest, or a time such as 2026-01-01T00:00:00Z."`
	// Offsets overrides Start for the partitions that it names.
	Offsets []string `key:"kafka.start.offsets" doc:"The first offsets to read in partitions without a watermark, such as events/0=1200, events/1=987. The default is by bootstrap.with.offset."`

	Format string `key:"source.format" enum:"json,avro,text,bytes" doc:"The format of the messages' values. The default is json, or avro if there is a schema registry."`
	// Schema is the text of an Avro schema. Avro messages without a registry were
	// written with it. Otherwise it declares the types of some or all columns.
	Schema   string
	Registry registry.Config
	// Times names JSON columns that must hold times; see format.Input.
	Times []string

	// Columns come before the value's, as kafka_key and so on.
	Columns   []string `key:"kafka.columns" doc:"Which of key, headers, partition, offset and timestamp become columns, named kafka_key and so on. The default is none."`
	BinaryKey bool     `key:"kafka.key.binary" doc:"Whether kafka_key holds bytes. The default is false: it is text."`
	// SkipTombstones drops messages whose value is null. Otherwise each is a Delete,
	// or a reject if the key is not among the Columns.
	SkipTombstones bool `key:"kafka.tombstones.skip" doc:"Whether messages with a null value are left out, and counted in a warning. The default is false: each is a delete."`

	AcceptLoss bool   `key:"kafka.accept.data.loss" doc:"Whether to go on, with a warning, when unread offsets are gone or a topic was made again. The default is false: the topic fails."`
	Group      string `key:"kafka.mirror.group" doc:"A consumer group to which published offsets are copied, for tools that show lag. The default is none."`

	MaxRecordBytes int `key:"source.limits.record.bytes" unit:"bytes" doc:"The largest row. The default is 64MiB."`
	MaxDepth       int `key:"source.limits.depth" doc:"The deepest nesting of values. The default is 100."`
	MaxColumns     int `key:"source.limits.columns" doc:"The most columns, at all depths together. The default is 10000."`
}

// settings is a Config that was checked and compiled.
type settings struct {
	Config
	include, exclude []*regexp.Regexp
	start            int64 // for Cluster.Offsets
	limits           format.Limits
	columns          []column
	fields           []record.Field // of the columns
	registry         *registry.Client
	offsets          map[string]int64 // by Partition.String
	rows             *avro.RowDecoder // of Schema
}

func (c Config) compile() (*settings, error) {
	s := &settings{Config: c, limits: format.Limits{RecordBytes: c.MaxRecordBytes, Depth: c.MaxDepth, Columns: c.MaxColumns}}
	if len(c.Include) == 0 {
		s.Include = []string{".*"}
	}
	var errs [8]error
	s.offsets, errs[7] = parseOffsets(c.Offsets)
	s.include, errs[0] = patterns("topic.whitelist", s.Include)
	s.exclude, errs[1] = patterns("topic.blacklist", c.Exclude)
	s.start, errs[2] = parseStart(c.Start)
	s.columns, s.fields, errs[3] = chooseColumns(c.Columns, c.BinaryKey)
	s.registry, errs[4] = registry.New(c.Registry)
	if c.Schema != "" {
		if s.rows, errs[5] = avro.NewRowDecoder(c.Schema, s.limits); errs[5] == nil {
			_, errs[5] = s.withColumns(s.rows.Schema())
		}
		if errs[5] != nil {
			errs[5] = fmt.Errorf("source.schema: %w", errs[5])
		}
	}
	if c.Registry.URL != "" {
		s.Format = cmp.Or(s.Format, "avro")
	}
	switch s.Format = strings.ToLower(cmp.Or(s.Format, "json")); {
	case !slices.Contains([]string{"json", "avro", "text", "bytes"}, s.Format):
		errs[6] = fmt.Errorf("source.format: %q is not one of json, avro, text and bytes", c.Format)
	case s.Format == "avro" && c.Schema == "" && c.Registry.URL == "":
		errs[6] = errors.New("source.format=avro needs source.schema or kafka.schema.registry.url")
	case s.Format != "avro" && c.Registry.URL != "":
		errs[6] = errors.New("kafka.schema.registry.url needs source.format=avro")
	}
	return s, errors.Join(errs[:]...)
}

func patterns(key string, texts []string) ([]*regexp.Regexp, error) {
	compiled := make([]*regexp.Regexp, len(texts))
	for i, text := range texts {
		var err error
		if compiled[i], err = regexp.Compile("^(?:" + text + ")$"); err != nil {
			return nil, fmt.Errorf("%s: %q is not a regular expression, such as events.*: %w", key, text, err)
		}
	}
	return compiled, nil
}

func parseStart(text string) (int64, error) {
	switch strings.ToLower(text) {
	case "", "earliest":
		return Earliest, nil
	case "latest":
		return Latest, nil
	}
	t, err := time.Parse(time.RFC3339, text)
	if err != nil {
		return 0, fmt.Errorf("bootstrap.with.offset: %q is not earliest, latest, or a time with a zone such as 2026-01-01T00:00:00Z", text)
	}
	return max(0, t.Add(time.Millisecond-1).UnixMilli()), nil
}

func parseOffsets(items []string) (map[string]int64, error) {
	offsets := map[string]int64{}
	for _, item := range items {
		m := regexp.MustCompile(`^([\w.-]+/\d+)\s*=\s*(\d{1,18})$`).FindStringSubmatch(item)
		if m == nil {
			return nil, fmt.Errorf("kafka.start.offsets: %q is not topic/partition=offset", item)
		}
		offsets[m[1]], _ = strconv.ParseInt(m[2], 10, 64) // the pattern admits only what fits
	}
	return offsets, nil
}

func (s *settings) wants(topic string) bool {
	if slices.ContainsFunc(s.exclude, func(re *regexp.Regexp) bool { return re.MatchString(topic) }) {
		return false
	}
	for i, re := range s.include {
		if re.MatchString(topic) && (!strings.HasPrefix(topic, "_") || strings.HasPrefix(s.Include[i], "_")) {
			return true
		}
	}
	return false
}

// declared returns the types that the user declared, or nil.
func (s *settings) declared() *record.Schema {
	if s.rows == nil || s.Format == "avro" && s.registry == nil {
		return nil
	}
	return s.rows.Schema()
}
