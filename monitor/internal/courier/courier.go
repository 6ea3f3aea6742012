// Package courier takes an agent's news to its centre.
package courier

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weir-ingest/weir/monitor/internal/history"
	"github.com/weir-ingest/weir/monitor/internal/wire"
)

const (
	maxLetters = 100
	maxRequest = 4 << 20 // unless one letter is larger
	maxPause   = 30 * time.Second
	// redial is how long an address is used before its name is looked up again.
	redial = time.Minute
)

// Courier sends datagrams, and empties the outbox. No method but Close waits.
type Courier struct {
	centre *url.URL
	token  string
	store  *history.Store
	warn   func(error)
	client http.Client

	news    chan history.News
	posted  chan struct{}
	closing chan struct{}
	emptied chan struct{} // closed after the last try
	failing atomic.Bool
	cancel  context.CancelFunc
	running sync.WaitGroup
}

// Start returns a courier at work. warn hears of each try to deliver letters, with nil if it went well.
func Start(centre *url.URL, token string, store *history.Store, warn func(error)) *Courier {
	ctx, cancel := context.WithCancel(context.Background())
	c := &Courier{
		centre: centre, token: token, store: store, warn: warn, cancel: cancel,
		news: make(chan history.News, 1024), posted: make(chan struct{}, 1), closing: make(chan struct{}), emptied: make(chan struct{}),
		client: http.Client{
			Timeout: time.Minute, Transport: &http.Transport{Proxy: http.ProxyFromEnvironment},
			// A redirect would turn the POST into a GET, which succeeds and delivers nothing.
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
	}
	c.running.Go(func() { c.sendDatagrams(ctx) })
	c.running.Go(func() { c.sendLetters(ctx) })
	return c
}

// Tell sends news as datagrams, or drops it.
func (c *Courier) Tell(news history.News) {
	select {
	case c.news <- news:
	default:
	}
}

// Letter returns news as a letter for the outbox.
func (c *Courier) Letter(news history.News) (history.Letter, error) {
	if news.Empty() {
		return history.Letter{}, nil
	}
	body, err := wire.Letter(news)
	return history.Letter{Centre: c.centre.String(), Body: body}, err
}

// Posted says that the outbox has a new letter.
func (c *Courier) Posted() {
	select {
	case c.posted <- struct{}{}:
	default:
	}
}

// Close gives a centre that is not known to be failing so long to take the last letters.
func (c *Courier) Close(linger time.Duration) {
	close(c.closing)
	if !c.failing.Load() {
		select {
		case <-c.emptied:
		case <-time.After(linger):
		}
	}
	c.cancel()
	c.running.Wait()
	c.client.CloseIdleConnections()
}

func (c *Courier) sendDatagrams(ctx context.Context) {
	port := c.centre.Port()
	if port == "" {
		port = map[string]string{"http": "80", "https": "443"}[c.centre.Scheme]
	}
	for ctx.Err() == nil {
		conn, err := new(net.Dialer).DialContext(ctx, "udp", c.address(ctx, port))
		if err != nil { // the letters' error says why
			select {
			case <-time.After(time.Second):
			case <-ctx.Done():
			}
			continue
		}
		c.sendOn(ctx, conn)
		_ = conn.Close()
	}
}

// address prefers IPv4, as a listener does: a datagram to the wrong family would vanish unnoticed.
func (c *Courier) address(ctx context.Context, port string) string {
	host := c.centre.Hostname()
	if ips, err := net.DefaultResolver.LookupIP(ctx, "ip4", host); err == nil {
		host = ips[0].String()
	}
	return net.JoinHostPort(host, port)
}

func (c *Courier) sendOn(ctx context.Context, conn net.Conn) {
	for stale := time.After(redial); ; {
		select {
		case news := <-c.news:
			for range len(c.news) {
				news.Add(<-c.news)
			}
			for _, datagram := range wire.Datagrams(c.token, news) {
				_, _ = conn.Write(datagram) // they may be lost
			}
		case <-stale:
			return
		case <-ctx.Done():
			return
		}
	}
}

func (c *Courier) sendLetters(ctx context.Context) {
	defer close(c.emptied)
	var retry <-chan time.Time
	for pause, last := time.Duration(0), false; !last; {
		select {
		case <-c.posted:
		case <-retry:
		case <-c.closing:
			last = true
		}
		err := c.deliver(ctx)
		if ctx.Err() != nil {
			return
		}
		c.failing.Store(err != nil)
		if c.warn(err); err == nil {
			pause, retry = 0, nil
		} else {
			pause = min(maxPause, 2*pause+250*time.Millisecond)
			retry = time.After(pause)
		}
	}
}

func (c *Courier) deliver(ctx context.Context) error {
	for {
		letters, err := c.store.Outbox(ctx, c.centre.String(), maxLetters)
		if err != nil || len(letters) == 0 {
			return err
		}
		var body strings.Builder
		var last history.Letter
		for _, letter := range letters {
			if body.Len() > 0 && body.Len()+len(letter.Body) > maxRequest {
				break
			}
			body.WriteString(letter.Body)
			last = letter
		}
		if err := c.post(ctx, body.String()); err != nil {
			return fmt.Errorf("the centre at %s: %w; results wait in the history until it takes them", c.centre.Host, err)
		}
		if err := c.store.Delivered(ctx, last); err != nil {
			return err
		}
	}
}

func (c *Courier) post(ctx context.Context, body string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.centre.JoinPath(wire.Path).String(), strings.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/jsonl")
	if c.token != "" {
		request.Header.Set("Authorization", "Bearer "+c.token)
	}
	response, err := c.client.Do(request)
	if err != nil {
		return errors.Unwrap(err)
	}
	defer response.Body.Close()
	// A 200 is some other server's page, and must not empty the outbox.
	if response.StatusCode != http.StatusNoContent {
		text, _ := io.ReadAll(io.LimitReader(response.Body, 200))
		return fmt.Errorf("%s: %q", response.Status, strings.TrimSpace(string(text)))
	}
	return nil
}
