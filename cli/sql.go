package cli

import (
	"cmp"
	"net/url"
	"strings"

	"github.com/weir-ingest/weir/connector/pgcdc"
	"github.com/weir-ingest/weir/connector/sql"
	"github.com/weir-ingest/weir/jobfile"
	"github.com/weir-ingest/weir/source"
)

type sqlSourceConfig struct {
	URL      string `key:"source.conn.url" required:"true" doc:"The database to read: postgres://..., mysql://... or sqlite:PATH."`
	User     string `key:"source.conn.username" doc:"The user; by default the URL's."`
	Password string `key:"source.conn.password" secret:"true" doc:"The password; by default the URL's."`
	sql.SourceConfig
}

type sqlSinkConfig struct {
	URL      string `key:"jdbc.publisher.url" required:"true" doc:"The database to write: postgres://..., mysql://... or sqlite:PATH."`
	User     string `key:"jdbc.publisher.username" doc:"The user; by default the URL's."`
	Password string `key:"jdbc.publisher.password" secret:"true" doc:"The password; by default the URL's."`
	sql.SinkConfig
}

type cdcConfig struct {
	URL string `key:"source.conn.url" required:"true" doc:"The database to capture: postgres://..."`
	pgcdc.Config
}

func addSQL(r *jobfile.Registry) {
	jobfile.AddSource(r, "pgcdc", "Reads a snapshot of PostgreSQL tables, and then their changes.",
		func(_ *jobfile.Env, c cdcConfig) (source.Source, error) { return pgcdc.NewSource(c.URL, c.Config) })
	jobfile.AddSource(r, "sql", "Reads tables or a query of PostgreSQL, MySQL or SQLite, whole or by a cursor.",
		func(_ *jobfile.Env, c sqlSourceConfig) (source.Source, error) {
			src, err := sql.NewSource(sqlDatabase(c.URL, c.User, c.Password), c.SourceConfig)
			if err != nil {
				return nil, err
			}
			return src, nil
		})
	jobfile.AddSink(r, "sql", "Appends to or upserts tables of PostgreSQL, MySQL or SQLite, each commit in one transaction.",
		func(_ *jobfile.Env, c sqlSinkConfig) (jobfile.Sink, error) {
			sink, err := sql.NewSink(sqlDatabase(c.URL, c.User, c.Password), c.SinkConfig)
			if err != nil {
				return jobfile.Sink{}, err
			}
			return jobfile.Sink{Writer: sink, Publisher: sink}, nil
		})
	const byTheSource = "a table is replaced when the source takes snapshots; " +
		"set source.filebased.snapshot=true for files, or no extract.delta.fields for a database"
	r.AddAlias(jobfile.Alias{Key: "jdbc.publisher.write.mode", Values: []string{"replace"}, Refusal: byTheSource})
	r.AddAlias(jobfile.Alias{Key: "jdbc.publisher.replace_table", Values: []string{"true"}, Refusal: byTheSource})
	r.AddAlias(jobfile.Alias{Key: "jdbc.publisher.replace_table", Values: []string{"false"}})
}

// sqlDatabase puts a user and a password that are given apart into a server's URL.
func sqlDatabase(address, user, password string) sql.Database {
	u, err := url.Parse(strings.TrimPrefix(address, "jdbc:"))
	if user+password == "" || err != nil || u.Host == "" || strings.HasPrefix(u.Scheme, "sqlite") {
		return sql.URL(address)
	}
	own, _ := u.User.Password()
	u.User = url.UserPassword(cmp.Or(user, u.User.Username()), cmp.Or(password, own))
	return sql.URL(u.String())
}
