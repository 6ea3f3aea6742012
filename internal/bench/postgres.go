package main

import (
	"context"
	"fmt"
	"io"

	"github.com/jackc/pgx/v5/pgconn"
)

const mixedRows = `DROP TABLE IF EXISTS bench;
CREATE UNLOGGED TABLE bench AS SELECT n::bigint AS id, n %% 1000 AS shop, n %% 3 = 0 AS paid, n / 7.0::float8 AS weight,
	(n %% 100000 / 100.0)::numeric(12,2) AS total, 'item ' || n %% 50 AS item, CASE WHEN n %% 10 > 0 THEN md5(n::text) END AS note,
	date '2020-01-01' + n %% 900 AS day, timestamptz '2020-01-01Z' + n * interval '1 second' AS ts FROM generate_series(1, %d) n;
ALTER TABLE bench ADD PRIMARY KEY (id)`

func (b *bench) postgres(ctx context.Context) error {
	url, err := server("POSTGRES")
	if err != nil {
		return err
	}
	conn, err := pgconn.Connect(ctx, url)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	rows := b.scaled(2 * million)
	for _, statements := range []string{fmt.Sprintf(mixedRows, rows), "VACUUM ANALYZE bench"} {
		if err := conn.Exec(ctx, statements).Close(); err != nil {
			return err
		}
	}
	err = b.compare(ctx, fmt.Sprintf("PostgreSQL to Parquet: %d rows of 9 types", rows),
		b.job("Weir", "source.class=sql\nsource.entity=bench\nextract.delta.fields=id\nsource.conn.url="+url, toParquet),
		b.peer("dlt with ConnectorX", "dlt_postgres", url, "connectorx"),
		b.peer("dlt with pyarrow", "dlt_postgres", url, "pyarrow").once(),
		self("A bare binary COPY", "copy", url))
	if err != nil {
		return err
	}
	return conn.Exec(ctx, "DROP TABLE bench").Close()
}

func bareCopy(ctx context.Context, url string) error {
	conn, err := pgconn.Connect(ctx, url)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	_, err = conn.CopyTo(ctx, io.Discard, "COPY bench TO STDOUT (FORMAT binary)")
	return err
}
