package rest

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// maxEmptyPages ends a run against a server that makes up a new cursor for ever.
const maxEmptyPages = 1000

// pager walks through the pages of one run.
type pager struct {
	*Source
	run  string
	warn func(string)

	next     *url.URL // nil after the last page
	number   int      // of the page last asked for, from 1
	received int
	empty    int // pages in a row
	previous []json.RawMessage
	cursors  map[string]int // the page that first gave each
}

func newPager(s *Source, run, since string, warn func(string)) *pager {
	p, c := &pager{Source: s, run: run, warn: warn, next: s.first, cursors: map[string]int{}}, &s.config
	if c.PageSize > 0 {
		p.next = withParam(p.next, c.SizeParam, strconv.Itoa(c.PageSize))
	}
	if c.SinceParam != "" && since != "" {
		p.next = withParam(p.next, c.SinceParam, since)
	}
	p.count()
	return p
}

// count sets the next offset or page number.
func (p *pager) count() {
	switch c := &p.config; {
	case c.Pagination == ByOffset:
		p.next = withParam(p.next, c.OffsetParam, strconv.Itoa(p.received))
	case c.Pagination == ByPage && c.ZeroBased:
		p.next = withParam(p.next, c.PageParam, strconv.Itoa(p.number))
	case c.Pagination == ByPage:
		p.next = withParam(p.next, c.PageParam, strconv.Itoa(p.number+1))
	}
}

// read returns the items of the next page.
func (p *pager) read(ctx context.Context) ([]json.RawMessage, error) {
	p.number++
	page, err := p.cache.get(p.run, p.number)
	if page == nil {
		page, err = p.client.get(ctx, p.next)
	}
	if refusal, ok := errors.AsType[*statusError](err); ok && refusal.code == http.StatusNotFound && p.number > 1 && p.config.Pagination == ByPage {
		return nil, fmt.Errorf("%w; if that is how this API ends, set source.rest.total.path or follow its links", err)
	} else if err != nil {
		return nil, err
	}
	top, items, err := split(page.body, &p.config)
	if err != nil {
		return nil, fmt.Errorf("%w; it starts with %s", err, p.client.excerpt(page.body))
	}
	if err := p.cache.put(p.run, p.number, *page); err != nil {
		p.warn("pages may be fetched twice, since they cannot be kept in a temporary file: " + err.Error())
	}
	again := len(items) > 0 && slices.EqualFunc(items, p.previous, func(a, b json.RawMessage) bool { return bytes.Equal(a, b) })
	if p.empty++; len(items) > 0 {
		p.empty = 0
	}
	p.previous, p.received = items, p.received+len(items)
	switch p.config.Pagination {
	case ByCursor:
		return p.afterCursor(page, p.cursor(top), again)
	case ByLink:
		return p.afterCursor(page, nextLink(page.links), again)
	case ByOffset, ByPage:
		return p.afterCount(top, again)
	}
	if p.next = nil; nextLink(page.links) != "" {
		p.warn("the response links to a next page, which is not read; set source.rest.pagination=link")
	}
	return items, nil
}

func (p *pager) cursor(top object) string {
	value := top.find(p.config.CursorPath)
	if value == nil && p.number == 1 && len(p.previous) > 0 {
		p.warn(fmt.Sprintf("the first page has nothing at %q; if there are more pages, check source.rest.cursor.path against its keys %s", p.config.CursorPath, top.keys()))
	}
	if string(value) == "false" {
		return ""
	}
	return textOf(value)
}

// afterCursor moves to a cursor or link. again says that the page has the items of the one before.
func (p *pager) afterCursor(page *response, cursor string, again bool) (items []json.RawMessage, err error) {
	gaveIt, c := p.cursors[cursor], &p.config
	switch items = p.previous; {
	case cursor == "":
		p.next = nil
	case gaveIt > 0 && gaveIt < p.number-1:
		return nil, fmt.Errorf("the server leads back to page %d, so that its pages have no end", gaveIt+1)
	case gaveIt > 0 && again:
		if p.next, items = nil, nil; p.number == 2 {
			p.warn("the second page equals the first; if there are more, the server ignores the cursor: check source.rest.cursor.param")
		}
	case gaveIt > 0:
		p.next = nil
	case p.empty >= maxEmptyPages:
		return nil, fmt.Errorf("%d pages in a row are empty and still lead on", maxEmptyPages)
	case c.CursorParam != "":
		p.next = withParam(p.next, c.CursorParam, cursor)
	case c.Pagination == ByCursor && !strings.ContainsAny(cursor, "/?"):
		return nil, fmt.Errorf("the value at %q is not a URL; name the parameter that takes it in source.rest.cursor.param", c.CursorPath)
	default:
		p.next, err = resolve(page.from, cursor)
	}
	p.cursors[cursor] = p.number
	return items, err
}

// afterCount moves to the next offset or page number. A short page is not the end,
// since a server may give fewer items than were asked for.
func (p *pager) afterCount(top object, again bool) ([]json.RawMessage, error) {
	items, c := p.previous, &p.config
	total := -1
	if c.TotalPath != "" && top != nil {
		var err error
		if total, err = strconv.Atoi(textOf(top.find(c.TotalPath))); err != nil {
			return nil, fmt.Errorf("the response has no whole number at %q; check source.rest.total.path against its keys %s", c.TotalPath, top.keys())
		}
	}
	switch {
	case again && (p.number == 2 || c.Pagination == ByOffset || total >= 0):
		return nil, fmt.Errorf("the page equals the one before; check source.rest.%s.param or, if the server repeats its last page, set source.rest.total.path", c.Pagination)
	case again: // the server gives its last page for any number beyond
		p.next, items = nil, nil
	case len(items) == 0 && p.received < total:
		return nil, fmt.Errorf("the page is empty after %d of %d items; the server may limit how far it pages", p.received, total)
	case len(items) == 0, total >= 0 && p.received >= total:
		p.next = nil
	default:
		p.count()
	}
	return items, nil
}
