package rest

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/weir-ingest/weir/record"
)

// Pagination says how one page leads to the next.
type Pagination string

const (
	// OnePage makes one request.
	OnePage Pagination = "none"
	// ByCursor follows a token or a URL in the body, until there is none or it repeats.
	ByCursor Pagination = "cursor"
	// ByOffset asks for the items after those received, until a page is empty.
	ByOffset Pagination = "offset"
	// ByPage counts pages, until one is empty.
	ByPage Pagination = "page"
	// ByLink follows the Link header's rel="next" (RFC 8288).
	ByLink Pagination = "link"
)

// Config configures a Source. The zero Config reads one page, whose body is the
// records. A path is keys joined by dots.
type Config struct {
	Dataset  string `key:"extract.table.name" doc:"The dataset that the rows belong to. The default is the job's name."`
	Records  string `key:"source.records.path" doc:"The keys, joined by dots, under which a page holds its records; by default the page is the records."`
	Encoding string `key:"source.encoding" doc:"The encoding of text without a byte-order mark, such as windows-1252; UTF-8 by default."`
	// Schema declares the types of some or all columns. Others are inferred.
	Schema *record.Schema
	// Times names columns that must hold times; see format.Input.
	Times []string

	Pagination  Pagination `key:"source.rest.pagination" enum:"none,cursor,offset,page,link" doc:"How one page leads to the next; by default there is one page."`
	CursorPath  string     `key:"source.rest.cursor.path" doc:"Where a page holds the cursor or the URL of the next; cursor pagination needs it."`
	CursorParam string     `key:"source.rest.cursor.param" doc:"The parameter that takes the cursor; by default the cursor is the next page's URL."`
	OffsetParam string     `key:"source.rest.offset.param" doc:"The parameter that takes the number of items to skip; offset by default."`
	PageParam   string     `key:"source.rest.page.param" doc:"The parameter that takes the page's number; page by default."`
	ZeroBased   bool       `key:"source.rest.page.zero.based" doc:"Whether the first page's number is 0; by default it is 1."`
	TotalPath   string     `key:"source.rest.total.path" doc:"Where a page holds the number of all items, at which offset and page pagination end; by default they end at an empty page."`
	PageSize    int        `key:"source.rest.page.size" doc:"How many items to ask for; by default the server chooses."`
	SizeParam   string     `key:"source.rest.page.size.param" doc:"The parameter that takes the page size; limit by default."`

	SinceField string        `key:"extract.delta.fields" doc:"The path within an item of the number or time that grows as items are added or changed; by default each run reads all items and replaces the dataset."`
	SinceParam string        `key:"source.rest.incremental.param" doc:"The parameter that asks for items from a value of extract.delta.fields on; by default all are fetched, and the old ones left out."`
	Start      string        `key:"source.rest.incremental.start" doc:"The incremental parameter's value in the first run; by default it is not sent."`
	LookBack   time.Duration `key:"source.rest.incremental.lookback" doc:"How far behind the greatest value an item may still appear, a number counting as seconds; 0 by default, which covers ties."`
	Key        []string      `key:"extract.primary.key.fields" doc:"The paths that identify an item at the watermark; by default its whole content does."`

	Token        string            `key:"source.rest.auth.token" secret:"true" doc:"A bearer token; none by default."`
	User         string            `key:"source.conn.username" doc:"The user for basic authentication; by default the URL's."`
	Password     string            `key:"source.conn.password" secret:"true" doc:"The password for basic authentication; by default the URL's."`
	APIKey       string            `key:"source.rest.auth.api.key" secret:"true" doc:"An API key; none by default."`
	APIKeyHeader string            `key:"source.rest.auth.api.key.header" doc:"The header that takes the API key; X-API-Key by default."`
	APIKeyParam  string            `key:"source.rest.auth.api.key.param" doc:"The parameter that takes the API key; by default it goes in a header."`
	TokenURL     string            `key:"source.rest.auth.token.url" secret:"true" doc:"The token endpoint for OAuth2 client credentials; none by default."`
	ClientID     string            `key:"source.conn.client.id" doc:"The OAuth2 client's id, which a token endpoint needs."`
	ClientSecret string            `key:"source.conn.client.secret" secret:"true" doc:"The OAuth2 client's secret; none by default."`
	Scopes       []string          `key:"source.rest.auth.scopes" doc:"The OAuth2 scopes to ask for; none by default."`
	Headers      map[string]string `key:"source.rest.header." secret:"true" doc:"Further request headers, by name, which are treated as credentials; none by default."`

	Timeout           time.Duration `key:"source.rest.timeout" doc:"How long one request may take, body included; a minute by default."`
	RequestsPerSecond float64       `key:"source.rest.requests.per.second" doc:"The most requests in a second; by default there is no limit."`
	Retries           int           `key:"source.rest.retries" doc:"How often a request is repeated after 408, 429, 5xx or a network failure; 4 by default, never if negative."`
	Backoff           time.Duration `key:"source.rest.backoff" doc:"The pause before the first repeat, which doubles up to 32 times that; 1 s by default."`
	MaxWait           time.Duration `key:"source.rest.max.wait" doc:"The longest Retry-After that is waited for, beyond which the run fails; 15 minutes by default."`
	// Transport makes the requests, such as with a client certificate. The default is like http.DefaultTransport.
	Transport http.RoundTripper

	MaxPageBytes int64 `key:"source.limits.page.bytes" unit:"bytes" doc:"The largest response, decompressed. The default is 64MiB."`
	CacheBytes   int64 `key:"source.rest.cache.bytes" unit:"bytes" doc:"How much of a run's pages a temporary file keeps, so that they are not fetched twice; 1GiB by default, none if negative."`
	MaxDepth     int   `key:"source.limits.depth" doc:"The deepest nesting of values. The default is 100."`
	MaxColumns   int   `key:"source.limits.columns" doc:"The most columns, at all depths together. The default is 10000."`
}

func (c Config) withDefaults() Config {
	c.Pagination = Pagination(strings.ToLower(string(cmp.Or(c.Pagination, OnePage))))
	c.OffsetParam, c.PageParam, c.SizeParam = cmp.Or(c.OffsetParam, "offset"), cmp.Or(c.PageParam, "page"), cmp.Or(c.SizeParam, "limit")
	c.Token, c.APIKey, c.APIKeyHeader = strings.TrimSpace(c.Token), strings.TrimSpace(c.APIKey), cmp.Or(c.APIKeyHeader, "X-API-Key")
	c.Timeout, c.Backoff, c.MaxWait = cmp.Or(c.Timeout, time.Minute), cmp.Or(c.Backoff, time.Second), cmp.Or(c.MaxWait, 15*time.Minute)
	c.Retries, c.MaxPageBytes, c.CacheBytes = cmp.Or(c.Retries, 4), cmp.Or(c.MaxPageBytes, 64<<20), cmp.Or(c.CacheBytes, 1<<30)
	return c
}

// check returns all that is wrong with a Config that has its defaults.
func (c Config) check() error {
	var problems []error
	refuse := func(wrong bool, message string, args ...any) {
		if wrong {
			problems = append(problems, fmt.Errorf(message, args...))
		}
	}
	counted := c.Pagination == ByOffset || c.Pagination == ByPage
	refuse(!counted && c.Pagination != OnePage && c.Pagination != ByCursor && c.Pagination != ByLink,
		"source.rest.pagination: %q is not one of none, cursor, offset, page and link", c.Pagination)
	refuse(c.Pagination == ByCursor && c.CursorPath == "", "cursor pagination needs source.rest.cursor.path")
	refuse(c.Pagination != ByCursor && c.CursorPath+c.CursorParam != "", "source.rest.cursor.path and .param need source.rest.pagination=cursor")
	refuse(!counted && c.TotalPath != "", "source.rest.total.path needs source.rest.pagination=offset or page")
	refuse(c.Records == "" && c.CursorPath+c.TotalPath != "", "a page that holds a cursor or a total needs source.records.path to say where its records are")
	refuse(c.SinceField == "" && (c.SinceParam != "" || c.LookBack != 0), "source.rest.incremental.param and .lookback need extract.delta.fields")
	refuse(c.SinceParam == "" && c.Start != "", "source.rest.incremental.start needs source.rest.incremental.param")
	refuse((c.TokenURL == "") != (c.ClientID == "") || c.TokenURL == "" && c.ClientSecret != "", "OAuth2 needs both source.rest.auth.token.url and source.conn.client.id")
	refuse(c.Token != "" && c.TokenURL != "" || c.User+c.Password != "" && c.Token+c.TokenURL != "",
		"only one of source.rest.auth.token, source.rest.auth.token.url and a user can be set")
	refuse(c.Timeout < 0 || c.Backoff < 0 || c.MaxWait < 0 || c.LookBack < 0 || c.PageSize < 0 || c.MaxPageBytes < 0 || !(c.RequestsPerSecond >= 0),
		"a time, size or rate of the REST source is negative")
	for name, values := range c.header() {
		refuse(!httpguts.ValidHeaderFieldName(name), "a header's name has a character that HTTP forbids, such as a colon or a space")
		refuse(!httpguts.ValidHeaderFieldValue(values[0]), "the value of the header %s has a character that HTTP forbids, such as a line break", name)
	}
	return errors.Join(problems...)
}

// header returns the headers that only the API's own host is sent.
func (c Config) header() http.Header {
	req := http.Request{Header: http.Header{}}
	for name, value := range c.Headers {
		req.Header.Set(name, value)
	}
	if c.APIKey != "" && c.APIKeyParam == "" {
		req.Header.Set(c.APIKeyHeader, c.APIKey)
	}
	if c.Token != "" {
		req.Header.Set("Authorization", "Bearer "+c.Token)
	}
	if c.User+c.Password != "" {
		req.SetBasicAuth(c.User, c.Password)
	}
	return req.Header
}
