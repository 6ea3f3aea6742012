package sftp_test

import (
	"context"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"testing"
	"time"

	pkgsftp "github.com/pkg/sftp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/weir-ingest/weir/fault"
	"github.com/weir-ingest/weir/internal/placetest"
	"github.com/weir-ingest/weir/internal/testenv"
	"github.com/weir-ingest/weir/storage"
	"github.com/weir-ingest/weir/storage/sftp"
	"github.com/weir-ingest/weir/weirtest"
)

func Example() {
	inbox, err := sftp.New("sftp://etl@files.example.com/~/outgoing", sftp.Config{PrivateKey: "id_ed25519"})
	if err != nil {
		log.Fatal(err)
	}
	defer inbox.Close()
	fmt.Println(inbox) // for a file source
	// Output: sftp://etl@files.example.com/~/outgoing
}

const password = "hunter2"

func newKey(t *testing.T) (ed25519.PrivateKey, ssh.Signer) {
	_, private, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	signer, err := ssh.NewSignerFromKey(private)
	require.NoError(t, err)
	return private, signer
}

func write(t *testing.T, text string) string {
	file := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(file, []byte(text), 0o600))
	return file
}

// server is in process, and has two host keys, of which clients prefer the unknown one.
type server struct {
	*placetest.Relay
	home    string
	hostKey ssh.PublicKey
	userKey ed25519.PrivateKey
}

func serve(t *testing.T) server {
	userKey, user := newKey(t)
	_, host := newKey(t)
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	other, err := ssh.NewSignerFromKey(private)
	require.NoError(t, err)
	admit := func(ok bool) (*ssh.Permissions, error) {
		if !ok {
			return nil, errors.New("refused")
		}
		return nil, nil
	}
	config := &ssh.ServerConfig{
		PasswordCallback: func(_ ssh.ConnMetadata, given []byte) (*ssh.Permissions, error) {
			return admit(string(given) == password)
		},
		PublicKeyCallback: func(_ ssh.ConnMetadata, key ssh.PublicKey) (*ssh.Permissions, error) {
			return admit(ssh.FingerprintSHA256(key) == ssh.FingerprintSHA256(user.PublicKey()))
		},
	}
	config.AddHostKey(other)
	config.AddHostKey(host)
	home := t.TempDir()
	address := placetest.Serve(t, func(conn net.Conn) {
		_, channels, requests, err := ssh.NewServerConn(conn, config)
		if err != nil {
			return
		}
		go ssh.DiscardRequests(requests)
		for asked := range channels {
			if channel, requests, err := asked.Accept(); err == nil {
				_ = (<-requests).Reply(true, nil) // to the request for the subsystem
				files, _ := pkgsftp.NewServer(channel, pkgsftp.ReadOnly(), pkgsftp.WithServerWorkingDirectory(home))
				_ = files.Serve()
			}
		}
	})
	return server{placetest.NewRelay(t, address), home, host.PublicKey(), userKey}
}

func (s server) knowing(t *testing.T, key ssh.PublicKey) string {
	return write(t, knownhosts.Line([]string{s.Address}, key))
}

func (s server) open(t *testing.T, c sftp.Config) *sftp.Reader {
	return open(t, "sftp://weir@"+s.Address+"/~", c)
}

func open(t *testing.T, location string, c sftp.Config) *sftp.Reader {
	place, err := sftp.New(location, c)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, place.Close()) })
	return place
}

func list(ctx context.Context, place storage.Reader) error {
	return place.List(ctx, ".", true, func(storage.Info) error { return nil })
}

func fillWithLinks(t *testing.T, dir string) map[string][]byte {
	files := placetest.Fill(t, dir)
	for link, target := range map[string]string{"link": "lines.txt", "loop": ".", "dangling": "nowhere"} {
		require.NoError(t, os.Symlink(target, filepath.Join(dir, link)))
	}
	files["link"] = files["lines.txt"]
	return files
}

func TestConformsInProcess(t *testing.T) {
	s := serve(t)
	place := s.open(t, sftp.Config{Password: password, KnownHosts: s.knowing(t, s.hostKey)})
	require.NoError(t, weirtest.CheckReader(t.Context(), place, fillWithLinks(t, s.home)))
}

func TestConformsOnOpenSSH(t *testing.T) {
	u, err := url.Parse(testenv.Var(t, "SFTP"))
	require.NoError(t, err)
	u = u.JoinPath(rand.Text())
	defer os.RemoveAll(u.Path)
	place := open(t, u.String(), sftp.Config{PrivateKey: testenv.Var(t, "SFTP_KEY"), KnownHosts: testenv.Var(t, "SFTP_KNOWN_HOSTS")})
	require.NoError(t, weirtest.CheckReader(t.Context(), place, fillWithLinks(t, u.Path)))
}

func TestLoggingIn(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	s := serve(t)
	_, stranger := newKey(t)
	block, err := ssh.MarshalPrivateKeyWithPassphrase(s.userKey, "", []byte(password))
	require.NoError(t, err)
	key, known := string(pem.EncodeToMemory(block)), s.knowing(t, s.hostKey)
	for name, test := range map[string]struct {
		config sftp.Config
		want   string
	}{
		"key and passphrase":  {sftp.Config{PrivateKey: write(t, key), Passphrase: password, KnownHosts: known}, ""},
		"any host key":        {sftp.Config{Password: password, Insecure: true}, ""},
		"no known hosts":      {sftp.Config{Password: password}, "source.conn.known.hosts"},
		"unknown host":        {sftp.Config{Password: password, KnownHosts: write(t, "")}, "key is unknown"},
		"changed host key":    {sftp.Config{Password: password, KnownHosts: s.knowing(t, stranger.PublicKey())}, ssh.FingerprintSHA256(s.hostKey)},
		"wrong password":      {sftp.Config{Password: password + "!", KnownHosts: known}, "unable to authenticate"},
		"no passphrase":       {sftp.Config{PrivateKey: write(t, key), KnownHosts: known}, "passphrase"},
		"key instead of file": {sftp.Config{PrivateKey: key, KnownHosts: known}, "source.conn.private.key"},
	} {
		t.Run(name, func(t *testing.T) {
			err := list(t.Context(), s.open(t, test.config))
			if test.want == "" {
				require.NoError(t, err)
				return
			}
			require.ErrorContains(t, err, test.want)
			assert.False(t, fault.IsTransient(err))
			assert.NotErrorIs(t, err, fs.ErrNotExist)
			assert.NotRegexp(t, password+"|BEGIN", err.Error())
		})
	}
}

func TestALostConnectionIsTransientAndIsMadeAgain(t *testing.T) {
	s := serve(t)
	placetest.Fill(t, s.home)
	place := s.open(t, sftp.Config{Password: password, Insecure: true})
	file, err := place.Open(t.Context(), "large.bin")
	require.NoError(t, err)
	defer file.Close()
	require.NoError(t, list(t.Context(), place))
	assert.Equal(t, 1, s.Cut())
	_, err = file.ReadAt(make([]byte, 10), 0)
	assert.True(t, fault.IsTransient(err), err)
	assert.NotErrorIs(t, err, io.EOF)
	assert.NoError(t, list(t.Context(), place))
}

func TestASilentServer(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	location := "sftp://weir:" + password + "@" + placetest.Serve(t, func(conn net.Conn) {
		cancel()
		_, _ = io.Copy(io.Discard, conn)
	})
	assert.ErrorIs(t, list(ctx, open(t, location, sftp.Config{Insecure: true, Timeout: time.Hour})), context.Canceled)
	err := list(t.Context(), open(t, location, sftp.Config{Insecure: true, Timeout: 10 * time.Millisecond}))
	assert.True(t, fault.IsTransient(err), err)
	assert.NotContains(t, err.Error(), password)
}

func TestNewRefuses(t *testing.T) {
	for location, want := range map[string]string{"sftp://host/in": "source.conn.username", "sftp://weir@host/in": "source.conn.password", "ftp://host": "sftp://"} {
		_, err := sftp.New(location, sftp.Config{})
		assert.ErrorContains(t, err, want)
	}
}
