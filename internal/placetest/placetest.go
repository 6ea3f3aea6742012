// Package placetest has what the tests of several places share.
package placetest

import (
	"crypto/rand"
	"io"
	"net"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

// Fill writes files for weirtest.CheckReader into a local folder, and returns them.
// The one named large.bin has 12 MiB.
func Fill(t testing.TB, dir string) map[string][]byte {
	t.Helper()
	files := map[string][]byte{
		"large.bin":                  make([]byte, 12<<20),
		"lines.txt":                  []byte("a\nb\r\nc\r"),
		"a/empty":                    {},
		"a/b [1]/-zürich 東京 %2F.csv": []byte("odd"),
		"_weir/hidden":               []byte("left out"),
	}
	rand.Read(files["large.bin"])
	for name, data := range files {
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o777))
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), data, 0o666))
	}
	delete(files, "_weir/hidden")
	return files
}

// Serve calls handle for each connection to a new loopback address, until the test ends.
func Serve(t testing.TB, handle func(net.Conn)) (address string) {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() {
				defer conn.Close()
				handle(conn)
			}()
		}
	}()
	return listener.Addr().String()
}

// Relay stands before a test's own server. It counts connections, and can cut them.
type Relay struct {
	Address string

	mu    sync.Mutex
	conns []net.Conn
}

// NewRelay returns a relay to an address.
func NewRelay(t testing.TB, server string) *Relay {
	t.Helper()
	r := new(Relay)
	r.Address = Serve(t, func(client net.Conn) {
		r.mu.Lock()
		r.conns = append(r.conns, client)
		r.mu.Unlock()
		conn, err := net.Dial("tcp", server)
		if err != nil {
			return
		}
		go func() {
			defer conn.Close()
			_, _ = io.Copy(conn, client)
		}()
		_, _ = io.Copy(client, conn)
	})
	return r
}

// Cut closes every connection, and returns how many were ever made.
func (r *Relay) Cut() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, conn := range r.conns {
		conn.Close()
	}
	return len(r.conns)
}
