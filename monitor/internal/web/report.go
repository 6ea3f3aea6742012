package web

import (
	"cmp"
	"encoding/csv"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/weir-ingest/weir/monitor/internal/history"
)

type report struct {
	By       history.Grouping
	From, To string
	Rows     []history.Total
	Sum      history.Total
}

func (report) Groupings() []history.Grouping {
	return []history.Grouping{history.BySource, history.ByJob, history.ByDay, history.ByWeek, history.ByMonth}
}

func (s *Site) report(r *http.Request) (p report, err error) {
	if p.By, err = choice(r, "by", p.Groupings()...); err != nil {
		return p, err
	}
	now := time.Now().UTC()
	p.From, p.To = cmp.Or(r.FormValue("from"), now.Add(-29*day).Format(time.DateOnly)), cmp.Or(r.FormValue("to"), now.Format(time.DateOnly))
	from, badFrom := time.Parse(time.DateOnly, p.From)
	to, badTo := time.Parse(time.DateOnly, p.To)
	if badFrom != nil || badTo != nil || to.Before(from) {
		return p, refusal{http.StatusBadRequest, "from and to must be days such as 2026-01-31, in order"}
	}
	p.Rows, err = s.Store.Report(r.Context(), p.By, from, to)
	for _, row := range p.Rows {
		p.Sum.Add(row)
	}
	return p, err
}

func (s *Site) reportCSV(w http.ResponseWriter, r *http.Request) {
	p, err := s.report(r)
	if err != nil {
		writeJSON(w, nil, err)
		return
	}
	lines := [][]string{{string(p.By), "succeeded", "partial", "failed", "lost", "read", "written", "rejected", "bytes_read", "bytes_written", "duration_ms"}}
	for _, row := range p.Rows {
		line := []string{disarm(row.Key)}
		for _, figure := range row.Figures() {
			line = append(line, strconv.FormatInt(*figure, 10))
		}
		lines = append(lines, line)
	}
	w.Header().Set("Content-Type", "text/csv; charset=utf-8")
	w.Header().Set("Content-Disposition", fmt.Sprintf(`attachment; filename="weir-by-%s-%s-%s.csv"`, p.By, p.From, p.To))
	_ = csv.NewWriter(w).WriteAll(lines) // the client has gone
}

// disarm puts an apostrophe before what a spreadsheet would take for a formula. That
// includes text after a semicolon, tab or line break, at which some spreadsheets split.
func disarm(text string) string {
	var safe strings.Builder
	cellStart := true
	for _, c := range text {
		if cellStart && strings.ContainsRune("=+-@＝＋－＠", c) {
			safe.WriteByte('\'')
		}
		safe.WriteRune(c)
		cellStart = strings.ContainsRune(";\t\r\n", c) || cellStart && (unicode.IsSpace(c) || c == '"')
	}
	return safe.String()
}
