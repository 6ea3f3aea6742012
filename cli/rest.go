package cli

import (
	"github.com/weir-ingest/weir/connector/rest"
	"github.com/weir-ingest/weir/jobfile"
	"github.com/weir-ingest/weir/source"
)

type restConfig struct {
	URL string `key:"source.conn.rest.url" required:"true" doc:"The first page's URL."`
	rest.Config
}

func addREST(r *jobfile.Registry) {
	jobfile.AddSource(r, "rest", "Reads the pages of an HTTP API that answers in JSON.",
		func(env *jobfile.Env, c restConfig) (_ source.Source, err error) {
			if c.Schema, err = declaredSchema(env); err != nil {
				return nil, err
			}
			c.Times = env.Times()
			return rest.NewSource(c.URL, c.Config)
		})
}
