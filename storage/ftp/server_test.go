package ftp_test

import (
	"crypto/tls"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http/httptest"
	"net/textproto"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weir-ingest/weir/internal/placetest"
)

const password = "hunter2"

// server is the reading part of RFC 959, 3659 and 4217, on loopback alone.
type server struct {
	*placetest.Relay
	dir, caFile string
	tls         *tls.Config
	transfers   atomic.Int32
	// reply, if it returns anything, answers a command in the server's place.
	reply func(command, argument string) string
	// limit cuts each transfer off after so many bytes.
	limit atomic.Int64
}

func serve(t *testing.T, reply func(command, argument string) string) *server {
	certified := httptest.NewTLSServer(nil) // for its certificate, which names 127.0.0.1
	certified.Close()
	s := &server{dir: t.TempDir(), caFile: filepath.Join(t.TempDir(), "ca.pem"), tls: &tls.Config{Certificates: certified.TLS.Certificates}, reply: reply}
	require.NoError(t, os.WriteFile(s.caFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certified.Certificate().Raw}), 0o666))
	s.limit.Store(1 << 40)
	s.Relay = placetest.NewRelay(t, placetest.Serve(t, s.handle))
	return s
}

func (s *server) handle(conn net.Conn) {
	passive, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return
	}
	defer passive.Close()
	control, folder, offset, private := textproto.NewConn(conn), "/", int64(0), false
	say := func(reply string) { _ = control.PrintfLine("%s", reply) }
	send := func(r io.Reader) {
		say("150 sending")
		data, err := passive.Accept()
		if err != nil {
			return
		}
		if private {
			data = tls.Server(data, s.tls)
		}
		_, _ = io.CopyN(data, r, s.limit.Load())
		data.Close()
		say("226 sent")
	}
	say("220 ready")
	for {
		line, err := control.ReadLine()
		if err != nil {
			return
		}
		command, argument, _ := strings.Cut(line, " ")
		if s.reply != nil {
			if reply := s.reply(command, argument); reply != "" {
				say(reply)
				continue
			}
		}
		local := filepath.Join(s.dir, filepath.Clean("/"+argument))
		info, statErr := os.Stat(local)
		switch {
		case command == "AUTH":
			say("234 go on")
			control = textproto.NewConn(tls.Server(conn, s.tls))
		case command == "USER":
			say("331 and the password")
		case command == "PASS" && argument != password:
			say("530 login incorrect")
		case command == "PASS":
			say("230 welcome")
		case command == "FEAT":
			say("211-features\r\n MLST type*;size*;modify*;\r\n211 end")
		case command == "PROT":
			private = true
			say("200 private")
		case command == "PWD":
			say(`257 "/a"`)
		case command == "EPSV":
			say(fmt.Sprintf("229 passive (|||%d|)", passive.Addr().(*net.TCPAddr).Port))
		case command == "REST":
			offset, _ = strconv.ParseInt(argument, 10, 64)
			say("350 and the file")
		case command == "MLSD":
			listing := "type=cdir; .\r\ntype=pdir; ..\r\n"
			entries, _ := os.ReadDir(folder)
			for _, entry := range entries {
				info, _ := entry.Info()
				kind := map[bool]string{true: "dir", false: "file"}[entry.IsDir()]
				listing += fmt.Sprintf("type=%s;size=%d;modify=%s; %s\r\n", kind, info.Size(), info.ModTime().UTC().Format("20060102150405"), entry.Name())
			}
			send(strings.NewReader(listing))
		case command != "CWD" && command != "SIZE" && command != "RETR":
			say("200 fine")
		case statErr != nil:
			say("550 no such file")
		case command == "CWD":
			folder = local
			say("250 changed")
		case command == "SIZE":
			say(fmt.Sprint("213 ", info.Size()))
		default:
			s.transfers.Add(1)
			file, _ := os.Open(local)
			send(io.NewSectionReader(file, offset, info.Size()))
			file.Close()
			offset = 0
		}
	}
}
