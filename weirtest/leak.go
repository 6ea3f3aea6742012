package weirtest

import (
	"context"
	"crypto/rand"
	"fmt"
	"runtime/pprof"
	"strings"
	"time"
)

const leakPatience = 10 * time.Second

// withoutLeaks calls fn, and fails if goroutines that it started outlive it. They are
// told from other tests' by a profiler label, which they inherit.
func withoutLeaks(ctx context.Context, fn func(context.Context) error) (err error) {
	label := rand.Text()
	pprof.Do(ctx, pprof.Labels("weirtest", label), func(ctx context.Context) { err = fn(ctx) })
	for deadline := time.Now().Add(leakPatience); err == nil; time.Sleep(10 * time.Millisecond) {
		var profile strings.Builder
		if err := pprof.Lookup("goroutine").WriteTo(&profile, 1); err != nil {
			return err
		}
		_, rest, leaked := strings.Cut(profile.String(), label)
		if !leaked {
			break
		}
		if time.Now().After(deadline) {
			stack, _, _ := strings.Cut(rest, "\n\n")
			return fmt.Errorf("a goroutine is still running after Close:%s", strings.TrimLeft(stack, `"}`))
		}
	}
	return err
}
