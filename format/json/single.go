package json

import (
	"bytes"
	"errors"
	"io"

	"github.com/weir-ingest/weir/format"
	"github.com/weir-ingest/weir/internal/charset"
	"github.com/weir-ingest/weir/record"
)

// single reads an input that is one value.
func (r *reader) single() error {
	limit := r.in.Limits.RecordBytes
	if len(r.ahead(limit)) == len(r.rest) {
		r.more() // there must be nothing
	}
	switch err := r.failure(); {
	case len(r.rest) > limit:
		return r.broken(0, errTooLarge)
	case errors.Is(err, charset.ErrInvalid):
		return r.rejectInput(err)
	case err != nil:
		return err
	}
	replayed := r.Path != "" && r.skipPrefix(separator)
	isRow := r.Path == "" || replayed
	r.next()
	r.rest = bytes.TrimRight(r.rest, space)
	if isRow {
		if n, bound := r.bindNext(); bound && n == len(r.rest) {
			return r.row(r.rest, r.line, true)
		}
	}
	reason := r.check(r.rest)
	switch {
	case reason != nil:
	case replayed:
		return r.row(r.rest, r.line, false)
	case !isRow:
		if r.rest[0] != '{' {
			reason = notObject(r.rest)
		} else if reason = r.document(); !errors.Is(reason, errNoRecords) {
			return reason
		}
	case r.in.Skip == 0:
		if reason = r.fit(r.rest); reason == nil {
			return r.row(r.rest, r.line, true)
		}
	}
	return r.rejectInput(reason)
}

// rejectInput rejects the bytes as they came, which may not be text at all.
func (r *reader) rejectInput(reason error) error {
	if r.skipped() {
		return nil
	}
	src, err := r.in.Open()
	if err != nil {
		return err
	}
	raw, err := io.ReadAll(io.LimitReader(src, int64(r.in.Limits.RecordBytes)+1))
	if err != nil {
		return err
	}
	if len(raw) > r.in.Limits.RecordBytes {
		return r.broken(0, errTooLarge)
	}
	return r.out.Reject(format.BadRow{Origin: record.Origin{Source: r.in.Name, Position: 1}, Raw: raw, Reason: reason})
}
