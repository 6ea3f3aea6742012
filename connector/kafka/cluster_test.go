package kafka_test

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/weir-ingest/weir/connector/kafka"
	"github.com/weir-ingest/weir/connector/kafka/internal/kafkatest"
	"github.com/weir-ingest/weir/fault"
	"github.com/weir-ingest/weir/internal/testenv"
	"github.com/weir-ingest/weir/state"
)

func plan(t *testing.T, cluster kafka.Cluster, topic string) error {
	src, err := kafka.NewSource(cluster, kafka.SourceConfig{Include: []string{topic}})
	require.NoError(t, err)
	defer src.Close()
	_, err = src.Plan(t.Context(), state.Snapshot{})
	return err
}

func TestSASL(t *testing.T) {
	t.Parallel()
	const password = "weir-test-password"
	for _, mechanism := range []string{"PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"} {
		t.Run("kfake "+mechanism, func(t *testing.T) {
			fake := kfake.MustCluster(kfake.EnableSASL(), kfake.Superuser(mechanism, "weir", password), kfake.SeedTopics(1, "a"))
			defer fake.Close()
			assert.NoError(t, plan(t, kafka.Cluster{Brokers: fake.ListenAddrs(), Mechanism: mechanism, Username: "weir", Password: password}, "a"))
		})
		t.Run("real "+mechanism, func(t *testing.T) {
			topic := kafkatest.At(t, testenv.Var(t, "KAFKA")).Topic(1)
			cluster := kafka.Cluster{Brokers: []string{testenv.Var(t, "KAFKA_SASL")}, Mechanism: mechanism, Username: "weir", Password: password}
			require.NoError(t, plan(t, cluster, topic))
			cluster.Password = "mistyped"
			err := plan(t, cluster, topic)
			require.ErrorContains(t, err, "SASL_AUTHENTICATION_FAILED")
			assert.False(t, fault.IsTransient(err))
			assert.NotContains(t, err.Error(), cluster.Password)
		})
	}
}

func TestTLS(t *testing.T) {
	t.Parallel()
	server := httptest.NewTLSServer(nil) // for its certificate, which is for 127.0.0.1
	server.Close()
	cert := server.TLS.Certificates[0]
	key, err := x509.MarshalPKCS8PrivateKey(cert.PrivateKey)
	require.NoError(t, err)
	save := func(kind string, data []byte) string {
		path := filepath.Join(t.TempDir(), "pem")
		require.NoError(t, os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: data}), 0o600))
		return path
	}
	certFile, keyFile := save("CERTIFICATE", cert.Certificate[0]), save("PRIVATE KEY", key)
	fake := kfake.MustCluster(kfake.SeedTopics(1, "a"), kfake.TLS(&tls.Config{Certificates: []tls.Certificate{cert}, ClientAuth: tls.RequireAnyClientCert}))
	defer fake.Close()

	assert.NoError(t, plan(t, kafka.Cluster{Brokers: fake.ListenAddrs(), CAFile: certFile, CertFile: certFile, KeyFile: keyFile}, "a"))
	err = plan(t, kafka.Cluster{Brokers: fake.ListenAddrs(), TLS: true}, "a")
	assert.ErrorContains(t, err, "unknown authority")
	assert.False(t, fault.IsTransient(err))
	assert.ErrorContains(t, plan(t, kafka.Cluster{Brokers: fake.ListenAddrs(), CAFile: keyFile}, "a"), "holds no PEM certificate")
}
