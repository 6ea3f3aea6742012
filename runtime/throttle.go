package runtime

import (
	"context"

	"golang.org/x/time/rate"
)

// throttle holds a job's rate limits, each nil if there is none.
type throttle struct{ rows, bytes *rate.Limiter }

func newThrottle(c Config) throttle {
	limiter := func(perSecond float64) *rate.Limiter {
		if perSecond == 0 {
			return nil
		}
		return rate.NewLimiter(rate.Limit(perSecond), int(max(1, min(perSecond/20, 1<<30))))
	}
	return throttle{limiter(c.RowsPerSecond), limiter(c.BytesPerSecond)}
}

func (t throttle) active() bool { return t.rows != nil || t.bytes != nil }

// wait holds back one row of the given size.
func (t throttle) wait(ctx context.Context, size int64) error {
	if err := take(ctx, t.rows, 1); err != nil {
		return err
	}
	return take(ctx, t.bytes, size)
}

func take(ctx context.Context, limiter *rate.Limiter, n int64) error {
	for limiter != nil && n > 0 {
		part := min(n, int64(limiter.Burst()))
		if err := limiter.WaitN(ctx, int(part)); err != nil {
			return err
		}
		n -= part
	}
	return nil
}
