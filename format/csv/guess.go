package csv

import (
	"errors"
	"fmt"

	"github.com/weir-ingest/weir/internal/infer"
	"github.com/weir-ingest/weir/record"
)

// guess returns the type that the column needs for a cell that its own does not hold.
// An empty cell in quotes is NULL or a string as the column's other values decide, and
// upcoming may find one without a survey.
func (c *column) guess(in *cell, upcoming func() []byte) (record.Type, error) {
	text, asText := trim(in.text), infer.Unify(c.Type, record.Col("", record.String).Type)
	t := c.Type
	t.Nullable = true
	switch {
	case c.set.isNull(text) && c.Kind != record.Null:
		return t, nil
	case c.text && !c.times:
		return asText, nil
	case c.set.isNull(text) && c.style == nil:
		if text = upcoming(); text == nil {
			return t, errSurvey
		}
	case c.set.isNull(text):
		if text = c.style.first; text == nil {
			return asText, nil
		}
	}
	t, err := c.typeOf(text)
	if err == nil {
		_, err = c.read(&cell{text: text}, &t)
	}
	if c.stopsAt(err) || errors.Is(err, errOtherOrder) {
		return t, err
	}
	if err != nil {
		t = asText
	}
	if c.times {
		return t, checkTimes(t, text)
	}
	return t, nil
}

// stopsAt reports whether an error concerns more than its row. An ambiguous cell
// does not, if other cells make its column one of strings.
func (c *column) stopsAt(err error) bool {
	_, open := errors.AsType[ambiguity](err)
	return errors.Is(err, errSurvey) || open && (!c.style.text || c.declared || c.times)
}

// typeOf returns the narrowest type above the column's that text suggests.
func (c *column) typeOf(text []byte) (record.Type, error) {
	if _, ok := parseBool(text); ok {
		return infer.Unify(c.Type, record.Type{Kind: record.Bool, Nullable: true}), nil
	}
	if nonFinite(text) {
		return infer.Unify(c.Type, record.Type{Kind: record.Float64, Nullable: true}), nil
	}
	if standard, err := c.number(text); err != nil || standard != nil {
		return infer.Number(c.Type, standard), err
	}
	standard, err := c.time(text)
	return infer.Text(c.Type, standard), err
}

// checkTimes refuses a guess for a column that must hold times. Numbers pass, since
// they may count from an epoch, but not those of five digits, which count days.
func checkTimes(t record.Type, text []byte) error {
	switch k := t.Kind; {
	case k == record.Date, k == record.Timestamp, k == record.Time:
	case k < record.Int32 || k > record.Decimal:
		return fmt.Errorf("%s is not a date or a timestamp, or not of the column's kind", excerpt(text))
	case countDigits(text) == 5:
		return fmt.Errorf("%s looks like a spreadsheet's serial number for a date; save the column as dates, or declare it as a number in source.schema", excerpt(text))
	}
	return nil
}
