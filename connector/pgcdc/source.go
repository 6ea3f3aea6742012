// Package pgcdc captures the changes to PostgreSQL tables: a consistent snapshot
// first, and then logical replication through pgoutput, in whole transactions.
package pgcdc

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5"

	"github.com/weir-ingest/weir/extractor"
	"github.com/weir-ingest/weir/state"
)

// Config configures a Source. Only Tables is required.
type Config struct {
	Tables   []string `key:"source.cdc.tables" required:"true" doc:"The tables to capture, spelled as in SQL. Each is a dataset, named as the table is without its schema."`
	User     string   `key:"source.conn.username" doc:"The user; by default the URL's."`
	Password string   `key:"source.conn.password" secret:"true" doc:"The password; by default the URL's."`
	Slot     string   `key:"source.cdc.slot" doc:"The name of the replication slot and the publication, which are made if missing. The default is weir_ and the job's name."`
	// SmallValues lifts the demand for REPLICA IDENTITY FULL. If an update then leaves a
	// large value unchanged, the job fails and needs a new snapshot.
	SmallValues bool `key:"source.cdc.small.values" doc:"Whether rows stay under 2 kB, so that a table needs no REPLICA IDENTITY FULL. The default is false."`
}

// Source is a source.Source of inserts, updates and deletes by key. It has one work unit.
type Source struct {
	server *pgx.ConnConfig
	config Config
	// live is set by a real run, which may make the slot. A dry run never sets it.
	live atomic.Bool
}

var notInSlotName = regexp.MustCompile(`[^a-z0-9_]`)

// NewSource returns a source for the database at a postgres:// URL. It does no I/O.
func NewSource(url string, config Config) (*Source, error) {
	server, err := pgx.ParseConfig(url)
	switch {
	case err != nil: // which may quote the password
		return nil, errors.New("source.conn.url is not a valid PostgreSQL URL")
	case len(config.Tables) == 0:
		return nil, errors.New("source.cdc.tables names no table")
	case notInSlotName.MatchString(config.Slot) || len(config.Slot) > 63:
		return nil, errors.New("source.cdc.slot takes up to 63 small letters, digits and underscores")
	}
	server.User, server.Password = cmp.Or(config.User, server.User), cmp.Or(config.Password, server.Password)
	for name, value := range map[string]string{
		"DateStyle": "ISO", "IntervalStyle": "postgres", "TimeZone": "UTC", "bytea_output": "hex", "extra_float_digits": "3", "client_encoding": "UTF8",
	} {
		server.RuntimeParams[name] = value
	}
	return &Source{server: server, config: config}, nil
}

func (s *Source) String() string { return "changes to " + strings.Join(s.config.Tables, ", ") }

func (s *Source) slotOf(job string) string {
	return cmp.Or(s.config.Slot, fmt.Sprintf("%.63s", "weir_"+notInSlotName.ReplaceAllString(strings.ToLower(job), "_")))
}

const (
	unitKey         = "changes"
	positionVersion = 1
	howToStartOver  = "`weir state reset` takes a new snapshot, which replaces the datasets"
)

// position is the watermark: every transaction that ends by LSN is published.
type position struct {
	Version int           `json:"version"`
	LSN     pglogrepl.LSN `json:"lsn"`
	System  string        `json:"system"` // the cluster's identifier
	Tables  []uint32      `json:"tables"` // by OID
}

func parsePosition(data []byte) (p position, err error) {
	if json.Unmarshal(data, &p) != nil || p.Version != positionVersion {
		return p, errors.New("the watermark is damaged, or was written by another source or a later Weir")
	}
	return p, nil
}

func (p position) advance(out extractor.Output, to pglogrepl.LSN) error {
	p.LSN = to
	data, err := json.Marshal(p)
	if err != nil {
		return err
	}
	return out.Advance(data)
}

// work is the unit's End.
type work struct {
	Until  position `json:"until"`
	Slot   string   `json:"slot"`
	Tables []table  `json:"tables"`
}

// Plan implements source.Source. In a run without a watermark it makes the slot.
func (s *Source) Plan(ctx context.Context, prev state.Snapshot) (plan state.Plan, err error) {
	defer func() { err = classify(err) }()
	conn, err := pgx.ConnectConfig(ctx, s.server)
	if err != nil {
		return plan, err
	}
	defer conn.Close(ctx)
	w, err := s.survey(ctx, conn, s.slotOf(prev.Job))
	if err != nil {
		return plan, err
	}
	start := prev.Watermarks[unitKey].Value
	if start == nil {
		for _, t := range w.Tables {
			plan.Replace = append(plan.Replace, t.Dataset)
		}
		if s.live.Load() {
			err = prepareSlot(ctx, conn, w)
		}
	} else {
		var from position
		if from, err = parsePosition(start); err == nil {
			err = checkResume(ctx, conn, w, from)
		}
		if from.LSN >= w.Until.LSN {
			return plan, err
		}
	}
	if err != nil {
		return plan, err
	}
	end, err := json.Marshal(w)
	plan.Units = []state.WorkUnit{{Key: unitKey, Dataset: w.Tables[0].Dataset, Start: start, End: end}}
	return plan, err
}

func (s *Source) survey(ctx context.Context, conn *pgx.Conn, slot string) (work, error) {
	w := work{Slot: slot, Until: position{Version: positionVersion}}
	var level string
	err := conn.QueryRow(ctx, "SELECT current_setting('wal_level'), system_identifier::text, pg_current_wal_flush_lsn()::text FROM pg_control_system()").
		Scan(&level, &w.Until.System, &w.Until.LSN)
	if err == nil && level != "logical" {
		err = fmt.Errorf("the server has wal_level=%s, and change capture needs logical", level)
	}
	for i := 0; i < len(s.config.Tables) && err == nil; i++ {
		var t table
		t, err = describe(ctx, conn, s.config.Tables[i], s.config.SmallValues)
		if err == nil && slices.ContainsFunc(w.Tables, func(other table) bool { return other.Dataset == t.Dataset }) {
			err = fmt.Errorf("source.cdc.tables has two tables named %s; give each a job", t.Dataset)
		}
		w.Tables, w.Until.Tables = append(w.Tables, t), append(w.Until.Tables, t.OID)
	}
	slices.Sort(w.Until.Tables)
	return w, err
}

// Extractor implements source.Source.
func (s *Source) Extractor(_ context.Context, unit state.WorkUnit) (extractor.Extractor, error) {
	var w work
	if err := json.Unmarshal(unit.End, &w); err != nil {
		return nil, err
	}
	return extractor.Func(func(ctx context.Context, out extractor.Output) error {
		if unit.Start == nil {
			return classify(s.snapshot(ctx, w, out))
		}
		from, err := parsePosition(unit.Start)
		if err != nil {
			return err
		}
		return classify(s.stream(ctx, w, from.LSN, out))
	}), nil
}

// Committed implements source.Acknowledger. It alone moves the slot, so the server
// keeps every change that is not published.
func (s *Source) Committed(ctx context.Context, now state.Snapshot) error {
	s.live.Store(true)
	stored := now.Watermarks[unitKey].Value
	if stored == nil {
		return nil
	}
	at, err := parsePosition(stored)
	if err != nil {
		return err
	}
	conn, err := pgx.ConnectConfig(ctx, s.server)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	return advanceSlot(ctx, conn, s.slotOf(now.Job), at)
}
