package rest

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/weir-ingest/weir/fault"
)

const maxRedirects = 10

// response is a successful answer.
type response struct {
	from  *url.URL // after redirects
	links []string
	body  []byte
}

// client makes requests within the rate limit, and repeats them.
type client struct {
	*credentials
	config    Config
	transport http.RoundTripper
	limiter   *rate.Limiter
	// notBefore is what the last Retry-After said. It outlives the task, whose retry must obey it too.
	notBefore atomic.Pointer[time.Time]
}

func newClient(home *url.URL, config Config) *client {
	c := &client{config: config, transport: config.Transport, limiter: rate.NewLimiter(rate.Inf, 1)}
	if c.transport == nil {
		c.transport = &http.Transport{Proxy: http.ProxyFromEnvironment, ForceAttemptHTTP2: true, IdleConnTimeout: 90 * time.Second}
	}
	if config.RequestsPerSecond > 0 {
		c.limiter = rate.NewLimiter(rate.Limit(config.RequestsPerSecond), 1)
	}
	c.credentials = newCredentials(home, config, c.transport)
	c.notBefore.Store(new(time.Time))
	return c
}

func (c *client) close() {
	if c.config.Transport == nil {
		c.transport.(*http.Transport).CloseIdleConnections()
	}
}

func (c *client) get(ctx context.Context, u *url.URL) (*response, error) {
	for tries, pause := 0, time.Duration(0); ; tries++ {
		asked := time.Until(*c.notBefore.Load())
		if asked > c.config.MaxWait {
			return nil, fault.Transient(fmt.Errorf("the server asks to wait %v, which is more than source.rest.max.wait; run again then", asked.Round(time.Second)))
		}
		select {
		case <-time.After(max(pause, asked)):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
		page, err := c.follow(ctx, u)
		if refusal, ok := errors.AsType[*statusError](err); ok && refusal.code == http.StatusUnauthorized && c.forgetToken() {
			page, err = c.follow(ctx, u)
		}
		if !fault.IsTransient(err) || tries >= c.config.Retries {
			return page, err
		}
		pause = c.config.Backoff << min(tries, 5)
	}
}

// follow does the redirects itself: http.Client would tell the next host the API's
// own headers, and the URL as the referrer.
func (c *client) follow(ctx context.Context, u *url.URL) (*response, error) {
	for range maxRedirects {
		if err := c.limiter.Wait(ctx); err != nil {
			return nil, err
		}
		page, moved, err := c.request(ctx, u)
		if err != nil && !c.trusts(u) {
			err = fmt.Errorf("at %s, which is not the API's own address and is sent no credentials: %w", u.Host, err)
		}
		if moved == nil {
			return page, err
		}
		u = moved
	}
	return nil, fmt.Errorf("more than %d redirects", maxRedirects)
}

func (c *client) request(ctx context.Context, u *url.URL) (page *response, moved *url.URL, err error) {
	if u.Scheme != "http" && u.Scheme != "https" {
		return nil, nil, fmt.Errorf("the server points to a URL with the scheme %q", u.Scheme)
	}
	ctx, cancel := context.WithTimeoutCause(ctx, c.config.Timeout, fmt.Errorf("no whole answer within %v (source.rest.timeout)", c.config.Timeout))
	defer cancel()
	req := (&http.Request{Method: http.MethodGet, URL: new(*u), Header: http.Header{"Accept": {"application/json"}, "User-Agent": {"weir"}}}).WithContext(ctx)
	if err := c.apply(req); err != nil {
		return nil, nil, err
	}
	resp, err := c.transport.RoundTrip(req)
	if err != nil {
		return nil, nil, networkError(ctx, err)
	}
	defer resp.Body.Close()
	switch resp.StatusCode {
	case http.StatusOK, http.StatusNonAuthoritativeInfo, http.StatusPartialContent:
	case http.StatusNoContent:
		return &response{from: u, links: resp.Header.Values("Link")}, nil, nil
	default:
		if location := resp.Header.Get("Location"); resp.StatusCode/100 == 3 && location != "" {
			moved, err = resolve(u, location)
			return nil, moved, err
		}
		start, _ := io.ReadAll(io.LimitReader(resp.Body, excerptWindow)) // the status is the news
		return nil, nil, c.refused(resp, start)
	}
	body, err := io.ReadAll(io.LimitReader(resp.Body, c.config.MaxPageBytes+1))
	switch {
	case err != nil:
		return nil, nil, networkError(ctx, err)
	case int64(len(body)) > c.config.MaxPageBytes:
		return nil, nil, fmt.Errorf("the response is larger than %d bytes; lower source.rest.page.size, or raise source.limits.page.bytes", c.config.MaxPageBytes)
	case len(body) == 0:
		return nil, nil, fmt.Errorf("the server answered %d with an empty body, which is not JSON", resp.StatusCode)
	}
	return &response{from: u, links: resp.Header.Values("Link"), body: body}, nil, nil
}

func resolve(base *url.URL, reference string) (*url.URL, error) {
	u, err := base.Parse(reference)
	if err != nil { // it quotes the reference
		return nil, errors.New("the server points to something that is not a URL")
	}
	return u, nil
}

func networkError(ctx context.Context, err error) error {
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return fault.Fatal(err)
	}
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return fault.Transient(err)
}

// statusError is an answer that is neither a page nor a redirect.
type statusError struct {
	code    int
	excerpt string
}

func (e *statusError) Error() string {
	message := fmt.Sprintf("the server answered %d %s: %s", e.code, http.StatusText(e.code), e.excerpt)
	if e.code == http.StatusUnauthorized || e.code == http.StatusForbidden {
		message += "; check the credentials"
	}
	return message
}

func (c *client) refused(resp *http.Response, body []byte) error {
	err := &statusError{resp.StatusCode, c.excerpt(body)}
	until, told := retryAfter(resp.Header)
	// Some APIs answer 403 at their rate limit.
	if !passing(resp.StatusCode) && (!told || resp.StatusCode != http.StatusForbidden) {
		return err
	}
	c.notBefore.Store(&until)
	return fault.Transient(err)
}

func passing(status int) bool {
	return status == http.StatusRequestTimeout || status == http.StatusTooManyRequests || status >= 500 && status != http.StatusNotImplemented
}

// retryAfter reads seconds or a date, which is by the server's clock.
func retryAfter(h http.Header) (until time.Time, ok bool) {
	text := h.Get("Retry-After")
	if seconds, err := strconv.ParseFloat(text, 64); err == nil && seconds >= 0 {
		return time.Now().Add(time.Duration(min(seconds, 1e9) * float64(time.Second))), true
	}
	until, err := http.ParseTime(text)
	if now, dateErr := http.ParseTime(h.Get("Date")); err == nil && dateErr == nil {
		until = time.Now().Add(until.Sub(now))
	}
	return until, err == nil
}
