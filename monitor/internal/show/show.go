// Package show spells figures for people.
package show

import (
	"fmt"
	"math"
	"time"

	"github.com/dustin/go-humanize"
)

// Count returns a number with all its digits.
func Count(n int64) string { return humanize.Comma(n) }

// Figure returns a rate or an average, with a decimal only if it is small.
func Figure(v float64) string {
	if v < 10 {
		return humanize.FtoaWithDigits(v, 1)
	}
	return Count(int64(math.Round(v)))
}

// Bytes returns a size in binary units.
func Bytes(n int64) string { return humanize.IBytes(uint64(max(0, n))) }

// Duration returns a length of time in at most two units.
func Duration(d time.Duration) string {
	switch s := int64(d.Round(time.Second).Seconds()); {
	case d < time.Second:
		return fmt.Sprintf("%d ms", d.Milliseconds())
	case s < 60:
		return fmt.Sprintf("%.1f s", d.Seconds())
	case s < 3600:
		return fmt.Sprintf("%d min %d s", s/60, s%60)
	default:
		return fmt.Sprintf("%d h %d min", s/3600, s/60%60)
	}
}

// Seconds is Duration for a number of seconds.
func Seconds(s float64) string { return Duration(time.Duration(math.Round(s*1e3)) * time.Millisecond) }
