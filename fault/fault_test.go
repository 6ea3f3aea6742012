package fault_test

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/weir-ingest/weir/fault"
)

func Example() {
	err := fmt.Errorf("page 3: %w", fault.Transient(errors.New("503 Service Unavailable")))
	fmt.Println(err, fault.IsTransient(err))
	// Output: page 3: 503 Service Unavailable true
}

func TestTheOutermostMarkDecides(t *testing.T) {
	network := &net.OpError{Op: "dial", Err: syscall.ECONNREFUSED}
	for i, c := range []struct {
		err              error
		transient, fatal bool
	}{
		{nil, false, false},
		{io.EOF, false, false},
		{fault.Transient(io.EOF), true, false},
		{fault.Fatal(io.EOF), false, true},
		{fault.Fatal(fault.Transient(io.EOF)), false, true},
		{fault.Transient(fmt.Errorf("a: %w", fault.Fatal(io.EOF))), true, false},
		{errors.Join(io.EOF, fault.Fatal(io.EOF)), false, true},
		{fmt.Errorf("a: %w", network), true, false},
		{fault.Fatal(network), false, true},
		{os.NewSyscallError("read", syscall.ECONNRESET), true, false},
		{os.NewSyscallError("write", syscall.ENOSPC), false, false},
	} {
		assert.Equal(t, c.transient, fault.IsTransient(c.err), "case %d", i)
		assert.Equal(t, c.fatal, fault.IsFatal(c.err), "case %d", i)
	}
}

func TestAMarkKeepsItsError(t *testing.T) {
	for _, mark := range []func(error) error{fault.Transient, fault.Fatal} {
		assert.NoError(t, mark(nil))
		assert.ErrorIs(t, mark(io.EOF), io.EOF)
		assert.EqualError(t, mark(io.EOF), "EOF")
	}
}
