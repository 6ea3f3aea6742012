package pgcdc

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/weir-ingest/weir/fault"
)

const (
	duplicateObject = "42710"
	objectInUse     = "55006"
)

func sqlState(err error) string {
	if pg, ok := errors.AsType[*pgconn.PgError](err); ok {
		return pg.Code
	}
	return ""
}

// classify marks the errors of a lost connection, a restart or a busy server.
func classify(err error) error {
	code := sqlState(err)
	if errors.Is(err, io.ErrUnexpectedEOF) || code == objectInUse || len(code) == 5 && slices.Contains([]string{"08", "53", "57"}, code[:2]) {
		return fault.Transient(err)
	}
	return err
}

// whenFree repeats a use of the slot while the last user's process is ending.
func whenFree(ctx context.Context, use func() error) error {
	for pause := 5 * time.Millisecond; ; pause *= 2 {
		err := use()
		if sqlState(err) != objectInUse || pause > 2*time.Second {
			return err
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

type slot struct {
	exists, lost bool
	confirmed    pglogrepl.LSN
}

func findSlot(ctx context.Context, conn *pgx.Conn, name string) (s slot, err error) {
	var ours bool
	err = conn.QueryRow(ctx, `SELECT coalesce(wal_status = 'lost', false), coalesce(confirmed_flush_lsn, '0/0')::text,
		coalesce(plugin = 'pgoutput' AND database = current_database(), false) FROM pg_replication_slots WHERE slot_name = $1`, name).Scan(&s.lost, &s.confirmed, &ours)
	if errors.Is(err, pgx.ErrNoRows) {
		return s, nil
	} else if err == nil && !ours {
		err = fmt.Errorf("the replication slot %s belongs to another database or program; set source.cdc.slot", name)
	}
	s.exists = true
	return s, err
}

// unpublished lists the tables of which the publication does not send every change.
func unpublished(ctx context.Context, conn *pgx.Conn, w work) (names []string, _ error) {
	for _, t := range w.Tables {
		var sent bool
		err := conn.QueryRow(ctx, `SELECT EXISTS(SELECT FROM pg_publication_tables JOIN pg_publication USING (pubname) WHERE pubname = $1
			AND pubinsert AND pubupdate AND pubdelete AND pubtruncate AND to_regclass(format('%I.%I', schemaname, tablename))::oid = $2)`, w.Slot, t.OID).Scan(&sent)
		if err != nil {
			return nil, err
		} else if !sent {
			names = append(names, t.From)
		}
	}
	return names, nil
}

// prepareSlot makes the publication and then the slot, which must not predate it.
func prepareSlot(ctx context.Context, conn *pgx.Conn, w work) error {
	missing, err := unpublished(ctx, conn, w)
	if err == nil && len(missing) > 0 {
		name, tables := pgx.Identifier{w.Slot}.Sanitize(), strings.Join(missing, ", ")
		_, err = conn.Exec(ctx, "CREATE PUBLICATION "+name+" FOR TABLE "+tables+" WITH (publish_via_partition_root)")
		if sqlState(err) == duplicateObject {
			_, err = conn.Exec(ctx, "ALTER PUBLICATION "+name+" ADD TABLE "+tables)
		}
	}
	if err != nil {
		return fmt.Errorf("making the publication %s: %w", w.Slot, err)
	}
	s, err := findSlot(ctx, conn, w.Slot)
	if err == nil && s.lost {
		_, err = conn.Exec(ctx, "SELECT pg_drop_replication_slot($1)", w.Slot)
	}
	if err == nil && (s.lost || !s.exists) {
		_, err = conn.Exec(ctx, "SELECT pg_create_logical_replication_slot($1, 'pgoutput')", w.Slot)
	}
	if err != nil {
		return fmt.Errorf("making the replication slot %s: %w", w.Slot, err)
	}
	return nil
}

// checkResume refuses to go on unless the server still has every change after from.
func checkResume(ctx context.Context, conn *pgx.Conn, w work, from position) error {
	s, err := findSlot(ctx, conn, w.Slot)
	if err != nil {
		return err
	}
	missing, err := unpublished(ctx, conn, w)
	switch {
	case err != nil:
		return err
	case from.System != w.Until.System:
		err = errors.New("this is not the cluster whose changes were read before")
	case !slices.Equal(from.Tables, w.Until.Tables):
		err = errors.New("source.cdc.tables has changed, or a table was dropped and made again")
	case len(missing) > 0:
		err = fmt.Errorf("the publication %s no longer sends all changes to %s", w.Slot, strings.Join(missing, ", "))
	case !s.exists || s.lost:
		err = fmt.Errorf("the replication slot %s is gone, or has lost its log", w.Slot)
	case s.confirmed > from.LSN:
		err = fmt.Errorf("the replication slot %s is at %v, ahead of the job's state at %v, so the changes between are lost", w.Slot, s.confirmed, from.LSN)
	default:
		return nil
	}
	return fmt.Errorf("%w; %s", err, howToStartOver)
}

func advanceSlot(ctx context.Context, conn *pgx.Conn, name string, to position) error {
	return whenFree(ctx, func() error {
		_, err := conn.Exec(ctx, `SELECT pg_replication_slot_advance(slot_name, $2) FROM pg_replication_slots, pg_control_system()
			WHERE slot_name = $1 AND confirmed_flush_lsn < $2 AND system_identifier::text = $3`, name, to.LSN.String(), to.System)
		return err
	})
}

// checkStart is checkResume for a reader that holds the slot, so that it cannot move.
func (s *Source) checkStart(ctx context.Context, w work, from pglogrepl.LSN) error {
	conn, err := pgx.ConnectConfig(ctx, s.server)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	at := w.Until
	at.LSN = from
	return checkResume(ctx, conn, w, at)
}
