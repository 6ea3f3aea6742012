package runtime

import (
	"bytes"
	"encoding/json"
	"slices"
	"strconv"

	"github.com/weir-ingest/weir/record"
)

// Reject is a row that was set aside, as one line of a rejects file holds it. It has
// Raw if the source could not read the row, and Record otherwise.
type Reject struct {
	Reason   string `json:"reason"`
	Source   string `json:"source"`
	Position int64  `json:"position"`
	Dataset  string `json:"dataset"`
	Run      string `json:"run"`
	// Stage, By and Branch say what refused the row.
	Stage  Stage  `json:"stage"`
	By     string `json:"by,omitempty"`
	Branch string `json:"branch,omitempty"`

	Raw    *string         `json:"raw,omitempty"` // with U+FFFD for what is not UTF-8
	Record json.RawMessage `json:"record,omitempty"`
}

// rejectLine is a Reject with what a replay needs.
type rejectLine struct {
	Version int `json:"version"`
	Reject
	// Converters names those of the trunk or branch that the row had passed.
	Converters []string      `json:"converters,omitempty"`
	Change     record.Change `json:"change,omitempty"`
	Prefix     []byte        `json:"prefix_base64,omitempty"`
	// The exact forms, where JSON cannot hold the row: its bytes, or its spool encoding.
	RawExact    []byte          `json:"raw_base64,omitempty"`
	RecordExact []byte          `json:"record_base64,omitempty"`
	Schema      json.RawMessage `json:"schema,omitempty"`
}

func (r Reject) text() string {
	if r.Raw != nil {
		return *r.Raw
	}
	return string(r.Record)
}

// lineEncoder spells rejects as JSON. Those of records tend to differ only in
// position and values, so it keeps the text of the rest.
type lineEncoder struct {
	last          rejectLine
	before, after []byte // the position
}

func (e *lineEncoder) append(dst []byte, line rejectLine) ([]byte, error) {
	if line.Record == nil || line.RecordExact != nil {
		text, err := json.Marshal(line)
		return append(dst, text...), err
	}
	position, rec, schema := line.Position, line.Record, line.Schema
	if last := &e.last; line.Reason != last.Reason || line.Source != last.Source || line.Dataset != last.Dataset || line.Stage != last.Stage ||
		line.By != last.By || line.Branch != last.Branch || line.Change != last.Change || !slices.Equal(line.Converters, last.Converters) {
		*last = line
		last.Position, last.Record, last.Schema = 0, nil, nil
		text, err := json.Marshal(last)
		if err != nil {
			return dst, err
		}
		e.before, e.after, _ = bytes.Cut(text[:len(text)-1], []byte(`,"position":0`)) // in a string its quotes are escaped
	}
	dst = strconv.AppendInt(append(append(dst, e.before...), `,"position":`...), position, 10)
	dst = append(append(append(dst, e.after...), `,"record":`...), rec...)
	return append(append(append(dst, `,"schema":`...), schema...), '}'), nil
}
