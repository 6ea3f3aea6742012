package sql

import (
	"context"
	"database/sql"
	"fmt"
	"math/big"
	"strings"
	"time"

	"github.com/weir-ingest/weir/record"
)

// axis is a column along which rows are selected: the cursor, or what a snapshot
// is split by. The database does all comparing, so that its collations hold. A NULL
// Value stands for no bound.
type axis struct {
	engine engine
	name   string
	expr   string
	typ    record.Type
}

func newAxis(e engine, col record.Field) axis {
	expr, t := e.order(col)
	return axis{e, col.Name, expr, t}
}

func (a axis) numeric() bool { return a.typ.Kind >= record.Int32 && a.typ.Kind <= record.Decimal }

// measurable reports whether there are distances between values.
func (a axis) measurable() bool { return a.numeric() || temporal(a.typ.Kind) }

// at returns a time as a value of a temporal axis, and NULL for any other.
func (a axis) at(t time.Time) record.Value {
	switch a.typ.Kind {
	case record.Date:
		return record.DateOf(t)
	case record.Timestamp:
		return record.MicrosValue(t.UnixMicro(), a.typ.Zoned)
	}
	return record.Value{}
}

// floor is the least value that counts as a cursor. Below it lie -infinity and 0000-00-00.
func (a axis) floor() record.Value { return a.at(time.Time{}) }

// ceiling is beyond every value that a watermark follows. Above it lies infinity.
func (a axis) ceiling() record.Value { return a.at(time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)) }

// parse reads a bound. A time without a zone is in UTC.
func (a axis) parse(text *string) (record.Value, error) {
	switch {
	case text == nil, a.typ.Kind == record.Null: // a column of SQLite that has no values yet
		return record.Value{}, nil
	case a.typ.Kind == record.Timestamp:
		return parseUTC(&a.typ, []byte(*text))
	}
	return record.Parse(&a.typ, []byte(*text))
}

func spellBound(v record.Value) *string {
	if v.IsNull() {
		return nil
	}
	return new(v.String())
}

// within returns the condition for cursors from low up to, but without, high.
func (a axis) within(q *query, low, high record.Value) string {
	if low.IsNull() {
		low = a.floor()
	}
	condition := a.expr + " IS NOT NULL"
	if !low.IsNull() {
		condition = a.expr + " >= " + q.bind(low)
	}
	if !high.IsNull() {
		condition += " AND " + a.expr + " < " + q.bind(high)
	}
	return condition
}

// missing returns the condition for rows without a cursor.
func (a axis) missing(q *query) string {
	if floor := a.floor(); !floor.IsNull() {
		return a.expr + " IS NULL OR " + a.expr + " < " + q.bind(floor)
	}
	return a.expr + " IS NULL"
}

// extent sums up the rows of a range.
type extent struct {
	least, greatest record.Value
	rows            int64
}

func (a axis) measure(ctx context.Context, c *sql.Conn, from string, low, high record.Value) (extent, error) {
	q, t := &query{engine: a.engine}, a.typ
	q.text = fmt.Sprintf("SELECT %s, %s, COUNT(*) FROM %s WHERE %s",
		a.engine.fetch("MIN("+a.expr+")", t), a.engine.fetch("MAX("+a.expr+")", t), from, a.within(q, low, high))
	var x extent
	err := a.engine.scan(ctx, c, q, []column{columnOf("", t), columnOf("", t), countColumn}, func(r *row) error {
		if len(r.unfit) > 0 {
			return record.InField(a.name, fmt.Errorf("it cannot order the rows: %w", r.unfit[0].reason))
		}
		values := record.New(nil, r.values...).Clone().Values
		x = extent{values[0], values[1], values[2].Int()}
		return nil
	})
	return x, err
}

var countColumn = columnOf("", record.Type{Kind: record.Int64})

func (a axis) countMissing(ctx context.Context, c *sql.Conn, from string) (n int64, err error) {
	q := &query{engine: a.engine}
	q.text = "SELECT COUNT(*) FROM " + from + " WHERE " + a.missing(q)
	err = a.engine.scan(ctx, c, q, []column{countColumn}, func(r *row) error {
		n = r.values[0].Int()
		return nil
	})
	return n, err
}

// position returns a value of a measurable axis as a number, times in microseconds.
// It is nil for a float that is not finite.
func position(v record.Value) *big.Rat {
	if temporal(v.Kind()) {
		return big.NewRat(v.Time().UnixMicro(), 1)
	}
	n, _ := new(big.Rat).SetString(v.String())
	return n
}

// valueAt returns the value at a position, or the nearest below it.
func (a axis) valueAt(p *big.Rat) record.Value {
	n := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(a.typ.Scale)), nil)
	n.Div(n.Mul(n, p.Num()), p.Denom())
	switch a.typ.Kind {
	case record.Float32:
		f, _ := p.Float32()
		return record.Float32Value(f)
	case record.Float64:
		f, _ := p.Float64()
		return record.Float64Value(f)
	case record.Decimal:
		return record.BigDecimalValue(n, a.typ.Scale)
	case record.Int32, record.Int64:
		return record.Int64Value(n.Int64())
	}
	return a.at(time.UnixMicro(n.Int64()).UTC())
}

// before returns the value that lies a distance before v, or NULL if that is at or
// below limit, which may be NULL, or if the axis has no such value.
func (a axis) before(v record.Value, distance int64, limit record.Value) record.Value {
	p := position(v)
	if p == nil {
		return record.Value{}
	}
	p.Sub(p, big.NewRat(distance, 1))
	if a.typ.Kind == record.Int32 || a.typ.Kind == record.Int64 {
		// PostgreSQL refuses a bound that the column's own type lacks.
		for _, least := range []int64{-1 << 15, -1 << 31, -1 << 63} {
			if v.Int() >= least && p.Cmp(big.NewRat(least, 1)) < 0 {
				return record.Value{}
			}
		}
	}
	result := a.valueAt(p)
	if limit.IsNull() {
		limit = a.floor()
	}
	if order, ok := record.Compare(result, limit); ok && order <= 0 {
		return record.Value{}
	}
	return result
}

// cuts returns the rising bounds that split the span from least to greatest into
// at most n even ranges. None is beyond greatest.
func (a axis) cuts(least, greatest record.Value, n int64) []record.Value {
	if !a.measurable() || least.IsNull() || greatest.IsNull() {
		return nil
	}
	from, to := position(least), position(greatest)
	if from == nil || to == nil {
		return nil
	}
	var cuts []record.Value
	width, last := to.Sub(to, from), least
	for i := int64(1); i < n && width.Sign() > 0; i++ {
		p := big.NewRat(i, n)
		cut := a.valueAt(p.Add(p.Mul(p, width), from))
		if order, _ := record.Compare(cut, last); order > 0 {
			cuts, last = append(cuts, cut), cut
		}
	}
	return cuts
}

func spellRange(low, high *string) string {
	var b strings.Builder
	if low != nil {
		b.WriteString(" from " + *low)
	}
	if high != nil {
		b.WriteString(" below " + *high)
	}
	return b.String()
}
