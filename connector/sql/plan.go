package sql

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/weir-ingest/weir/record"
	"github.com/weir-ingest/weir/state"
)

// span is the End of a work unit: a range of a table.
//
// With a cursor, a run reads closed ranges, which have no watermark and are read
// whole or not at all, and then the open range, which runs from the table's
// watermark to the end and moves it. Planning a closed range moves the watermark
// past it, since the runtime remembers the range until it has been read.
type span struct {
	Table table `json:"table"`
	// Axis is the column that Low and High bound. A nil bound is none.
	Axis string  `json:"axis,omitempty"`
	Low  *string `json:"low,omitempty"`
	High *string `json:"high,omitempty"`
	// Published has the rows of a closed range that earlier runs published.
	Published window `json:"published,omitzero"`

	// Open marks the open range, and NextLow is the Low of the watermark after it.
	Open    bool    `json:"open,omitempty"`
	NextLow *string `json:"next_low,omitempty"`

	Warnings []string `json:"warnings,omitempty"`
}

// mark is a table's watermark. Each row with a cursor below Low is published, or
// is in an unfinished range. Of all other rows, those in Published are.
type mark struct {
	Cursor    string  `json:"cursor,omitempty"` // empty after a snapshot
	Low       *string `json:"low,omitempty"`
	Published window  `json:"published,omitzero"`
}

const (
	// maxOutliers is the most rows with a cursor in the future that the watermark waits behind.
	maxOutliers = 10_000
	// maxCopiedWindow bounds the bytes of a window that a table's ranges carry together.
	maxCopiedWindow = 8 << 20
)

// Plan implements source.Source.
func (s *Source) Plan(ctx context.Context, prev state.Snapshot) (state.Plan, error) {
	plan := state.Plan{Set: map[string]state.Watermark{}}
	err := s.pool.with(ctx, func(c *sql.Conn) error {
		names, err := s.findTables(ctx, c)
		if err != nil {
			return err
		}
		for _, name := range names {
			p := &planner{Source: s, conn: c, prev: prev, plan: &plan}
			if err := p.planTable(ctx, name); err != nil {
				return fmt.Errorf("%v: %w", name, err)
			}
		}
		return nil
	})
	return plan, err
}

// planner adds one table to a plan.
type planner struct {
	*Source
	conn *sql.Conn
	prev state.Snapshot
	plan *state.Plan

	table    table
	axis     axis
	warnings []string
}

func (p *planner) planTable(ctx context.Context, name tableName) (err error) {
	published := p.prev.Schemas[cmp.Or(p.dataset(name), p.prev.Job)]
	if p.table, err = p.inspect(ctx, p.conn, name, published); err != nil {
		return err
	}
	if p.config.Extract == Snapshot {
		return p.planSnapshot(ctx)
	}
	col, _ := p.table.find("", p.table.Cursor)
	if p.axis = newAxis(p.pool.engine, col); !p.axis.measurable() && col.Kind != record.String && col.Kind != record.Null {
		return record.InField(col.Name, fmt.Errorf("a cursor is a number, a date, a timestamp or text, not a %v; change extract.delta.fields", col.Type))
	}
	return p.planIncrement(ctx)
}

func (p *planner) add(key string, start []byte, s span) {
	s.Table, s.Axis = p.table, p.axis.name
	p.plan.Units = append(p.plan.Units, state.WorkUnit{Key: key, Dataset: p.dataset(p.table.tableName), Start: start, End: encodeStored(&s)})
}

func (p *planner) addClosed(low, high *string, published window) {
	p.add(p.table.unitKey()+":"+spellRange(low, high), nil, span{Low: low, High: high, Published: published})
}

func (p *planner) setMark(m mark) []byte {
	value := encodeStored(&m)
	p.plan.Set[p.table.unitKey()] = state.Watermark{Dataset: p.dataset(p.table.tableName), Value: value}
	return value
}

func (p *planner) measure(ctx context.Context, low, high record.Value) (extent, error) {
	return p.axis.measure(ctx, p.conn, p.from(p.table.tableName), low, high)
}

func (p *planner) ranges(rows int64) int64 {
	return min((rows+p.config.RangeRows-1)/p.config.RangeRows, int64(p.config.MaxRanges))
}

func (p *planner) planSnapshot(ctx context.Context) error {
	p.plan.Replace = append(p.plan.Replace, p.dataset(p.table.tableName))
	p.setMark(mark{})
	cuts, err := p.snapshotCuts(ctx)
	if err != nil {
		return err
	}
	var low *string
	for _, cut := range append(cuts, record.Value{}) {
		p.addClosed(low, spellBound(cut), window{})
		low = spellBound(cut)
	}
	return nil
}

func (p *planner) snapshotCuts(ctx context.Context) ([]record.Value, error) {
	name := p.config.SplitBy
	if name == "" && len(p.table.Key) > 0 {
		name = p.table.Key[0]
	}
	if name == "" || p.config.MaxRanges == 1 {
		return nil, nil
	}
	col, err := p.table.find("source.querybased.partition.column", name)
	if err != nil {
		return nil, err
	}
	if p.axis = newAxis(p.pool.engine, col); !p.axis.measurable() {
		if p.config.SplitBy != "" && col.Kind != record.Null {
			return nil, record.InField(name, fmt.Errorf("ranges need a number or a time, not a %v; change source.querybased.partition.column", col.Type))
		}
		return nil, nil
	}
	x, err := p.measure(ctx, record.Value{}, p.axis.ceiling())
	if _, unordered := errors.AsType[*record.FieldError](err); unordered {
		return nil, nil // one range needs no order
	}
	return p.axis.cuts(x.least, x.greatest, p.ranges(x.rows)), err
}

// lastMark returns the table's watermark, and its stored form if there is one.
func (p *planner) lastMark() (mark, []byte, error) {
	m := mark{Cursor: p.table.Cursor}
	value := p.prev.Watermarks[p.table.unitKey()].Value
	if value == nil {
		if p.config.Start != "" {
			m.Low = &p.config.Start
		}
		return m, encodeStored(&m), nil
	}
	m = mark{}
	if err := decodeStored(value, &m); err != nil {
		return m, nil, err
	}
	if m.Cursor != p.table.Cursor {
		before := "snapshots"
		if m.Cursor != "" {
			before = fmt.Sprintf("the cursor %q", m.Cursor)
		}
		return m, nil, fmt.Errorf("earlier runs used %s, so the cursor %q would publish rows twice; "+
			"change extract.delta.fields back, or reset the job's state and empty its output", before, p.table.Cursor)
	}
	return m, value, nil
}

func (p *planner) planIncrement(ctx context.Context) error {
	last, start, err := p.lastMark()
	if err != nil {
		return err
	}
	low, err := p.axis.parse(last.Low)
	if err != nil {
		return record.InField(p.axis.name, fmt.Errorf("the watermark or source.querybased.start.value does not suit it: %w", err))
	}
	if err := p.checkMissing(ctx); err != nil {
		return err
	}
	x, err := p.newRows(ctx, low, len(last.Published.IDs) > 0)
	if err != nil {
		return err
	}
	next, err := p.nextLow(ctx, low, x)
	if err != nil {
		return err
	}
	p.addUnfinished()
	n := min(p.ranges(x.rows), int64(maxCopiedWindow/(len(last.Published.IDs)+1)))
	for _, cut := range p.axis.cuts(x.least, next, n) {
		p.addClosed(last.Low, spellBound(cut), last.Published)
		last.Low = spellBound(cut)
		start = p.setMark(last)
	}
	p.add(p.table.unitKey(), start, span{Open: true, NextLow: cmp.Or(spellBound(next), last.Low), Warnings: p.warnings})
	return nil
}

// addUnfinished plans the table's closed ranges again, with today's columns.
func (p *planner) addUnfinished() {
	for _, unit := range p.prev.Unfinished {
		var s span
		if decodeStored(unit.End, &s) == nil && !s.Open && s.Table.tableName == p.table.tableName && s.Table.Cursor != "" {
			p.addClosed(s.Low, s.High, s.Published)
		}
	}
}

func (p *planner) warn(format string, args ...any) {
	p.warnings = append(p.warnings, p.table.String()+": "+fmt.Sprintf(format, args...))
}

func (p *planner) checkMissing(ctx context.Context) error {
	if p.config.NullCursors == ReadNullCursors {
		return nil
	}
	n, err := p.axis.countMissing(ctx, p.conn, p.from(p.table.tableName))
	if err != nil || n == 0 {
		return err
	}
	if p.config.NullCursors == FailOnNullCursors {
		return fmt.Errorf("%d rows have no value in the cursor %q; give them one, or change source.querybased.null.cursors", n, p.axis.name)
	}
	p.warn("skipped %d rows that have no value in the cursor %q", n, p.axis.name)
	return nil
}

// newRows measures the rows from low on. It leaves out a few that are dated in
// the future: a watermark that followed them would pass every row until then.
func (p *planner) newRows(ctx context.Context, low record.Value, published bool) (extent, error) {
	x, err := p.measure(ctx, low, p.axis.ceiling())
	if err != nil {
		return x, err
	}
	if x.rows == 0 && published && !low.IsNull() {
		p.warn("no row has %q at or past the watermark %v any more; if the table was restored or began again, reset the job's state", p.axis.name, low)
	}
	now := time.Now().UTC()
	if !p.axis.typ.Zoned {
		now = now.Add(14 * time.Hour) // the clocks that are furthest ahead
	}
	horizon := p.axis.at(now)
	if order, _ := record.Compare(x.greatest, horizon); order <= 0 {
		return x, nil
	}
	past, err := p.measure(ctx, low, horizon)
	if x.rows-past.rows <= maxOutliers {
		return past, err
	}
	p.warn("the cursor %q has reached %v, in the future; later rows with an earlier cursor will not be read", p.axis.name, x.greatest)
	return x, err
}

// nextLow returns where the next run begins to read, or NULL if that stays as it is.
func (p *planner) nextLow(ctx context.Context, low record.Value, x extent) (record.Value, error) {
	if x.rows == 0 || !p.axis.measurable() {
		return x.greatest, nil
	}
	distance := p.config.LookBack.Microseconds()
	if p.axis.numeric() {
		distance = p.config.LookBackIDs
	}
	next := p.axis.before(x.greatest, distance, low)
	if x.rows <= int64(p.config.WindowRows) || distance == 0 {
		return next, nil
	}
	from := next
	if from.IsNull() {
		from = low
	}
	recent, err := p.measure(ctx, from, record.Value{})
	if recent.rows <= int64(p.config.WindowRows) {
		return next, err
	}
	p.warn("the look-back has %d rows, which is more than source.querybased.window.max.rows, so rows that commit later with %q below %v will not be read",
		recent.rows, p.axis.name, x.greatest)
	return x.greatest, err
}
