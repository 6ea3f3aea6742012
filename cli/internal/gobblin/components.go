package gobblin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/fnv"
	"math/rand/v2"

	"github.com/weir-ingest/weir/converter"
	"github.com/weir-ingest/weir/jobfile"
	"github.com/weir-ingest/weir/qualitycheck"
	"github.com/weir-ingest/weir/record"
)

type (
	equalsConfig struct {
		Field string `key:"converter.filter.field" required:"true" doc:"The column to look at."`
		Value string `key:"converter.filter.value" required:"true" doc:"The text of its value in the rows to keep."`
	}
	sampleConfig struct {
		Ratio float64 `key:"converter.sample.ratio" required:"true" doc:"The share of the rows to keep, from 0 to 1."`
	}
	entryConfig struct {
		Pairs string `key:"converter.avro.jdbc.entry_fields_pairs" doc:"A JSON object with the table's name for each column that has another. The default is none."`
	}
	rowCountConfig struct {
		Range float64 `key:"qualitychecker.row.count.range" required:"true" doc:"By what share of the rows read those written may differ."`
	}
)

func addComponents(r *jobfile.Registry) {
	jobfile.AddConverter(r, "equals", "Keeps the rows in which a column has one value.", func(_ *jobfile.Env, c equalsConfig) (converter.Converter, error) {
		return keep(func(in *record.Schema) (func(record.Record) bool, error) {
			i, err := in.Find(c.Field)
			return func(rec record.Record) bool { return !rec.Values[i].IsNull() && rec.Values[i].String() == c.Value }, err
		}), nil
	})
	jobfile.AddConverter(r, "sample", "Keeps a share of the rows, chosen by where they come from, so the same ones in each try.", newSample)
	jobfile.AddConverter(r, "jdbc-entry", "Renames columns by a JSON object.", func(_ *jobfile.Env, c entryConfig) (converter.Converter, error) {
		var names map[string]string
		if c.Pairs == "" {
			return keep(func(*record.Schema) (func(record.Record) bool, error) {
				return func(record.Record) bool { return true }, nil
			}), nil
		} else if err := json.Unmarshal([]byte(c.Pairs), &names); err != nil {
			return nil, fmt.Errorf("converter.avro.jdbc.entry_fields_pairs: %w", err)
		}
		return converter.Rename(names), nil
	})
	jobfile.AddTaskPolicy(r, "row-count", "Wants about as many records written as rows were read.", func(_ *jobfile.Env, c rowCountConfig) (qualitycheck.TaskPolicy, error) {
		return qualitycheck.WrittenRatio(max(0, 1-c.Range), 1+c.Range), nil
	})
}

func newSample(_ *jobfile.Env, c sampleConfig) (converter.Converter, error) {
	if c.Ratio < 0 || c.Ratio > 1 {
		return nil, errors.New("converter.sample.ratio: a share is from 0 to 1")
	}
	return keep(func(*record.Schema) (func(record.Record) bool, error) {
		source, seed := fnv.New64a(), new(rand.PCG)
		random := rand.New(seed)
		return func(rec record.Record) bool {
			source.Reset()
			source.Write([]byte(rec.Origin.Source))
			seed.Seed(source.Sum64(), uint64(rec.Origin.Position))
			return random.Float64() < c.Ratio
		}, nil
	}), nil
}

// keep returns a filter.
func keep(bind func(*record.Schema) (func(record.Record) bool, error)) converter.Converter {
	return converter.Func(func(_ context.Context, in *record.Schema) (converter.Step, error) {
		wanted, err := bind(in)
		return converter.Step{Schema: in, Convert: func(rec record.Record, emit func(record.Record)) error {
			if wanted(rec) {
				emit(rec)
			}
			return nil
		}}, err
	})
}
