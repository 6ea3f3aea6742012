// Package rest reads records from HTTP APIs that answer in JSON. Pagination,
// authentication, retries and incremental reading are set up in a [Config].
//
// Without a field to follow, each run reads all items and replaces the dataset.
// With one, a run adds the items that no earlier run has published.
package rest

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/weir-ingest/weir/extractor"
	"github.com/weir-ingest/weir/format"
	"github.com/weir-ingest/weir/format/json"
	"github.com/weir-ingest/weir/record"
	"github.com/weir-ingest/weir/state"
)

const unitKey = "rest"

// Source is a source.Source and source.Replayer for one endpoint. It has one work unit.
type Source struct {
	config Config
	first  *url.URL
	client *client
	cache  cache
}

// NewSource returns a source that sends GET requests to the address, or all that is
// wrong with the two arguments. Messages show only the address's host.
func NewSource(address string, config Config) (*Source, error) {
	first, err := parseAddress("source.conn.rest.url", address)
	if config = config.withDefaults(); err == nil && first.User != nil {
		if config.User == "" {
			config.User = first.User.Username()
		}
		if config.Password == "" {
			config.Password, _ = first.User.Password()
		}
		first.User = nil
	}
	if config.TokenURL != "" {
		_, tokenErr := parseAddress("source.rest.auth.token.url", config.TokenURL)
		err = errors.Join(err, tokenErr)
	}
	if err := errors.Join(err, config.check()); err != nil {
		return nil, err
	}
	return &Source{config: config, first: first, client: newClient(first, config), cache: cache{limit: config.CacheBytes}}, nil
}

func parseAddress(key, address string) (*url.URL, error) {
	u, err := url.Parse(strings.TrimSpace(address)) // its errors quote the address
	if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil, fmt.Errorf("%s is not of the form https://host/path?name=value; in a user or password, write @ / ? # %% as %%40 %%2F %%3F %%23 %%25", key)
	}
	u.RawQuery = strings.ReplaceAll(u.RawQuery, " ", "%20")
	return u, nil
}

// Plan implements source.Source. It makes no request.
func (s *Source) Plan(_ context.Context, prev state.Snapshot) (state.Plan, error) {
	c := s.config
	// End tells this run's pages from another's in the cache.
	unit := state.WorkUnit{Key: unitKey, Dataset: c.Dataset, End: []byte(rand.Text())}
	stored := prev.Watermarks[unitKey].Value
	last, err := parseMark(stored)
	if err != nil {
		return state.Plan{}, err
	}
	plan := state.Plan{Sample: true}
	switch {
	case c.SinceField == "", stored != nil && last.Field == "": // all items are read, now or last time
		plan.Replace = []string{c.Dataset}
	case stored != nil && (last.Field != c.SinceField || last.Key != strings.Join(c.Key, ",")):
		return plan, fmt.Errorf("the watermark is for extract.delta.fields=%s and extract.primary.key.fields=%s; set them back, or reset the job's state to read all items again", last.Field, last.Key)
	default:
		unit.Start = stored
	}
	if plan.Units = []state.WorkUnit{unit}; c.Schema != nil {
		plan.Schemas = map[string]*record.Schema{c.Dataset: c.Schema}
	}
	return plan, nil
}

// Extractor implements source.Source.
func (s *Source) Extractor(_ context.Context, unit state.WorkUnit) (extractor.Extractor, error) {
	last, err := parseMark(unit.Start)
	if err != nil {
		return nil, err
	}
	return extractor.Func(func(ctx context.Context, out extractor.Output) error {
		if last.Field == "" && unit.Start != nil {
			return nil // a full read that has reached its only watermark
		}
		return s.extract(ctx, string(unit.End)+string(unit.Start), newWindow(s.config, last), out)
	}), nil
}

// extract advances once, at the end, since an API may give its items in any order.
func (s *Source) extract(ctx context.Context, run string, seen *window, out extractor.Output) error {
	for pages := newPager(s, run, seen.since(), out.Warn); pages.next != nil; {
		items, err := pages.read(ctx)
		name := fmt.Sprintf("%s page %d", s.first.Host, pages.number)
		if err != nil {
			return fmt.Errorf("%s: %w", name, s.client.conceal(err))
		}
		for i, item := range items {
			origin := record.Origin{Source: name, Position: int64(i + 1)}
			fresh, err := seen.admit(item)
			if err != nil {
				return fmt.Errorf("%s, item %d: %w", name, i+1, err)
			}
			if fresh {
				if err := s.decode(ctx, item, placed{out, origin}); err != nil {
					return err
				}
			}
		}
	}
	watermark, err := seen.mark()
	if err != nil {
		return fmt.Errorf("%s: %w", s.first.Host, err)
	}
	return out.Advance(watermark)
}

// Replay implements source.Replayer. It makes no request.
func (s *Source) Replay(ctx context.Context, _ string, row format.BadRow, out extractor.Output) error {
	return s.decode(ctx, row.Raw, placed{out, row.Origin})
}

func (s *Source) decode(ctx context.Context, item []byte, out placed) error {
	in, c := format.InputOf(out.origin.Source, bytes.TrimSpace(item)), &s.config
	in.Schema, in.Declared, in.Times = out.Schema(), c.Schema, c.Times
	in.Limits = format.Limits{RecordBytes: max(len(item), 64<<20), Depth: c.MaxDepth, Columns: c.MaxColumns}
	return json.Decoder{Layout: json.Single}.Decode(ctx, in, out)
}

// Close removes the cached pages and closes idle connections.
func (s *Source) Close() error {
	s.client.close()
	return s.cache.close()
}

// placed gives one item its place in its page.
type placed struct {
	extractor.Output
	origin record.Origin
}

func (p placed) Emit(rec record.Record) error {
	rec.Origin = p.origin
	return p.Output.Emit(rec)
}

func (p placed) Reject(row format.BadRow) error {
	row.Origin = p.origin
	return p.Output.Reject(row)
}
