package sql

import (
	"net/url"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-ingest/weir/record"
)

// These only parse addresses; nothing connects.
func TestTLSIsVerifiedForOtherMachines(t *testing.T) {
	t.Setenv("PGSSLMODE", "")
	for address, verified := range map[string]bool{
		"//u:p@db.invalid/x": true, "//u:p@127.0.0.1/x": false, "//u:p@db.invalid/x?sslmode=disable&tls=false": false,
	} {
		u, err := url.Parse(address)
		require.NoError(t, err)
		pg, err := postgresConfig(*u)
		require.NoError(t, err)
		assert.Equal(t, verified, pg.TLSConfig != nil && !pg.TLSConfig.InsecureSkipVerify && len(pg.Fallbacks) == 0, address)
		my, err := mysqlConfig(u)
		require.NoError(t, err)
		assert.Equal(t, verified, my.TLS != nil && !my.TLS.InsecureSkipVerify && !my.AllowFallbackToPlaintext, address)
	}
}

func TestIDsTellRowsApartAndOutlastWidening(t *testing.T) {
	id := identity{columns: []int{0, 1}}
	of := func(a, b record.Value) uint64 { return id.of([]record.Value{a, b}) }
	text := record.StringValue
	for _, same := range [][2]record.Value{
		{record.Int32Value(50), record.DecimalValue(5000, 2)},
		{record.Int64Value(50), record.Float64Value(50)},
		{record.Float32Value(0.1), record.Float64Value(float64(float32(0.1)))},
		{record.DateValue(1), record.MicrosValue(86_400e6, false)},
	} {
		assert.Equal(t, of(same[0], same[0]), of(same[1], same[1]), same)
	}
	ids := map[uint64]bool{}
	rows := [][2]record.Value{
		{text("ab"), text("")}, {text("a"), text("b")}, {text("ab"), {}}, {{}, text("ab")},
		{record.DecimalValue(50, 0), {}}, {record.DecimalValue(5, 0), {}}, {{}, record.Int64Value(0)}, {{}, {}},
	}
	for _, row := range rows {
		ids[of(row[0], row[1])] = true
	}
	assert.Len(t, ids, len(rows))
}

func TestStateOfAnotherVersionIsRefused(t *testing.T) {
	assert.ErrorContains(t, decodeStored([]byte(`{"weir_sql":2}`), new(mark)), "format version 2")
	assert.ErrorContains(t, decodeStored([]byte(`17`), new(mark)), "not written by the SQL source")
}
