package gobblin

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/weir-ingest/weir/record"
)

// ParseSchema reads Gobblin's list of columns, which are not nested. All are nullable.
func ParseSchema(text string) (*record.Schema, error) {
	var columns []struct {
		ColumnName string
		DataType   struct{ Type string }
	}
	if err := json.Unmarshal([]byte(text), &columns); err != nil {
		return nil, err
	}
	kinds := map[string]record.Kind{
		"string": record.String, "enum": record.String, "bytes": record.Bytes, "boolean": record.Bool, "int": record.Int32, "long": record.Int64,
		"float": record.Float32, "double": record.Float64, "date": record.Date, "time": record.Time, "timestamp": record.Timestamp,
	}
	fields := make([]record.Field, len(columns))
	for i, c := range columns {
		kind, ok := kinds[strings.ToLower(c.DataType.Type)]
		if !ok {
			return nil, fmt.Errorf("the column %q has the type %q; for nested types write an Avro schema", c.ColumnName, c.DataType.Type)
		}
		fields[i] = record.Field{Name: c.ColumnName, Type: record.Type{Kind: kind, Nullable: true}}
	}
	return record.NewSchema(fields...)
}
