package sftp

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/pkg/sftp"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/weir-ingest/weir/internal/remote"
)

type session struct {
	*sftp.Client
	conn  *ssh.Client
	ended chan struct{}
}

func (s *session) lost() bool {
	select {
	case <-s.ended:
		return true
	default:
		return false
	}
}

func (s *session) close() {
	_ = s.conn.Close() // it may be lost already
	<-s.ended
}

// keepAlive has the server speak while a slow sink holds a file open, until the session ends.
func (s *session) keepAlive(every time.Duration) {
	for {
		select {
		case <-time.After(every):
			_, _, _ = s.conn.SendRequest("keepalive@openssh.com", true, nil) // a lost connection ends the session
		case <-s.ended:
			return
		}
	}
}

func dial(ctx context.Context, address string, c Config) (*session, error) {
	config, err := c.client()
	if err != nil {
		// A missing local file must not pass for one that is missing on the server.
		return nil, errors.New(err.Error())
	}
	dialer := remote.NewDialer(c.Timeout)
	s, err := handshake(ctx, dialer, address, config)
	// A server has keys of several types, and may have shown another than the known one.
	if mismatch, ok := errors.AsType[*knownhosts.KeyError](err); ok && len(mismatch.Want) > 0 {
		config.HostKeyAlgorithms = algorithms(mismatch.Want)
		second, secondErr := handshake(ctx, dialer, address, config)
		if _, lacking := errors.AsType[*ssh.AlgorithmNegotiationError](secondErr); !lacking {
			s, err = second, secondErr
		}
	}
	return s, err
}

func algorithms(keys []knownhosts.KnownKey) (names []string) {
	for _, known := range keys {
		if known.Key.Type() == ssh.KeyAlgoRSA {
			names = append(names, ssh.KeyAlgoRSASHA512, ssh.KeyAlgoRSASHA256)
		}
		names = append(names, known.Key.Type())
	}
	return names
}

func handshake(ctx context.Context, dialer remote.Dialer, address string, config *ssh.ClientConfig) (*session, error) {
	tcp, err := dialer.DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { _ = tcp.Close() })()
	conn, channels, requests, err := ssh.NewClientConn(tcp, address, config)
	if err != nil {
		return nil, err
	}
	s := &session{conn: ssh.NewClient(conn, channels, requests), ended: make(chan struct{})}
	if s.Client, err = sftp.NewClient(s.conn); err != nil {
		_ = s.conn.Close() // the first error says more
		return nil, err
	}
	go func() {
		_ = s.Wait() // the calls under way get the cause
		_ = s.conn.Close()
		close(s.ended)
	}()
	go s.keepAlive(time.Duration(dialer) / 4)
	return s, nil
}

func (c Config) client() (_ *ssh.ClientConfig, err error) {
	config := &ssh.ClientConfig{User: c.User, HostKeyCallback: ssh.InsecureIgnoreHostKey()}
	if !c.Insecure {
		if config.HostKeyCallback, err = c.verifier(); err != nil {
			return nil, fmt.Errorf("%w; set source.conn.known.hosts to a file with the server's host key", err)
		}
	}
	if c.PrivateKey != "" {
		signer, err := c.signer()
		if err != nil {
			return nil, fmt.Errorf("%w; check source.conn.private.key and source.conn.private.key.passphrase", err)
		}
		config.Auth = append(config.Auth, ssh.PublicKeys(signer))
	}
	if c.Password != "" {
		// Some servers take a password only as the answer to a question.
		config.Auth = append(config.Auth, ssh.Password(c.Password), ssh.KeyboardInteractive(func(_, _ string, questions []string, _ []bool) ([]string, error) {
			return slices.Repeat([]string{c.Password}, len(questions)), nil
		}))
	}
	return config, nil
}

func (c Config) signer() (ssh.Signer, error) {
	text, err := os.ReadFile(c.PrivateKey)
	if err != nil {
		// The path is left out, in case it is the key itself.
		return nil, fmt.Errorf("reading the private key's file: %w", errors.Unwrap(err))
	}
	if c.Passphrase != "" {
		return ssh.ParsePrivateKeyWithPassphrase(text, []byte(c.Passphrase))
	}
	return ssh.ParsePrivateKey(text)
}

func (c Config) verifier() (ssh.HostKeyCallback, error) {
	file := c.KnownHosts
	if file == "" {
		home, err := os.UserHomeDir()
		if err != nil {
			return nil, err
		}
		file = filepath.Join(home, ".ssh", "known_hosts")
	}
	verify, err := knownhosts.New(file)
	return func(host string, address net.Addr, key ssh.PublicKey) error {
		if err := verify(host, address, key); err != nil {
			return fmt.Errorf("%w: the server shows the host key %s %s; if its owner confirms that, put the key in %s (source.conn.known.hosts)",
				err, key.Type(), ssh.FingerprintSHA256(key), file)
		}
		return nil
	}, err
}
