package monitor

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/weir-ingest/weir/monitor/internal/history"
	"github.com/weir-ingest/weir/monitor/internal/web"
	"github.com/weir-ingest/weir/monitor/internal/wire"
)

// Handler serves the dashboard, the JSON API under /api/v1 and /metrics. With a
// controller, which may be nil, it also shows a scheduler's jobs and lets operators
// steer them. Links are relative, so it can stand behind http.StripPrefix.
//
// With Config.Token each request must bear the token, or give it as a password. Without
// one it answers only requests from this host to a loopback name.
func (m *Monitor) Handler(controller Controller) http.Handler {
	site := &web.Site{Store: m.store, Token: m.config.Token}
	if controller != nil {
		site.Control = func(job, action string) error { return controller.Control(job, Action(action)) }
		site.Scheduled = func() (jobs []web.Scheduled) {
			for _, j := range controller.Jobs() {
				jobs = append(jobs, web.Scheduled{Name: j.Name, Schedule: j.Schedule, Next: j.Next, State: string(j.State), Error: j.Error})
			}
			return jobs
		}
	}
	return site.Handler()
}

// ServerConfig adjusts Listen. The zero ServerConfig is plain HTTP with no scheduler.
type ServerConfig struct {
	Controller Controller
	TLS        *tls.Config
}

// Listen makes the monitor a centre until Close: it serves Handler at a TCP address, and
// takes agents' datagrams at the same UDP address. Beyond loopback it needs Config.Token.
func (m *Monitor) Listen(address string, config ServerConfig) (net.Addr, error) {
	at, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return nil, err
	}
	if !at.IP.IsLoopback() && m.config.Token == "" {
		return nil, fmt.Errorf("%s can be reached from other hosts: %w", address, ErrNoToken)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	select {
	case <-m.closing:
		return nil, net.ErrClosed
	default:
	}
	listener, packets, err := listenBoth(at)
	if err != nil {
		return nil, err
	}
	s := &server{packets: packets, http: &http.Server{
		Handler: m.Handler(config.Controller), ReadHeaderTimeout: 10 * time.Second, ReadTimeout: time.Minute, IdleTimeout: 5 * time.Minute,
		ErrorLog: slog.NewLogLogger(m.config.Logger.Handler(), slog.LevelWarn),
	}}
	if config.TLS != nil {
		listener = tls.NewListener(listener, config.TLS)
	}
	s.running.Go(func() {
		if err := s.http.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			m.note("serving", err)
		}
	})
	arrived := make(chan history.News, maxWaiting)
	s.running.Go(func() { m.readDatagrams(packets, arrived) })
	s.running.Go(func() { m.storeDatagrams(arrived) })
	m.servers = append(m.servers, s)
	return listener.Addr(), nil
}

// ErrNoToken is Listen's refusal of an address beyond loopback.
var ErrNoToken = errors.New("serving there needs a token")

// maxWaiting is how many datagrams may wait for the history. More are dropped.
const maxWaiting = 1 << 14

type server struct {
	http    *http.Server
	packets net.PacketConn
	running sync.WaitGroup
}

func (s *server) close() {
	ctx, cancel := context.WithTimeout(context.Background(), closeWait)
	defer cancel()
	_ = s.http.Shutdown(ctx) // requests that take longer are cut off
	_, _ = s.http.Close(), s.packets.Close()
	s.running.Wait()
}

// listenBoth tries several ports if any will do, since one that is free for TCP may not be for UDP.
func listenBoth(at *net.TCPAddr) (net.Listener, net.PacketConn, error) {
	for try := 0; ; try++ {
		listener, err := net.ListenTCP("tcp", at)
		if err != nil {
			return nil, nil, err
		}
		packets, err := net.ListenUDP("udp", &net.UDPAddr{IP: at.IP, Zone: at.Zone, Port: listener.Addr().(*net.TCPAddr).Port})
		if err == nil {
			_ = packets.SetReadBuffer(4 << 20) // a smaller one only drops more
			return listener, packets, nil
		}
		if _ = listener.Close(); at.Port != 0 || try == 10 {
			return nil, nil, err
		}
	}
}

func (m *Monitor) readDatagrams(packets net.PacketConn, arrived chan<- history.News) {
	defer close(arrived)
	buffer := make([]byte, wire.MaxDatagram)
	for {
		n, from, err := packets.ReadFrom(buffer)
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			continue
		}
		news, err := wire.ReadDatagram(m.config.Token, buffer[:n])
		if err != nil {
			m.note("datagrams", fmt.Errorf("from %s: %w; more such are dropped in silence", from, err))
			continue
		}
		select {
		case arrived <- news:
		default:
		}
	}
}

// storeDatagrams writes all that has arrived in one transaction, ten times a second at most.
func (m *Monitor) storeDatagrams(arrived <-chan history.News) {
	for news := range arrived {
		for range len(arrived) {
			news.Add(<-arrived)
		}
		m.note("receiving", m.store.Receive(context.Background(), time.Now(), news))
		select {
		case <-time.After(100 * time.Millisecond):
		case <-m.closing:
		}
	}
}
