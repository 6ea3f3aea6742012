package ftp_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"log"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-ingest/weir/fault"
	"github.com/weir-ingest/weir/internal/placetest"
	"github.com/weir-ingest/weir/internal/testenv"
	"github.com/weir-ingest/weir/storage"
	"github.com/weir-ingest/weir/storage/ftp"
	"github.com/weir-ingest/weir/weirtest"
)

func Example() {
	inbox, err := ftp.New("ftps://etl@files.example.com/outgoing", ftp.Config{Password: os.Getenv("FTP_PASSWORD")})
	if err != nil {
		log.Fatal(err)
	}
	defer inbox.Close()
	fmt.Println(inbox) // for a file source
	// Output: ftps://etl@files.example.com/outgoing
}

func open(t *testing.T, location string, c ftp.Config) *ftp.Reader {
	place, err := ftp.New(location, c)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, place.Close()) })
	return place
}

func (s *server) open(t *testing.T, folder string) *ftp.Reader {
	return open(t, "ftp://weir:"+password+"@"+s.Address+folder, ftp.Config{})
}

func list(ctx context.Context, place storage.Reader) error {
	return place.List(ctx, ".", true, func(storage.Info) error { return nil })
}

func read(t *testing.T, place storage.Reader, name string) ([]byte, error) {
	file, err := place.Open(t.Context(), name)
	require.NoError(t, err)
	defer file.Close()
	return io.ReadAll(io.NewSectionReader(file, 0, file.Size()))
}

func TestConformsInProcess(t *testing.T) {
	s := serve(t, nil)
	files := placetest.Fill(t, s.dir)
	assert.NoError(t, weirtest.CheckReader(t.Context(), s.open(t, ""), files))
	secure := open(t, "ftps://"+s.Address, ftp.Config{User: "weir", Password: password, CAFile: s.caFile})
	assert.NoError(t, weirtest.CheckReader(t.Context(), secure, files))
	_, err := read(t, s.open(t, "/~"), "empty") // logins start in a
	assert.NoError(t, err)
}

func TestConformsOnVsftpd(t *testing.T) {
	folder := "/" + rand.Text()
	dir, ca := testenv.Var(t, "FTP_DIR")+folder, testenv.Var(t, "FTP_CA")
	defer os.RemoveAll(dir)
	files := placetest.Fill(t, dir)
	require.NoError(t, os.Symlink("lines.txt", filepath.Join(dir, "link")))
	require.NoError(t, os.Symlink(".", filepath.Join(dir, "loop")))
	files["link"] = files["lines.txt"]
	modified := time.Date(2020, 3, 4, 5, 6, 7, 0, time.UTC) // of which LIST tells the day alone
	require.NoError(t, os.Chtimes(filepath.Join(dir, "a", "empty"), modified, modified))
	for name, place := range map[string]*ftp.Reader{
		"plain":    open(t, "ftp://"+testenv.Var(t, "FTP")+"/~"+folder, ftp.Config{}),
		"explicit": open(t, "ftps://"+testenv.Var(t, "FTP")+"/~"+folder, ftp.Config{CAFile: ca}),
		"implicit": open(t, "ftps://"+testenv.Var(t, "FTP_IMPLICIT")+"/~"+folder, ftp.Config{CAFile: ca, ImplicitTLS: true}),
	} {
		assert.NoError(t, weirtest.CheckReader(t.Context(), place, files), name)
		assert.NoError(t, place.List(t.Context(), "a", false, func(info storage.Info) error {
			assert.Equal(t, modified, info.ModTime, name)
			return nil
		}))
	}
}

func TestCertificatesAreVerified(t *testing.T) {
	location := "ftps://weir:" + password + "@" + serve(t, nil).Address
	err := list(t.Context(), open(t, location, ftp.Config{}))
	require.ErrorContains(t, err, "source.conn.tls.ca.file")
	assert.False(t, fault.IsTransient(err))
	assert.NoError(t, list(t.Context(), open(t, location, ftp.Config{Insecure: true})))
}

func TestRefusals(t *testing.T) {
	for _, test := range []struct {
		command, argument, reply string
		transient                bool
	}{
		{"AUTH", "TLS", "502 not here", false}, // and the password is never sent in the clear
		{"PASS", password, "530 login incorrect", false},
		{"PASS", password, "421 too many users", true},
		{"CWD", "/a", "550 permission denied", false}, // a folder that is listed is not passed over
	} {
		s := serve(t, func(command, argument string) string {
			return map[bool]string{true: test.reply}[command == test.command && argument == test.argument]
		})
		placetest.Fill(t, s.dir)
		err := list(t.Context(), open(t, "ftps://weir:"+password+"@"+s.Address, ftp.Config{CAFile: s.caFile}))
		require.ErrorContains(t, err, test.reply[4:])
		assert.Equal(t, test.transient, fault.IsTransient(err), err)
		assert.NotContains(t, err.Error(), password)
	}
}

func TestFilesReadInOrderShareOneConnection(t *testing.T) {
	s := serve(t, nil)
	files, place := placetest.Fill(t, s.dir), s.open(t, "")
	for _, name := range []string{"large.bin", "lines.txt"} {
		got, err := read(t, place, name)
		require.NoError(t, err)
		assert.True(t, bytes.Equal(files[name], got))
	}
	assert.EqualValues(t, 2, s.transfers.Load())
	assert.Equal(t, 1, s.Cut())
	assert.NoError(t, list(t.Context(), place), "after the server dropped the idle connection")
}

func TestATransferThatIsCutOffIsNotTheEndOfTheFile(t *testing.T) {
	s := serve(t, nil)
	placetest.Fill(t, s.dir)
	s.limit.Store(2)
	_, err := read(t, s.open(t, ""), "lines.txt")
	require.ErrorContains(t, err, "lines.txt")
	assert.True(t, fault.IsTransient(err))
}

func TestCancellingEndsAWaitForTheServer(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	address := placetest.Serve(t, func(conn net.Conn) {
		cancel()
		_, _ = io.Copy(io.Discard, conn)
	})
	assert.ErrorIs(t, list(ctx, open(t, "ftp://"+address, ftp.Config{Timeout: time.Hour})), context.Canceled)
}

func TestTLSSettingsNeedTheScheme(t *testing.T) {
	_, err := ftp.New("ftp://host/in", ftp.Config{CAFile: "ca.pem"})
	assert.ErrorContains(t, err, "ftps://")
}
