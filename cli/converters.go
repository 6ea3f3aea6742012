package cli

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/weir-ingest/weir/converter"
	"github.com/weir-ingest/weir/jobfile"
	"github.com/weir-ingest/weir/record"
)

type (
	selectConfig struct {
		Fields []string `key:"converter.select.fields" required:"true" doc:"The columns to keep, in their new order."`
	}
	dropConfig struct {
		Fields []string `key:"converter.drop.fields" required:"true" doc:"The columns to remove."`
	}
	renameConfig struct {
		From []string `key:"converter.rename.from" required:"true" doc:"The columns to rename."`
		To   []string `key:"converter.rename.to" required:"true" doc:"Their new names, in the same order."`
	}
	castConfig struct {
		Field string     `key:"converter.cast.field" required:"true" doc:"The column to cast."`
		Type  columnType `key:"converter.cast.type" required:"true" doc:"Its new type: bool, int32, int64, float32, float64, decimal(P,S), string, bytes, date, time, timestamp, local-timestamp, uuid or json."`
		converter.CastConfig
	}
	flattenConfig struct {
		Fields    []string `key:"converter.flatten.fields" doc:"The struct columns to flatten. The default is all of them."`
		Separator string   `key:"converter.flatten.separator" doc:"What joins the names on a member's path. The default is _."`
	}
	explodeConfig struct {
		Field string `key:"converter.explode.field" required:"true" doc:"The list or map column."`
	}
	maskConfig struct {
		Fields []string `key:"converter.mask.fields" required:"true" doc:"The columns to hide."`
		converter.MaskConfig
	}
	debeziumConfig struct {
		Key []string `key:"extract.primary.key.fields" doc:"The columns that identify a row. The default is none."`
	}
	keyConfig struct {
		Fields  []string `key:"converter.key.fields" required:"true" doc:"The columns that identify a row."`
		Version string   `key:"converter.key.version" doc:"The column that orders the changes to a key. The default is their order."`
	}
)

func addConverters(r *jobfile.Registry) {
	addConverter(r, "select", "Keeps some columns.", func(c selectConfig) converter.Converter { return converter.Select(c.Fields...) })
	addConverter(r, "drop", "Removes some columns.", func(c dropConfig) converter.Converter { return converter.Drop(c.Fields...) })
	addConverter(r, "rename", "Gives columns new names, all at once.", func(c renameConfig) converter.Converter {
		names := map[string]string{}
		for i := range min(len(c.From), len(c.To)) {
			names[c.From[i]] = c.To[i]
		}
		return converter.Rename(names)
	})
	addConverter(r, "cast", "Changes a column's type: exactly, or the row is rejected.", func(c castConfig) converter.Converter {
		return converter.Cast(record.Field{Name: c.Field, Type: c.Type.Type}, c.CastConfig)
	})
	addConverter(r, "flatten", "Replaces struct columns by their members.", func(c flattenConfig) converter.Converter {
		return converter.Flatten(c.Separator, c.Fields...)
	})
	addConverter(r, "explode", "Makes a row of each element of a list or a map.", func(c explodeConfig) converter.Converter { return converter.Explode(c.Field) })
	addConverter(r, "mask", "Redacts or hashes columns.", func(c maskConfig) converter.Converter { return converter.Mask(c.MaskConfig, c.Fields...) })
	addConverter(r, "debezium", "Turns Debezium's change events into inserts, updates and deletes.", func(c debeziumConfig) converter.Converter {
		return converter.Debezium(c.Key...)
	})
	addConverter(r, "key", "Declares the columns that identify a row.", func(c keyConfig) converter.Converter { return converter.Key(c.Fields, c.Version) })
}

func addConverter[C any](r *jobfile.Registry, name, doc string, build func(C) converter.Converter) {
	jobfile.AddConverter(r, name, doc, func(_ *jobfile.Env, c C) (converter.Converter, error) { return build(c), nil })
}

func (c renameConfig) Validate() error {
	if len(c.From) != len(c.To) {
		return fmt.Errorf("converter.rename.to: it has %d names for %d columns", len(c.To), len(c.From))
	}
	return nil
}

func (c maskConfig) Validate() error {
	if c.Method == "hash" && c.Secret == "" {
		return errors.New("converter.mask.method: hash needs converter.mask.secret")
	}
	return nil
}

// columnType is a nullable type that is not nested, as a job file spells it.
type columnType struct{ record.Type }

var decimalType = regexp.MustCompile(`^decimal\((\d{1,2}),(\d{1,2})\)$`)

func (t *columnType) UnmarshalText(text []byte) error {
	name := strings.ToLower(strings.ReplaceAll(string(text), " ", ""))
	if kind, ok := map[string]record.Kind{
		"bool": record.Bool, "boolean": record.Bool, "int32": record.Int32, "int": record.Int32, "int64": record.Int64, "long": record.Int64,
		"float32": record.Float32, "float": record.Float32, "float64": record.Float64, "double": record.Float64,
		"string": record.String, "bytes": record.Bytes, "date": record.Date, "time": record.Time, "uuid": record.UUID, "json": record.JSON,
		"timestamp": record.Timestamp, "local-timestamp": record.Timestamp,
	}[name]; ok {
		t.Type = record.Type{Kind: kind, Nullable: true, Zoned: name == "timestamp"}
		return nil
	}
	m := decimalType.FindStringSubmatch(name)
	if m == nil {
		return fmt.Errorf("%q is not a type, such as int64, decimal(10,2), string or timestamp", text)
	}
	t.Type = record.Type{Kind: record.Decimal, Nullable: true}
	t.Precision, _ = strconv.Atoi(m[1])
	t.Scale, _ = strconv.Atoi(m[2])
	_, err := record.NewSchema(record.Field{Name: name, Type: t.Type})
	return err
}
