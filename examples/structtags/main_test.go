package main

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weir-ingest/weir/internal/testenv"
)

func TestSalesAreWrittenOnce(t *testing.T) {
	out := t.TempDir()
	for _, want := range []int64{3, 0} {
		receipt, err := run(t.Context(), "testdata", out)
		require.NoError(t, err)
		require.Equal(t, want, receipt.Written)
	}
	require.Equal(t, "[(1767288600, 'nut', '0.45', 'WINTER'), (1767341700, 'bolt', '2.58', 'LOYAL')]", testenv.Python(t, `
import sys, duckdb
print(duckdb.sql(f"""select epoch("at")::int, sku, price::text, coupon from '{sys.argv[1]}/data/sales/*/*.parquet' where coupon <> '' order by 1""").fetchall())
`, out))
}
