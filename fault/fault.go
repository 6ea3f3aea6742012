// Package fault marks errors, so that the runtime knows what to do about them.
//
// An unmarked error from an extractor or a writer fails the task. An unmarked
// error from a converter, a row policy or a fork operator rejects the row.
package fault

import (
	"errors"
	"net"
	"syscall"
)

type marked struct {
	error
	transient bool
}

func (m *marked) Unwrap() error { return m.error }

// Transient marks an error that may pass, such as a lost connection. The task is
// tried again after a pause. Transient(nil) is nil.
func Transient(err error) error { return mark(err, true) }

// Fatal marks an error that fails the task, without a retry and without blaming
// the row at hand. Fatal(nil) is nil.
func Fatal(err error) error { return mark(err, false) }

func mark(err error, transient bool) error {
	if err == nil {
		return nil
	}
	return &marked{err, transient}
}

// IsTransient reports whether the outermost mark on err is Transient. An error
// without a mark is transient if it is a network failure.
func IsTransient(err error) bool {
	if m, ok := errors.AsType[*marked](err); ok {
		return m.transient
	}
	_, network := errors.AsType[*net.OpError](err)
	return network || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.ETIMEDOUT)
}

// IsFatal reports whether the outermost mark on err is Fatal.
func IsFatal(err error) bool {
	m, ok := errors.AsType[*marked](err)
	return ok && !m.transient
}
