// Package kafka reads and writes Apache Kafka exactly once, through franz-go.
//
// A Source reads committed messages, and keeps its offsets in the job's state. A
// Sink publishes each commit in one transaction that also carries its marker.
// Package kafkago has both for applications that hold a segmentio/kafka-go client.
package kafka

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/weir-ingest/weir/fault"
)

// Cluster says how to reach a Kafka cluster. Only Brokers is required.
type Cluster struct {
	Brokers []string `key:"kafka.brokers" required:"true" doc:"The host:port of one or more brokers."`

	// TLS is implied by any of the files.
	TLS      bool   `key:"kafka.tls.enabled" doc:"Whether to connect with TLS. The default is false, unless a TLS file is named."`
	CAFile   string `key:"kafka.tls.ca.file" doc:"A PEM file of the authorities to trust. The default is the system's."`
	CertFile string `key:"kafka.tls.cert.file" doc:"A PEM file with the client's certificate. The default is none."`
	KeyFile  string `key:"kafka.tls.key.file" doc:"A PEM file with that certificate's key."`

	Username  string `key:"kafka.sasl.username" doc:"The user to sign in as, with SASL. The default is not to sign in."`
	Password  string `key:"kafka.sasl.password" secret:"true" doc:"That user's password."`
	Mechanism string `key:"kafka.sasl.mechanism" enum:"PLAIN,SCRAM-SHA-256,SCRAM-SHA-512" doc:"The SASL mechanism. The default is PLAIN."`

	// Options are for connections that the fields cannot describe: a dialer, a
	// tls.Config, other SASL mechanisms, a logger.
	Options []kgo.Opt
}

func (c Cluster) check() error {
	_, err := c.mechanism()
	switch {
	case len(c.Brokers) == 0:
		return errors.New("kafka.brokers is empty")
	case (c.CertFile == "") != (c.KeyFile == ""):
		return errors.New("kafka.tls.cert.file and kafka.tls.key.file go together")
	case c.Username == "" && (c.Password != "" || c.Mechanism != ""):
		return errors.New("kafka.sasl.username is missing")
	}
	return err
}

func (c Cluster) mechanism() (sasl.Mechanism, error) {
	switch strings.ToUpper(c.Mechanism) {
	case "", "PLAIN":
		return plain.Auth{User: c.Username, Pass: c.Password}.AsMechanism(), nil
	case "SCRAM-SHA-256":
		return scram.Auth{User: c.Username, Pass: c.Password}.AsSha256Mechanism(), nil
	case "SCRAM-SHA-512":
		return scram.Auth{User: c.Username, Pass: c.Password}.AsSha512Mechanism(), nil
	}
	return nil, fmt.Errorf("kafka.sasl.mechanism: %q is not one of PLAIN, SCRAM-SHA-256 and SCRAM-SHA-512", c.Mechanism)
}

func (c Cluster) tlsConfig() (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if c.CAFile != "" {
		pem, err := os.ReadFile(c.CAFile)
		if err != nil {
			return nil, fmt.Errorf("kafka.tls.ca.file: %w", err)
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("kafka.tls.ca.file: %s holds no PEM certificate", c.CAFile)
		}
	}
	if c.CertFile != "" {
		cert, err := tls.LoadX509KeyPair(c.CertFile, c.KeyFile)
		if err != nil {
			return nil, fmt.Errorf("kafka.tls.cert.file and kafka.tls.key.file: %w", err)
		}
		config.Certificates = []tls.Certificate{cert}
	}
	return config, nil
}

func (c Cluster) connect(extra ...kgo.Opt) (*kgo.Client, error) {
	// Few retries, because the runtime has its own, and reports them.
	options := []kgo.Opt{kgo.SeedBrokers(c.Brokers...), kgo.ClientID("weir"), kgo.DisableClientMetrics(), kgo.RequestRetries(2),
		kgo.MetadataMinAge(250 * time.Millisecond)}
	if c.TLS || c.CAFile != "" || c.CertFile != "" {
		config, err := c.tlsConfig()
		if err != nil {
			return nil, err
		}
		options = append(options, kgo.DialTLSConfig(config))
	}
	if c.Username != "" {
		mechanism, err := c.mechanism()
		if err != nil {
			return nil, err
		}
		options = append(options, kgo.SASL(mechanism))
	}
	return kgo.NewClient(slices.Concat(options, c.Options, extra)...)
}

// connection is a client that is made when it is first needed, and kept.
type connection struct {
	cluster Cluster
	mu      sync.Mutex
	client  *kgo.Client
	buffers buffers
}

func (c *connection) get() (_ *kgo.Client, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.client == nil {
		c.client, err = c.cluster.connect(kgo.WithPools(&c.buffers), kgo.MaxDecompressBatchBytes(maxBatchBytes))
	}
	return c.client, err
}

func (c *connection) close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.client != nil {
		c.client.Close()
		c.client = nil
	}
}

// failed says what was being done, and marks the error as an outage unless trying
// again cannot help. It returns nil for nil.
func failed(doing string, err error) error {
	if err == nil {
		return nil
	}
	err = fmt.Errorf("kafka: %s: %w", doing, err)
	refusal, refused := errors.AsType[*kerr.Error](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	if refused && !refusal.Retriable || untrusted || fault.IsFatal(err) || errors.Is(err, context.Canceled) {
		return fault.Fatal(err)
	}
	return fault.Transient(err)
}
