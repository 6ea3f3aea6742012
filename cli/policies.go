package cli

import (
	"errors"
	"fmt"
	"regexp"

	"github.com/weir-ingest/weir/jobfile"
	"github.com/weir-ingest/weir/qualitycheck"
)

type (
	notNullConfig struct {
		Fields []string `key:"qualitychecker.row.not-null.fields" required:"true" doc:"The columns that must have a value."`
	}
	rangeConfig struct {
		Field string `key:"qualitychecker.row.range.field" required:"true" doc:"The column to check."`
		Min   string `key:"qualitychecker.row.range.min" doc:"The least number, date, time or text allowed. The default is no bound."`
		Max   string `key:"qualitychecker.row.range.max" doc:"The greatest allowed. The default is no bound."`
	}
	patternConfig struct {
		Field string `key:"qualitychecker.row.pattern.field" required:"true" doc:"The column to check."`
		Regex string `key:"qualitychecker.row.pattern.regex" required:"true" doc:"The regular expression, in Go's syntax, that the whole value must match."`
	}
	oneOfConfig struct {
		Field  string   `key:"qualitychecker.row.one-of.field" required:"true" doc:"The column to check."`
		Values []string `key:"qualitychecker.row.one-of.values" required:"true" doc:"The values allowed. Letter case counts."`
	}

	minRowsConfig struct {
		Count int64 `key:"qualitychecker.task.min-rows.count" required:"true" doc:"The fewest records that must be written."`
	}
	maxRowsConfig struct {
		Count int64 `key:"qualitychecker.task.max-rows.count" required:"true" doc:"The most records that may be written."`
	}
	rejectRateConfig struct {
		Max float64 `key:"qualitychecker.task.reject-rate.max" required:"true" doc:"The most rejects for each row read, from 0 to 1."`
	}
	writtenRatioConfig struct {
		Min float64 `key:"qualitychecker.task.written-ratio.min" required:"true" doc:"The fewest records written for each row read."`
		Max float64 `key:"qualitychecker.task.written-ratio.max" required:"true" doc:"The most records written for each row read."`
	}
)

func addPolicies(r *jobfile.Registry) {
	addRowPolicy(r, "not-null", "Wants a value in some columns.", func(c notNullConfig) qualitycheck.RowPolicy { return qualitycheck.NotNull(c.Fields...) })
	addRowPolicy(r, "range", "Wants values between bounds, both included. NULL passes.", func(c rangeConfig) qualitycheck.RowPolicy {
		return qualitycheck.Range(c.Field, c.Min, c.Max)
	})
	addRowPolicy(r, "pattern", "Wants values that match a regular expression. NULL passes.", func(c patternConfig) qualitycheck.RowPolicy {
		return qualitycheck.Pattern(c.Field, c.Regex)
	})
	addRowPolicy(r, "one-of", "Wants values from a list. NULL passes.", func(c oneOfConfig) qualitycheck.RowPolicy {
		return qualitycheck.OneOf(c.Field, c.Values...)
	})

	addTaskPolicy(r, "min-rows", "Wants enough records.", func(c minRowsConfig) qualitycheck.TaskPolicy { return qualitycheck.MinRows(c.Count) })
	addTaskPolicy(r, "max-rows", "Wants not too many records.", func(c maxRowsConfig) qualitycheck.TaskPolicy { return qualitycheck.MaxRows(c.Count) })
	addTaskPolicy(r, "reject-rate", "Wants few rejects.", func(c rejectRateConfig) qualitycheck.TaskPolicy { return qualitycheck.MaxRejectRate(c.Max) })
	addTaskPolicy(r, "written-ratio", "Wants the records written to be in proportion to the rows read.", func(c writtenRatioConfig) qualitycheck.TaskPolicy {
		return qualitycheck.WrittenRatio(c.Min, c.Max)
	})
}

func addRowPolicy[C any](r *jobfile.Registry, name, doc string, build func(C) qualitycheck.RowPolicy) {
	jobfile.AddRowPolicy(r, name, doc, func(_ *jobfile.Env, c C) (qualitycheck.RowPolicy, error) { return build(c), nil })
}

func addTaskPolicy[C any](r *jobfile.Registry, name, doc string, build func(C) qualitycheck.TaskPolicy) {
	jobfile.AddTaskPolicy(r, name, doc, func(_ *jobfile.Env, c C) (qualitycheck.TaskPolicy, error) { return build(c), nil })
}

func (c rangeConfig) Validate() error {
	if c.Min == "" && c.Max == "" {
		return errors.New("range needs qualitychecker.row.range.min, qualitychecker.row.range.max or both")
	}
	return nil
}

func (c patternConfig) Validate() error {
	if _, err := regexp.Compile(c.Regex); err != nil {
		return fmt.Errorf("qualitychecker.row.pattern.regex: %w", err)
	}
	return nil
}

func (c rejectRateConfig) Validate() error {
	if c.Max < 0 || c.Max > 1 {
		return errors.New("qualitychecker.task.reject-rate.max: a rate is from 0 to 1; for 5% write 0.05")
	}
	return nil
}

func (c writtenRatioConfig) Validate() error {
	if c.Min > c.Max {
		return errors.New("qualitychecker.task.written-ratio.min: it is above the maximum")
	}
	return nil
}
