package pgcdc

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/weir-ingest/weir/extractor"
	"github.com/weir-ingest/weir/record"
)

const (
	// pingEvery is how often the server is asked how far it has read its log.
	pingEvery = 500 * time.Millisecond
	// patience ends a run whose bound lies within a record that is not yet whole.
	patience = 30 * time.Second
)

// follower reads the log from one position.
type follower struct {
	work
	out       extractor.Output
	relations map[uint32]*rows // nil for a table that is not captured
	at        pglogrepl.LSN    // the last watermark
	within    bool             // a transaction
}

func (s *Source) stream(ctx context.Context, w work, from pglogrepl.LSN, out extractor.Output) error {
	var conn *pgconn.PgConn
	err := whenFree(ctx, func() (err error) {
		if conn, err = s.replicate(ctx); err != nil {
			return err
		}
		options := pglogrepl.StartReplicationOptions{PluginArgs: []string{"proto_version '1'", "publication_names '" + w.Slot + "'"}}
		if err = pglogrepl.StartReplication(ctx, conn, w.Slot, from, options); err != nil {
			conn.Close(ctx)
		}
		return err
	})
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	// The server starts later than asked, in silence, if the slot has moved since planning.
	if err := s.checkStart(ctx, w, from); err != nil {
		return err
	}
	f := &follower{work: w, out: out, relations: map[uint32]*rows{}, at: from}
	var read pglogrepl.LSN
	for moved := time.Now(); f.within || f.at < w.Until.LSN && time.Since(moved) < patience; {
		// Positions of zero confirm nothing.
		if err := pglogrepl.SendStandbyStatusUpdate(ctx, conn, pglogrepl.StandbyStatusUpdate{ReplyRequested: true}); err != nil {
			return err
		}
		now, err := f.receive(ctx, conn)
		if err != nil {
			return err
		} else if now > read {
			read, moved = now, time.Now()
		}
	}
	return nil
}

// receive takes messages until it is time for a ping, and returns how far the server has read.
func (f *follower) receive(ctx context.Context, conn *pgconn.PgConn) (read pglogrepl.LSN, _ error) {
	brief, cancel := context.WithTimeout(ctx, pingEvery)
	defer cancel()
	for f.within || f.at < f.Until.LSN {
		message, err := conn.ReceiveMessage(brief)
		if err != nil {
			if brief.Err() != nil && !conn.IsClosed() {
				err = context.Cause(ctx)
			}
			return read, err
		}
		switch m := message.(type) {
		case *pgproto3.ErrorResponse:
			return read, pgconn.ErrorResponseToPgError(m)
		case *pgproto3.CopyData:
			at, err := f.take(m.Data)
			if read = max(read, at); err != nil {
				return read, err
			}
		}
	}
	return read, nil
}

func (f *follower) take(data []byte) (pglogrepl.LSN, error) {
	if data[0] == pglogrepl.PrimaryKeepaliveMessageByteID {
		ping, err := pglogrepl.ParsePrimaryKeepaliveMessage(data[1:])
		if err == nil && !f.within { // every transaction that ends before it was sent
			err = f.advance(ping.ServerWALEnd)
		}
		return ping.ServerWALEnd, err
	}
	entry, err := pglogrepl.ParseXLogData(data[1:])
	if err != nil {
		return 0, err
	}
	message, err := pglogrepl.Parse(entry.WALData)
	if err != nil {
		return 0, err
	}
	return entry.WALStart, f.apply(message, int64(entry.WALStart))
}

func (f *follower) advance(to pglogrepl.LSN) error {
	if to <= f.at {
		return nil
	}
	f.at = to
	return f.Until.advance(f.out, to)
}

func (f *follower) apply(message pglogrepl.Message, at int64) (err error) {
	switch m := message.(type) {
	case *pglogrepl.BeginMessage:
		f.within = true
	case *pglogrepl.CommitMessage:
		f.within = false
		return f.advance(m.TransactionEndLSN)
	case *pglogrepl.RelationMessage:
		if i := slices.IndexFunc(f.Tables, func(t table) bool { return t.OID == m.RelationID }); i >= 0 {
			f.relations[m.RelationID], err = newRows(f.Tables[i], m.Columns)
		}
	case *pglogrepl.InsertMessage:
		return f.change(f.relations[m.RelationID], nil, m.Tuple, record.Insert, at)
	case *pglogrepl.UpdateMessage:
		return f.change(f.relations[m.RelationID], m.OldTuple, m.NewTuple, record.Update, at)
	case *pglogrepl.DeleteMessage:
		return f.change(f.relations[m.RelationID], m.OldTuple, nil, record.Delete, at)
	case *pglogrepl.TruncateMessage:
		for _, id := range m.RelationIDs {
			if r := f.relations[id]; r != nil {
				return fmt.Errorf("the table %s was truncated, which changes by key cannot express; %s", r.table.Dataset, howToStartOver)
			}
		}
	}
	return err
}

// change emits the change from one row to another. Either may be nil.
func (f *follower) change(r *rows, before, after *pglogrepl.TupleData, kind record.Change, at int64) error {
	if r == nil {
		return nil
	}
	var row [][]byte
	if after != nil {
		for i, c := range after.Columns {
			if c.DataType == pglogrepl.TupleDataTypeToast {
				if before == nil || before.Columns[i].DataType != pglogrepl.TupleDataTypeText {
					return fmt.Errorf("an update of %s left out the large value of %q; give the table REPLICA IDENTITY FULL, and then %s",
						r.table.Dataset, r.schema.Fields()[i].Name, howToStartOver)
				}
				c = before.Columns[i]
			}
			row = append(row, textOf(c))
		}
	}
	if before != nil && (after == nil || slices.ContainsFunc(r.key, func(i int) bool { return !bytes.Equal(before.Columns[i].Data, row[i]) })) {
		key := make([][]byte, len(before.Columns))
		for _, i := range r.key {
			key[i] = textOf(before.Columns[i])
		}
		if err := r.emit(f.out, key, record.Delete, at); err != nil || after == nil {
			return err
		}
		kind = record.Insert
	}
	return r.emit(f.out, row, kind, at)
}

// textOf returns nil for NULL alone.
func textOf(c *pglogrepl.TupleDataColumn) []byte {
	if c.DataType == pglogrepl.TupleDataTypeText && c.Data == nil {
		return []byte{}
	}
	return c.Data
}
