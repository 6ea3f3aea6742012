package sql

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strings"

	"github.com/go-sql-driver/mysql"

	"github.com/weir-ingest/weir/record"
)

// mariaDB is the engine for MariaDB and MySQL.
type mariaDB struct{}

func mysqlAt(u *url.URL) Database {
	return Database{engine: mariaDB{}, open: func(bool) (*sql.DB, error) {
		config, err := mysqlConfig(u)
		if err != nil {
			return nil, err
		}
		connector, err := mysql.NewConnector(config)
		if err != nil {
			return nil, err
		}
		return sql.OpenDB(connector), nil
	}}
}

func mysqlConfig(u *url.URL) (*mysql.Config, error) {
	params := u.Query()
	password, _ := u.User.Password()
	user, password := cmp.Or(u.User.Username(), params.Get("user")), cmp.Or(password, params.Get("password"))
	params.Del("user")
	params.Del("password")
	if !params.Has("tls") && !local(u.Hostname()) {
		params.Set("tls", "true")
	}
	address := net.JoinHostPort(cmp.Or(u.Hostname(), "localhost"), cmp.Or(u.Port(), "3306"))
	config, err := mysql.ParseDSN("tcp(" + address + ")/?" + params.Encode())
	if err != nil {
		return nil, fmt.Errorf("the URL's parameters: %w", err)
	}
	config.User, config.Passwd, config.DBName = user, password, strings.TrimPrefix(u.Path, "/")
	config.Timeout = cmp.Or(config.Timeout, connectTimeout)
	config.MaxAllowedPacket = 0 // the server's
	config.Logger = &mysql.NopLogger{}
	return config, nil
}

func (mariaDB) quote(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }

// session makes TIMESTAMP columns speak UTC. A reader may be held back by a slow
// sink for long, and a writer wants errors where MySQL would alter a value.
func (mariaDB) session(readOnly bool) string {
	if readOnly {
		return "SET time_zone = '+00:00', net_write_timeout = 86400"
	}
	return "SET time_zone = '+00:00', max_sort_length = 4096, sql_mode = 'STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO,NO_ENGINE_SUBSTITUTION'"
}

func (mariaDB) transient(err error) bool {
	// Too many connections, a shutdown, a lock's time-out, a deadlock, a killed or idle connection.
	e, ok := errors.AsType[*mysql.MySQLError](err)
	return ok && slices.Contains([]uint16{1040, 1053, 1205, 1213, 1927, 4031}, e.Number)
}

const inMySQLSchema = "table_schema = COALESCE(NULLIF(?, ''), DATABASE())"

func (mariaDB) tables(ctx context.Context, c *sql.Conn, schema string) ([]relation, error) {
	return list(ctx, c, relationFields, `SELECT table_name, table_type IN ('BASE TABLE', 'SYSTEM VERSIONED')
		FROM information_schema.tables WHERE `+inMySQLSchema+` ORDER BY 1`, schema)
}

func (mariaDB) primaryKey(ctx context.Context, c *sql.Conn, table tableName) ([]string, error) {
	return listOf[string](ctx, c, `SELECT column_name FROM information_schema.statistics
		WHERE `+inMySQLSchema+` AND table_name = ? AND index_name = 'PRIMARY' ORDER BY seq_in_index`, table.Schema, table.Name)
}

func (mariaDB) describe(ctx context.Context, c *sql.Conn, from string, _ *record.Schema) ([]column, error) {
	return describeBy(ctx, c, from, func(col *sql.ColumnType) record.Type {
		name, unsigned := strings.CutPrefix(strings.ToLower(col.DatabaseTypeName()), "unsigned ")
		precision, scale, _ := col.DecimalSize()
		return mysqlType(typeName{name: name, size: int(precision), scale: int(scale)}, unsigned)
	})
}

var mysqlKinds = map[string]record.Kind{
	"null": record.Null, "boolean": record.Bool, "year": record.Int32,
	"tinyint": record.Int32, "smallint": record.Int32, "mediumint": record.Int32, "int": record.Int32, "bigint": record.Int64,
	"float": record.Float32, "double": record.Float64, "json": record.JSON,
	"date": record.Date, "time": record.Time, "datetime": record.Timestamp, "timestamp": record.Timestamp,
	"binary": record.Bytes, "varbinary": record.Bytes, "bit": record.Bytes, "geometry": record.Bytes, "vector": record.Bytes,
	"tinyblob": record.Bytes, "blob": record.Bytes, "mediumblob": record.Bytes, "longblob": record.Bytes,
}

func mysqlType(t typeName, unsigned bool) record.Type {
	kind, known := mysqlKinds[t.name]
	switch {
	case t.name == "decimal":
		return decimalOrText(max(t.size, t.scale), t.scale)
	case t.name == "bigint" && unsigned:
		return decimalOrText(20, 0)
	case t.name == "int" && unsigned:
		kind = record.Int64
	case !known:
		kind = record.String
	}
	return record.Type{Kind: kind, Zoned: t.name == "timestamp"}
}

func (m mariaDB) order(col record.Field) (string, record.Type) { return m.quote(col.Name), col.Type }

// bind casts a decimal, since MySQL compares a number with text as floats.
func (mariaDB) bind(_ int, v record.Value) (string, any) {
	if v.Kind() == record.Decimal {
		return fmt.Sprintf("CAST(? AS DECIMAL(65,%d))", v.Scale()), plain(v)
	}
	return "?", plain(v)
}

// fetch asks for times as text, since a driver with parseTime shifts some and
// turns 0000-00-00 into a valid date.
func (mariaDB) fetch(expr string, t record.Type) string {
	if temporal(t.Kind) {
		return "CAST(" + expr + " AS CHAR)"
	}
	return expr
}

func (mariaDB) scan(ctx context.Context, c *sql.Conn, q *query, cols []column, fn func(*row) error) error {
	return scanBy(ctx, c, q, cols, func(t *record.Type, src any) (record.Value, error) {
		if text, ok := src.([]byte); ok && t.Zoned {
			return parseUTC(t, text)
		}
		return fromDriver(t, src)
	}, fn)
}
