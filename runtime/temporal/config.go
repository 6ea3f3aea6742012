// Package temporal runs a job's tasks on workers, through a Temporal server.
//
// Temporal only hands out tasks and notices dead workers. The tasks and their reports
// are in the job's spool, so its history holds no rows and no secrets.
package temporal

import (
	"cmp"
	"crypto/tls"
	"errors"
	"log/slog"
	"time"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"
)

// Config says where Temporal is. The zero Config is a server on this host.
type Config struct {
	Address   string `key:"temporal.address" doc:"The server's host:port. The default is 127.0.0.1:7233."`
	Namespace string `key:"temporal.namespace" doc:"The namespace. The default is default."`
	Prefix    string `key:"temporal.task.queue.prefix" doc:"What stands before the job's name in its task queue's. The default is weir-."`
	APIKey    string `key:"temporal.api.key" secret:"true" doc:"An API key, which turns TLS on. The default is none."`
	UseTLS    bool   `key:"temporal.tls.enabled" doc:"Whether to connect with TLS. The default is false."`
	// TLS, if set, turns TLS on with these settings, such as a client certificate.
	TLS *tls.Config

	Timeout time.Duration `key:"temporal.heartbeat.timeout" doc:"The silence after which a worker counts as dead, and its tasks go to others. The default is 20s."`
	Outage  time.Duration `key:"temporal.outage.timeout" doc:"How long a run that has begun waits for a server that does not answer. The default is 5m."`

	// Logger hears that a run waits for a worker. The default is slog.Default.
	Logger *slog.Logger
}

// Validate returns what is wrong with the settings.
func (c Config) Validate() error {
	if c.Timeout != 0 && c.Timeout < 2*heartbeatEvery {
		return errors.New("temporal.heartbeat.timeout must be at least 2s")
	}
	return nil
}

const heartbeatEvery = time.Second

func (c Config) withDefaults() Config {
	c.Address, c.Namespace, c.Prefix = cmp.Or(c.Address, "127.0.0.1:7233"), cmp.Or(c.Namespace, client.DefaultNamespace), cmp.Or(c.Prefix, "weir-")
	c.Timeout, c.Outage, c.Logger = cmp.Or(c.Timeout, 20*time.Second), cmp.Or(c.Outage, 5*time.Minute), cmp.Or(c.Logger, slog.Default())
	return c
}

// client returns one that connects when it is first used.
func (c Config) client() (client.Client, error) {
	// What the SDK would log comes back as errors too, or is routine, as a cancelled task is.
	options := client.Options{HostPort: c.Address, Namespace: c.Namespace, Logger: log.NewStructuredLogger(slog.New(slog.DiscardHandler))}
	if options.ConnectionOptions.TLS = c.TLS; c.TLS == nil && (c.UseTLS || c.APIKey != "") {
		options.ConnectionOptions.TLS = new(tls.Config)
	}
	if c.APIKey != "" {
		options.Credentials = client.NewAPIKeyStaticCredentials(c.APIKey)
	}
	return client.NewLazyClient(options)
}
