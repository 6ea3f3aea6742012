// Package alert tells people about a job, by mail and by webhook.
package alert

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"
	"unicode"

	"github.com/wneessen/go-mail"
)

// Config says where messages go. The zero Config sends nothing.
type Config struct {
	Mail         bool     `key:"email.alert.enabled" doc:"Whether alerts are mailed; false by default."`
	MailEveryRun bool     `key:"email.notification.enabled" doc:"Whether the end of every run is mailed; false by default."`
	Host         string   `key:"email.host" doc:"The SMTP server; localhost by default."`
	Port         int      `key:"email.smtp.port" doc:"The SMTP port; 25 by default, or 465 with email.smtp.security=tls."`
	Security     string   `key:"email.smtp.security" enum:"starttls,tls,none" doc:"How mail is encrypted; by default none to this host, tls on port 465, and otherwise starttls."`
	User         string   `key:"email.user" doc:"The SMTP user; by default there is no login."`
	Password     string   `key:"email.password" secret:"true" doc:"The SMTP password."`
	From         string   `key:"email.from" doc:"The sender's address, which mail needs."`
	To           []string `key:"email.tos" doc:"The recipients' addresses, which mail needs."`

	Webhook string        `key:"alert.webhook.url" secret:"true" doc:"A URL to which each alert is posted as JSON; none by default."`
	Timeout time.Duration `key:"alert.timeout" doc:"How long sending one message may take; 10 seconds by default."`
}

// Kind says why a message is sent.
type Kind string

// The kinds. Finished is only mailed, under MailEveryRun, and package monitor sends
// it. The others are alerts.
const (
	Failing   Kind = "failing"
	Recovered Kind = "recovered"
	Unusual   Kind = "unusual"
	Lost      Kind = "lost"
	Finished  Kind = "finished"
)

// Message is what is sent. A webhook gets it as JSON.
type Message struct {
	Kind    Kind   `json:"kind"`
	Job     string `json:"job,omitempty"`
	Run     string `json:"run,omitempty"`
	Stage   string `json:"stage,omitempty"`
	Subject string `json:"subject"`
	Text    string `json:"text"`
}

// Check returns what is wrong with the settings. It does no I/O.
func (c Config) Check() error {
	var errs []error
	if c.Mail || c.MailEveryRun {
		_, badMail := c.compose(Message{})
		_, badServer := c.client()
		errs = append(errs, badMail, badServer)
	}
	if u, err := url.Parse(c.Webhook); c.Webhook != "" && (err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https") {
		errs = append(errs, errors.New("alert.webhook.url must begin with http:// or https:// and a host"))
	}
	return errors.Join(errs...)
}

// Send delivers a message in each way that is set up, once and within the timeout.
// Its error holds no secret, and is for the log: it must never fail a job.
func (c Config) Send(ctx context.Context, m Message) error {
	ctx, cancel := context.WithTimeout(ctx, c.timeout())
	defer cancel()
	posted := make(chan error, 1)
	go func() { posted <- c.post(ctx, m) }()
	return errors.Join(c.mail(ctx, m), <-posted)
}

func (c Config) timeout() time.Duration { return cmp.Or(c.Timeout, 10*time.Second) }

func (c Config) mail(ctx context.Context, m Message) error {
	if m.Kind == Finished && !c.MailEveryRun || m.Kind != Finished && !c.Mail {
		return nil
	}
	letter, err := c.compose(m)
	if err != nil {
		return err
	}
	client, err := c.client()
	if err != nil {
		return err
	}
	if err := client.DialAndSendWithContext(ctx, letter); err != nil {
		return fmt.Errorf("mail through %s: %w", client.ServerAddr(), err)
	}
	return nil
}

func (c Config) compose(m Message) (*mail.Msg, error) {
	letter := mail.NewMsg()
	if err := letter.From(c.From); err != nil {
		return nil, fmt.Errorf("email.from must be an address: %w", err)
	}
	if len(c.To) == 0 {
		return nil, errors.New("email.tos must list at least one address")
	}
	if err := letter.To(c.To...); err != nil {
		return nil, fmt.Errorf("email.tos must be addresses with commas between them: %w", err)
	}
	words := strings.FieldsFunc(m.Subject, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) })
	letter.Subject(strings.Join(words, " "))
	letter.SetBodyString(mail.TypeTextPlain, m.Text)
	return letter, nil
}

func (c Config) client() (*mail.Client, error) {
	host, security := cmp.Or(c.Host, "localhost"), strings.ToLower(c.Security)
	switch {
	case security != "":
	case c.Port == mail.DefaultPortSSL:
		security = "tls"
	case host == "localhost" || host == "127.0.0.1" || host == "::1":
		security = "none"
	}
	options := []mail.Option{mail.WithTimeout(c.timeout()), mail.WithPort(cmp.Or(c.Port, mail.DefaultPort))}
	auth := mail.SMTPAuthAutoDiscover
	switch security {
	case "", "starttls":
	case "tls":
		options = append(options, mail.WithSSL(), mail.WithPort(cmp.Or(c.Port, mail.DefaultPortSSL)))
	case "none":
		// PLAIN refuses to show the password to any host but this one.
		options, auth = append(options, mail.WithTLSPolicy(mail.NoTLS)), mail.SMTPAuthPlain
	default:
		return nil, fmt.Errorf("email.smtp.security is %q; use starttls, tls or none", c.Security)
	}
	if c.User != "" {
		options = append(options, mail.WithSMTPAuth(auth), mail.WithUsername(c.User), mail.WithPassword(c.Password))
	}
	client, err := mail.NewClient(host, options...)
	if err != nil {
		return nil, fmt.Errorf("email.host, email.smtp.port or alert.timeout: %w", err)
	}
	return client, nil
}

func (c Config) post(ctx context.Context, m Message) error {
	if c.Webhook == "" || m.Kind == Finished {
		return nil
	}
	body, err := json.Marshal(m)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.Webhook, bytes.NewReader(body))
	if err != nil {
		return errors.New("alert.webhook.url is not a URL")
	}
	request.Header.Set("Content-Type", "application/json")
	request.Close = true
	// A redirect would turn the POST into a GET, which succeeds and delivers nothing.
	client := http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response, err := client.Do(request)
	if err != nil {
		return fmt.Errorf("webhook at %s: %w", request.URL.Host, errors.Unwrap(err)) // the wrapper shows the secret path
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("webhook at %s: %s", request.URL.Host, response.Status)
	}
	return nil
}
