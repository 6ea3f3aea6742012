package ftp

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"path"
	"sync"

	"github.com/jlaffaye/ftp"

	"github.com/weir-ingest/weir/internal/remote"
)

const implicitPort = "990"

// session is a control connection that is logged in, and its data connection.
type session struct {
	*ftp.ServerConn
	home   string
	ctx    context.Context // of its borrower
	unbind func() bool     // reports whether the session outlived ctx

	mu            sync.Mutex
	control, data net.Conn
}

// bind has ctx cut the session's connections, since the client takes no context.
func (s *session) bind(ctx context.Context) {
	s.ctx, s.unbind = ctx, context.AfterFunc(ctx, s.cut)
}

func (s *session) cut() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, conn := range []net.Conn{s.control, s.data} {
		if conn != nil {
			_ = conn.Close() // it may be closed already
		}
	}
}

func (s *session) end() {
	s.unbind()
	s.cut()
}

func (s *session) path(u *url.URL, name string) string {
	full := remote.Path(u, name)
	if path.IsAbs(full) {
		return full
	}
	return path.Join(s.home, full)
}

func dial(ctx context.Context, u *url.URL, c Config) (_ *session, err error) {
	s, port := new(session), "21"
	var secure *tls.Config
	options := []ftp.DialOption{ftp.DialWithDialFunc(func(network, address string) (net.Conn, error) {
		conn, err := remote.NewDialer(c.Timeout).DialContext(s.ctx, network, address)
		if err != nil {
			return nil, err
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		first := s.control == nil
		if first {
			s.control = conn
		} else {
			s.data = conn
		}
		if err := s.ctx.Err(); err != nil { // too late for cut
			return nil, err
		}
		// With a dial function, the client leaves all TLS but AUTH TLS to it.
		if secure != nil && (c.ImplicitTLS || !first) {
			return tls.Client(conn, secure), nil
		}
		return conn, nil
	})}
	if u.Scheme == "ftps" {
		if secure, err = c.tls(u.Hostname()); err != nil {
			return nil, err
		}
		option := ftp.DialWithExplicitTLS(secure)
		if c.ImplicitTLS {
			option, port = ftp.DialWithTLS(secure), implicitPort
		}
		options = append(options, option)
	}
	s.bind(ctx)
	if s.ServerConn, err = ftp.Dial(remote.Address(u, port), options...); err == nil {
		err = s.Login(c.User, c.Password)
	}
	if err == nil {
		s.home, err = s.CurrentDir()
	}
	if err != nil {
		s.end()
		return nil, fmt.Errorf("logging in as %s: %w", c.User, err)
	}
	return s, nil
}

func (c Config) tls(host string) (*tls.Config, error) {
	// Servers ask that data connections resume the control connection's TLS session.
	config := &tls.Config{ServerName: host, InsecureSkipVerify: c.Insecure, ClientSessionCache: tls.NewLRUClientSessionCache(1)}
	if c.CAFile == "" {
		return config, nil
	}
	text, err := os.ReadFile(c.CAFile)
	if err != nil {
		// A missing local file must not pass for one that is missing on the server.
		return nil, errors.New("source.conn.tls.ca.file: " + err.Error())
	}
	if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(text) {
		return nil, fmt.Errorf("source.conn.tls.ca.file: %s holds no PEM certificate", c.CAFile)
	}
	return config, nil
}
