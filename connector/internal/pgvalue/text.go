package pgvalue

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"strconv"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/weir-ingest/weir/record"
)

// DecodeText decodes a value that the server sent as text; nil is NULL. It expects
// the default DateStyle and bytea_output, and takes the years 1 to 9999 only.
func (c *Column) DecodeText(src []byte, arena *record.Arena) (record.Value, error) {
	if src == nil {
		return record.Value{}, nil
	}
	v, err := c.parse(src, arena)
	if err != nil {
		return c.unfit(string(src))
	}
	return v, nil
}

func (c *Column) parse(src []byte, arena *record.Arena) (record.Value, error) {
	switch c.Type.Kind {
	case record.Bool:
		return record.BoolValue(string(src) == "t"), nil
	case record.Float32:
		f, err := strconv.ParseFloat(string(src), 32)
		return record.Float32Value(float32(f)), err
	case record.Float64:
		f, err := strconv.ParseFloat(string(src), 64)
		return record.Float64Value(f), err
	case record.Bytes:
		b, err := hex.AppendDecode(nil, bytes.TrimPrefix(src, []byte(`\x`)))
		return record.BytesValue(b), err
	case record.List:
		return c.parseArray(src, arena)
	}
	return record.Parse(&c.Type, src)
}

func (c *Column) parseArray(src []byte, arena *record.Arena) (record.Value, error) {
	var array pgtype.Array[pgtype.Text]
	if err := pgtype.NewMap().Scan(pgtype.TextArrayOID, pgtype.TextFormatCode, src, &array); err != nil {
		return record.Value{}, err
	}
	if len(array.Dims) > 1 {
		return c.unfit(string(src))
	}
	elems := arena.Values(len(array.Elements))
	for i, text := range array.Elements {
		if text.Valid {
			var err error
			if elems[i], err = c.elem.parse([]byte(text.String), arena); err != nil {
				return record.Value{}, err
			}
		}
	}
	return record.ListValue(elems...), nil
}

// AppendText appends a value as PostgreSQL reads it. The value is not NULL, and
// if it is nested it is a list of values that are not.
func AppendText(dst []byte, v record.Value) []byte {
	switch v.Kind() {
	case record.Bytes:
		return hex.AppendEncode(append(dst, `\x`...), v.Bytes())
	case record.Date, record.Timestamp:
		if t := v.Time(); t.Year() < 1 { // PostgreSQL has no year 0
			return t.AppendFormat(fmt.Appendf(dst, "%04d", 1-t.Year()), "-01-02 15:04:05.999999Z07 BC")
		}
	case record.List:
		dst = append(dst, '{')
		for i, elem := range v.Values() {
			if i > 0 {
				dst = append(dst, ',')
			}
			dst = appendElement(dst, elem)
		}
		return append(dst, '}')
	}
	dst, _ = v.AppendText(dst)
	return dst
}

func appendElement(dst []byte, v record.Value) []byte {
	if v.IsNull() {
		return append(dst, "NULL"...)
	}
	dst = append(dst, '"')
	for _, c := range AppendText(nil, v) {
		if c == '"' || c == '\\' {
			dst = append(dst, '\\')
		}
		dst = append(dst, c)
	}
	return append(dst, '"')
}
