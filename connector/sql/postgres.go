package sql

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/weir-ingest/weir/connector/internal/pgvalue"
	"github.com/weir-ingest/weir/record"
)

// postgres is the engine for PostgreSQL. Rows bypass database/sql, in binary.
type postgres struct{}

func postgresAt(u *url.URL) Database {
	return Database{engine: postgres{}, open: func(bool) (*sql.DB, error) {
		config, err := postgresConfig(*u)
		if err != nil {
			return nil, err
		}
		return stdlib.OpenDB(*config), nil
	}}
}

func postgresConfig(u url.URL) (*pgx.ConnConfig, error) {
	u.Scheme = "postgres"
	config, err := pgx.ParseConfig(u.String())
	if err == nil && !local(config.Host) && !u.Query().Has("sslmode") && os.Getenv("PGSSLMODE") == "" {
		u.RawQuery = strings.TrimPrefix(u.RawQuery+"&sslmode=verify-full", "&")
		config, err = pgx.ParseConfig(u.String())
	}
	if err != nil {
		// The message begins with the URL, in backquotes.
		message := err.Error()
		return nil, fmt.Errorf("the URL's parameters: %s", message[strings.LastIndex(message, "`: ")+len("`: "):])
	}
	if config.ConnectTimeout == 0 {
		config.ConnectTimeout = connectTimeout
	}
	config.RuntimeParams["client_encoding"] = "UTF8"
	if config.RuntimeParams["application_name"] == "" {
		config.RuntimeParams["application_name"] = "weir"
	}
	return config, nil
}

func (postgres) quote(name string) string { return doubleQuote(name) }
func (postgres) session(bool) string      { return "" }

func (postgres) transient(err error) bool {
	e, ok := errors.AsType[*pgconn.PgError](err)
	if !ok {
		return errors.Is(err, pgconn.ErrConnClosed) || pgconn.Timeout(err)
	}
	// A failed connection; a conflict, a deadlock, too many connections, a server
	// that ends the session or is starting.
	return strings.HasPrefix(e.Code, "08") || slices.Contains([]string{"40001", "40P01", "53300", "57P01", "57P02", "57P03"}, e.Code)
}

func (postgres) tables(ctx context.Context, c *sql.Conn, schema string) ([]relation, error) {
	return list(ctx, c, relationFields, `
		SELECT c.relname, c.relkind IN ('r', 'p') AND NOT c.relispartition
		FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
		WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND CASE WHEN $1::text = ''
			THEN n.nspname <> 'pg_catalog' AND pg_table_is_visible(c.oid) ELSE n.nspname = $1::text END
		ORDER BY 1`, schema)
}

func (p postgres) primaryKey(ctx context.Context, c *sql.Conn, table tableName) ([]string, error) {
	return listOf[string](ctx, c, `
		SELECT a.attname FROM pg_constraint k JOIN pg_attribute a ON a.attrelid = k.conrelid AND a.attnum = ANY (k.conkey)
		WHERE k.conrelid = to_regclass($1) AND k.contype = 'p' ORDER BY array_position(k.conkey, a.attnum)`, table.in(p))
}

func native(c *sql.Conn, fn func(*pgconn.PgConn) error) error {
	return c.Raw(func(conn any) error { return fn(conn.(*stdlib.Conn).Conn().PgConn()) })
}

func (postgres) describe(ctx context.Context, c *sql.Conn, from string, _ *record.Schema) (cols []column, err error) {
	err = native(c, func(pg *pgconn.PgConn) error {
		statement, err := pg.Prepare(ctx, "", "SELECT * FROM "+from, nil)
		if err != nil {
			return err
		}
		for _, f := range statement.Fields {
			col := columnOf(f.Name, pgvalue.Of(f.DataTypeOID, f.TypeModifier).Type)
			col.OID, col.Modifier = f.DataTypeOID, f.TypeModifier
			cols = append(cols, col)
		}
		return nil
	})
	return cols, err
}

func (p postgres) order(col record.Field) (string, record.Type) { return p.quote(col.Name), col.Type }

func (postgres) bind(n int, v record.Value) (string, any) {
	return "$" + strconv.Itoa(n), pgvalue.AppendText([]byte{}, v)
}

func (postgres) fetch(expr string, _ record.Type) string { return expr }

// decoderOf reads an expression as text, unless it is a time, whose text depends
// on the server's settings.
func decoderOf(col column) *pgvalue.Column {
	switch {
	case col.OID != 0:
		return pgvalue.Of(col.OID, col.Modifier)
	case col.Kind == record.Date:
		return pgvalue.Of(pgtype.DateOID, -1)
	case col.Zoned:
		return pgvalue.Of(pgtype.TimestamptzOID, -1)
	case col.Kind == record.Timestamp:
		return pgvalue.Of(pgtype.TimestampOID, -1)
	}
	return &pgvalue.Column{Type: col.Type}
}

func (postgres) scan(ctx context.Context, c *sql.Conn, q *query, cols []column, fn func(*row) error) error {
	decoders, formats := make([]*pgvalue.Column, len(cols)), make([]int16, len(cols))
	for i, col := range cols {
		// Text is the same in both formats, and the server has less to do for its own.
		if decoders[i] = decoderOf(col); decoders[i].Binary && col.OID != pgtype.TextOID && col.OID != pgtype.VarcharOID {
			formats[i] = pgx.BinaryFormatCode
		}
	}
	params := make([][]byte, len(q.args))
	for i, arg := range q.args {
		params[i] = arg.([]byte)
	}
	return native(c, func(pg *pgconn.PgConn) error {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		result := pg.ExecParams(ctx, q.text, params, nil, nil, formats)
		err := readResult(result, cols, decoders, fn)
		if err != nil {
			cancel() // or closing would read the rest of the result
		}
		if _, closeErr := result.Close(); err == nil {
			err = closeErr
		}
		return err
	})
}

func readResult(result *pgconn.ResultReader, cols []column, decoders []*pgvalue.Column, fn func(*row) error) error {
	for i, f := range result.FieldDescriptions() {
		if col := cols[i]; col.OID != 0 && (col.OID != f.DataTypeOID || col.Modifier != f.TypeModifier) {
			return record.InField(col.Name, errTypeChanged)
		}
	}
	r := &row{values: make([]record.Value, len(cols))}
	var arena record.Arena
	for result.NextRow() {
		r.unfit = r.unfit[:0]
		arena.Reset()
		for i, src := range result.Values() {
			var err error
			if d := decoders[i]; d.Binary {
				r.values[i], err = d.DecodeBinary(src, &arena)
			} else {
				r.values[i], err = d.DecodeText(src, &arena)
			}
			if err != nil {
				unfit, _ := errors.AsType[*pgvalue.Unfit](err)
				r.setUnfit(i, []byte(unfit.Text), err)
			}
		}
		if err := fn(r); err != nil {
			return err
		}
	}
	return nil
}
