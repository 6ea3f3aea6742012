package alert_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/mail"
	"testing"
	"time"

	"github.com/emersion/go-sasl"
	"github.com/emersion/go-smtp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-ingest/weir/internal/alert"
)

type inbox chan []byte

func (inbox) Reset()                               {}
func (inbox) Logout() error                        { return nil }
func (inbox) Mail(string, *smtp.MailOptions) error { return nil }
func (inbox) Rcpt(string, *smtp.RcptOptions) error { return nil }
func (inbox) AuthMechanisms() []string             { return []string{sasl.Plain} }

func (inbox) Auth(string) (sasl.Server, error) {
	return sasl.NewPlainServer(func(_, user, password string) error {
		if user != "weir" || password != "open sesame" {
			return errors.New("wrong password")
		}
		return nil
	}), nil
}

func (in inbox) Data(r io.Reader) error {
	letter, err := io.ReadAll(r)
	in <- letter
	return err
}

func mailServer(t *testing.T) (alert.Config, inbox) {
	in := make(inbox, 10)
	server := smtp.NewServer(smtp.BackendFunc(func(*smtp.Conn) (smtp.Session, error) { return in, nil }))
	server.AllowInsecureAuth = true
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { _ = server.Close() })
	return alert.Config{
		Mail: true, Host: "127.0.0.1", Port: listener.Addr().(*net.TCPAddr).Port, Timeout: time.Minute,
		User: "weir", Password: "open sesame", From: "weir@example.com", To: []string{"ops@example.com"},
	}, in
}

func TestLineBreaksStayOutOfHeaders(t *testing.T) {
	config, in := mailServer(t)
	require.NoError(t, config.Check())
	require.NoError(t, config.Send(t.Context(), alert.Message{Kind: alert.Failing, Subject: "orders\r\nBcc: x@example.com", Text: "It failed."}))
	letter, err := mail.ReadMessage(bytes.NewReader(<-in))
	require.NoError(t, err)
	assert.Equal(t, "orders Bcc: x@example.com", letter.Header.Get("Subject"))
	assert.Empty(t, letter.Header.Get("Bcc"))
	body, err := io.ReadAll(letter.Body)
	require.NoError(t, err)
	assert.Contains(t, string(body), "It failed.")
}

func TestMailIsSentOnlyAsAsked(t *testing.T) {
	config, in := mailServer(t)
	require.NoError(t, config.Send(t.Context(), alert.Message{Kind: alert.Finished}))
	config.Mail, config.MailEveryRun = false, true
	require.NoError(t, config.Send(t.Context(), alert.Message{Kind: alert.Failing}))
	assert.Empty(t, in)
	require.NoError(t, config.Send(t.Context(), alert.Message{Kind: alert.Finished}))
	assert.Len(t, in, 1)

	config.Security = "STARTTLS"
	require.ErrorContains(t, config.Send(t.Context(), alert.Message{Kind: alert.Finished}), "STARTTLS")
	assert.Len(t, in, 1)
}

func TestWebhookIsCalledThoughMailFails(t *testing.T) {
	config, _ := mailServer(t)
	got := make(chan map[string]string, 1)
	hook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var fields map[string]string
		assert.NoError(t, json.NewDecoder(r.Body).Decode(&fields))
		got <- fields
	}))
	defer hook.Close()
	config.Webhook, config.Password = hook.URL, "not the password"
	err := config.Send(t.Context(), alert.Message{Kind: alert.Unusual, Job: "orders", Stage: "write", Subject: "s", Text: "t"})
	require.ErrorContains(t, err, "mail through 127.0.0.1")
	assert.NotContains(t, err.Error(), config.Password)
	assert.Equal(t, map[string]string{"kind": "unusual", "job": "orders", "stage": "write", "subject": "s", "text": "t"}, <-got)
}

func TestWebhookErrorsHideItsPath(t *testing.T) {
	for want, handler := range map[string]http.HandlerFunc{
		"302 Found": func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, "/login", http.StatusFound) },
		"EOF":       func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
	} {
		hook := httptest.NewServer(handler)
		err := alert.Config{Webhook: hook.URL + "/s3cret"}.Send(t.Context(), alert.Message{Kind: alert.Lost})
		hook.Close()
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "s3cret")
	}
}

func TestCheckNamesTheKey(t *testing.T) {
	require.NoError(t, alert.Config{}.Check())
	for key, config := range map[string]alert.Config{
		"email.from":          {Mail: true, From: "a@example.com\nBcc: b@example.com"},
		"email.tos":           {Mail: true, From: "a@example.com"},
		"email.smtp.port":     {Mail: true, Port: 70000},
		"email.smtp.security": {MailEveryRun: true, Security: "ssl"},
		"alert.webhook.url":   {Webhook: "example.com/hook"},
	} {
		assert.ErrorContains(t, config.Check(), key)
	}
}
