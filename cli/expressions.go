package cli

import (
	"errors"

	"github.com/weir-ingest/weir/cli/internal/expression"
	"github.com/weir-ingest/weir/converter"
	"github.com/weir-ingest/weir/fork"
	"github.com/weir-ingest/weir/jobfile"
	"github.com/weir-ingest/weir/qualitycheck"
	"github.com/weir-ingest/weir/record"
)

type (
	filterConfig struct {
		Keep expression.Expression `key:"converter.filter.expression" required:"true" doc:"What is true of the rows to keep."`
	}
	computeConfig struct {
		Field string                `key:"converter.compute.field" required:"true" doc:"The column to add, or to replace."`
		Type  columnType            `key:"converter.compute.type" required:"true" doc:"Its type, as for cast. A result that the type cannot hold rejects the row."`
		Value expression.Expression `key:"converter.compute.expression" required:"true" doc:"Its value."`
	}
	checkConfig struct {
		Want expression.Expression `key:"qualitychecker.row.expression" required:"true" doc:"What must be true of a row."`
	}
	routeConfig struct {
		When *expression.Expression `key:"fork.route.expression" doc:"With a branch's number, what is true of the rows that go there. By default a branch gets every row."`
	}
)

func addExpressions(r *jobfile.Registry) {
	addConverter(r, "filter", "Keeps the rows for which an expression is true.", func(c filterConfig) converter.Converter {
		return expression.Filter{Keep: &c.Keep}
	})
	addConverter(r, "compute", "Sets a column to the value of an expression.", func(c computeConfig) converter.Converter {
		return expression.Compute{Field: record.Field{Name: c.Field, Type: c.Type.Type}, Value: &c.Value}
	})
	addRowPolicy(r, "expression", "Wants an expression to be true.", func(c checkConfig) qualitycheck.RowPolicy {
		return expression.Check{Want: &c.Want}
	})
	jobfile.AddFork(r, "route", "Sends a row to each branch whose expression is true. One that goes nowhere counts as filtered.", newRoute)
}

func newRoute(env *jobfile.Env, _ routeConfig) (fork.ForkOperator, error) {
	route := expression.Route{}
	for name, branch := range env.Branches() {
		if when := jobfile.Read[routeConfig](branch).When; when != nil {
			route[name] = when
		}
	}
	if len(route) == 0 {
		return nil, errors.New("route needs an expression, such as fork.route.expression.0")
	}
	return route, nil
}
