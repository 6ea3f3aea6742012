package sql

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"iter"
	"math"
	"math/big"
	"strings"

	"github.com/weir-ingest/weir/record"
)

func (mariaDB) grammar() grammar {
	return grammar{
		begin:         []string{"BEGIN"},
		ddlCommits:    true,
		dropTemporary: "DROP TEMPORARY TABLE IF EXISTS %s",
		update:        "UPDATE %[2]s w STRAIGHT_JOIN %[1]s t ON %[4]s SET %[3]s",
		assign:        "t.%[1]s = w.%[1]s",
	}
}

func (m mariaDB) layout(ctx context.Context, c *sql.Conn, table tableName) (l layout, err error) {
	const where = inMySQLSchema + " AND table_name = ?"
	var packet int
	if err := c.QueryRowContext(ctx, "SELECT @@max_allowed_packet").Scan(&packet); err != nil {
		return l, err
	}
	l.maxRowBytes = packet - min(packet/2, 64<<10) // room for what is not text
	l.slots, err = readSlots(ctx, c, m, `
		SELECT column_name, column_type, is_nullable = 'NO', column_default IS NOT NULL OR extra <> '',
			COALESCE(character_set_name <> 'utf8mb4', FALSE)
		FROM information_schema.columns WHERE `+where+` ORDER BY ordinal_position`, table.Schema, table.Name)
	if err != nil || len(l.slots) == 0 {
		return l, err
	}
	var transactions bool
	err = c.QueryRowContext(ctx, `
		SELECT table_comment = ?, COALESCE((SELECT transactions = 'YES' FROM information_schema.engines e WHERE e.engine = t.engine), FALSE),
			(create_options LIKE '%partitioned%')
			+ (SELECT COUNT(*) FROM information_schema.table_constraints WHERE `+where+`)
			+ (SELECT COUNT(*) FROM information_schema.triggers WHERE event_object_schema = t.table_schema AND event_object_table = t.table_name)
			+ (SELECT COUNT(*) FROM information_schema.referential_constraints
				WHERE constraint_schema = COALESCE(NULLIF(?, ''), DATABASE()) AND referenced_table_name = ?)
		FROM information_schema.tables t WHERE `+where,
		ownerMark, table.Schema, table.Name, table.Schema, table.Name, table.Schema, table.Name).Scan(&l.owned, &transactions, &l.constraints)
	if err == nil && !transactions {
		return l, errors.New("it has no transactions; use a table with ENGINE=InnoDB")
	}
	return l, err
}

var mysqlNames = map[record.Kind]string{
	record.Bool: "tinyint(1)", record.Int32: "int", record.Int64: "bigint", record.Float32: "float", record.Float64: "double",
	record.Date: "date", record.Time: "time(6)", record.Timestamp: "datetime(6)", record.UUID: "char(36)",
}

// nativeType avoids TIMESTAMP, which ends in 2038, and JSON, which rounds numbers.
func (mariaDB) nativeType(t record.Type, keyColumns int) string {
	const indexBytes = 3072
	name, ok := mysqlNames[t.Kind]
	switch {
	case ok:
		return name
	case t.Kind == record.Decimal && t.Precision <= 65 && t.Scale <= 30:
		return fmt.Sprintf("decimal(%d,%d)", t.Precision, t.Scale)
	case t.Kind == record.Bytes && keyColumns > 0:
		return fmt.Sprintf("varbinary(%d)", indexBytes/keyColumns)
	case t.Kind == record.Bytes:
		return "longblob"
	case keyColumns > 0:
		return fmt.Sprintf("varchar(%d)", indexBytes/4/keyColumns)
	}
	return "longtext"
}

var mysqlBits = map[string]int{
	"tinyint": 8, "smallint": 16, "mediumint": 24, "int": 32, "bigint": 64,
	"tinytext": 8, "text": 16, "mediumtext": 24, "tinyblob": 8, "blob": 16, "mediumblob": 24,
}

func (mariaDB) slot(native string) slot {
	t := parseTypeName(native)
	unsigned := strings.Contains(t.name, " unsigned")
	t.name, _, _ = strings.Cut(t.name, " ")
	s := slot{native: native, typ: mysqlType(t, unsigned)}
	bits := mysqlBits[t.name]
	switch t.name {
	case "tinyint", "smallint", "mediumint", "int", "bigint":
		if s.rules = []rule{signedBits(bits)}; unsigned {
			greatest := new(big.Int).SetUint64(math.MaxUint64 >> (64 - bits))
			s.rules = []rule{between(record.Int64Value(0), record.BigDecimalValue(greatest, 0))}
		}
	case "decimal", "float", "double":
		if t.sized {
			s.typ = decimalOrText(t.size, t.scale)
		}
		s.unchecked = unsigned
		s.rules = []rule{notNaN(), refuseIf(func(v record.Value) bool { return math.IsInf(v.Float(), 0) }, "it has no infinity")}
	case "date", "time", "datetime", "timestamp":
		s.anyZone, s.unchecked = t.name == "datetime", t.name == "timestamp"
		s.rules = []rule{years(1, 9999), fractionDigits(t.size)}
	case "char":
		s.rules = []rule{maxCharacters(t.size), noTrailingSpace()}
	case "varchar":
		s.rules = []rule{maxCharacters(t.size)}
	case "binary":
		s.rules = []rule{refuseIf(func(v record.Value) bool { return len(v.Bytes()) != t.size }, "it takes exactly %d bytes", t.size)}
	case "varbinary":
		s.rules = []rule{maxBytes(t.size)}
	case "tinytext", "text", "mediumtext", "tinyblob", "blob", "mediumblob":
		s.rules = []rule{maxBytes(1<<bits - 1)}
	case "longtext", "longblob", "json":
	case "year":
		s.rules = []rule{between(record.Int64Value(1901), record.Int64Value(2155))}
	default:
		s.typ, s.unchecked = record.Type{}, true
	}
	return s
}

// create picks a collation in which keys that differ in case or in trailing spaces differ.
func (mariaDB) create(ctx context.Context, c *sql.Conn, table, definition string) ([]string, error) {
	var collation string
	err := c.QueryRowContext(ctx, `SELECT MAX(collation_name) FROM information_schema.collations
		WHERE collation_name IN ('utf8mb4_nopad_bin', 'utf8mb4_0900_bin')`).Scan(&collation)
	return []string{fmt.Sprintf("CREATE TABLE IF NOT EXISTS %s (%s) ENGINE=InnoDB CHARACTER SET utf8mb4 COLLATE %s COMMENT '%s'",
		table, definition, collation, ownerMark)}, err
}

func (mariaDB) retype(table, column string, _, to slot) []string {
	return []string{"ALTER TABLE " + table + " MODIFY " + column + " " + to.native}
}

func (mariaDB) insert(ctx context.Context, c *sql.Conn, table, names string, rows iter.Seq2[[]record.Value, error]) error {
	return insertBatches(ctx, c, table, names, rows, 8000, plain)
}
