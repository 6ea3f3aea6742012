package sql

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"

	"github.com/weir-ingest/weir/publisher"
	"github.com/weir-ingest/weir/record"
	"github.com/weir-ingest/weir/writer"
)

// Mode says how records enter a table. In either, a commit that replaces a dataset
// first empties its table.
type Mode string

// The modes.
const (
	// Append adds a row for each record, and rejects deletes.
	Append Mode = "append"
	// Upsert keeps one row for each key, that of its latest change.
	Upsert Mode = "upsert"
)

// SinkConfig says where and how to write.
type SinkConfig struct {
	Table   string   `key:"jdbc.publisher.table_name" doc:"The table to write; by default each dataset goes to the table of its name."`
	Schema  string   `key:"jdbc.publisher.database_name" doc:"The schema of the tables, or in MySQL their database; by default the connection's."`
	Mode    Mode     `key:"jdbc.publisher.write.mode" enum:"append,upsert" doc:"By default upsert if the job or the records name a key, else append."`
	Key     []string `key:"extract.primary.key.fields" doc:"The columns that identify a row; by default the records' key, else the table's primary key."`
	Version string   `key:"jdbc.publisher.version.field" doc:"The column that orders changes to a key; by default the records' version field, else their order."`
}

// Sink writes tables. It is both a branch's writer and its publisher, and needs
// the job to have a spool. It keeps its connections until Close.
type Sink struct {
	pool   pool
	store  store
	config SinkConfig
}

// NewSink returns a sink. It does not connect.
func NewSink(db Database, config SinkConfig) (*Sink, error) {
	if err := errors.Join(db.check(), oneOf("jdbc.publisher.write.mode", cmp.Or(config.Mode, Append), Append, Upsert)); err != nil {
		return nil, err
	}
	store, ok := db.engine.(store)
	if !ok {
		return nil, errors.New("the sink writes through the drivers pgx, go-sql-driver/mysql and modernc.org/sqlite only")
	}
	return &Sink{pool: pool{Database: db}, store: store, config: config}, nil
}

// Build implements writer.DataWriterBuilder. Its writers reject what the table
// could not hold exactly.
func (s *Sink) Build(ctx context.Context, target writer.Target) (writer.DataWriter, error) {
	return writer.Spool(s.accept).Build(ctx, target)
}

func (s *Sink) accept(ctx context.Context, target writer.Target) (func(record.Record) error, error) {
	d := s.design(target.Dataset, target.Schema)
	err := s.pool.with(ctx, func(c *sql.Conn) error {
		_, err := d.draft(ctx, c)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("%v: %w", d.table, err)
	}
	values := make([]record.Value, target.Schema.Len())
	return func(rec record.Record) error { return d.fit(rec, values) }, nil
}

func (s *Sink) design(dataset string, schema *record.Schema) *design {
	d := &design{store: s.store, table: tableName{s.config.Schema, cmp.Or(s.config.Table, dataset)}, schema: schema}
	if s.config.Mode != Append {
		d.upsert, d.key, d.version = s.config.Mode == Upsert, s.config.Key, cmp.Or(s.config.Version, schema.VersionField())
		if len(d.key) == 0 {
			d.key = schema.Key()
		}
	}
	return d
}

// Prepare implements publisher.Preparer. It rehearses the commit in a transaction
// that it rolls back: with every row if the table has constraints that a writer
// cannot check, else with one. MySQL cannot roll back changes to tables, so there
// it makes them, and a new table is empty until Publish.
func (s *Sink) Prepare(ctx context.Context, commit *publisher.Commit) error {
	return s.apply(ctx, *commit, true)
}

// Publish implements publisher.DataPublisher.
func (s *Sink) Publish(ctx context.Context, commit publisher.Commit) error {
	return publisher.Atomic(s.Marker, s.publish).Publish(ctx, commit)
}

func (s *Sink) publish(ctx context.Context, commit publisher.Commit) error {
	err := s.apply(ctx, commit, false)
	if err == nil {
		return nil
	}
	// Another run may have been first, or only the reply to COMMIT was lost.
	if marker, markerErr := s.Marker(ctx, commit.Sink); markerErr == nil {
		if done, markerErr := commit.Check(marker); done || markerErr != nil {
			return markerErr
		}
	}
	return err
}

func (s *Sink) apply(ctx context.Context, commit publisher.Commit, rehearsal bool) error {
	loads, err := s.loads(ctx, commit)
	if err != nil {
		return err
	}
	each := func(step func(*load) error) error {
		for _, l := range loads {
			if err := step(l); err != nil {
				return fmt.Errorf("%v: %w", l.table, err)
			}
		}
		return nil
	}
	return s.pool.with(ctx, func(c *sql.Conn) error {
		build := func() error {
			if err := s.createMarkers(ctx, c); err != nil {
				return err
			}
			return each(func(l *load) error { return l.build(ctx, c) })
		}
		grammar := s.store.grammar()
		if grammar.ddlCommits {
			if err := build(); err != nil {
				return err
			}
		}
		return transact(ctx, c, grammar, rehearsal, func() error {
			if !grammar.ddlCommits {
				if err := build(); err != nil {
					return err
				}
			}
			if err := s.moveMarker(ctx, c, commit); err != nil {
				return fmt.Errorf("%v: %w", s.markers(), err)
			}
			return each(func(l *load) error { return l.run(ctx, c, rehearsal) })
		})
	})
}

// transact runs fn in a transaction. It uses statements and no *sql.Tx, through
// which COPY is out of reach.
func transact(ctx context.Context, c *sql.Conn, g grammar, rehearsal bool, fn func() error) error {
	committed := false
	defer func() {
		if !committed && execute(ctx, c, "ROLLBACK") != nil {
			discard(c)
		}
	}()
	if err := execute(ctx, c, g.begin...); err != nil {
		return err
	}
	if err := fn(); err != nil {
		return err
	}
	if rehearsal {
		return execute(ctx, c, g.checkDeferred...)
	}
	err := execute(ctx, c, "COMMIT")
	committed = err == nil
	return err
}

// Close closes the connections that the sink opened.
func (s *Sink) Close() error { return s.pool.close() }
