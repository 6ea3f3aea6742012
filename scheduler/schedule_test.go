package scheduler_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-ingest/weir/scheduler"
)

func TestTimesOfSchedules(t *testing.T) {
	const berlin = "CRON_TZ=Europe/Berlin "
	// 1 January 2026 is a Thursday. In Berlin the clocks change on 29 March and 25 October, at 01:00 UTC.
	for _, c := range []struct{ schedule, from, want string }{
		{"0 0 9 ? * 2", "01-01T00:00", "01-05T09:00 01-12T09:00"},
		{"0 9 * * 1", "01-01T00:00", "01-05T09:00 01-12T09:00"},
		{"0 9 * * 7", "01-01T00:00", "01-04T09:00"},
		{"0 0 9 ? jan mon-wed,7", "01-01T00:00", "01-03T09:00 01-05T09:00 01-06T09:00 01-07T09:00 01-10T09:00"},
		{"0 0 9 ? * 6-2", "01-01T00:00", "01-02T09:00 01-03T09:00 01-04T09:00 01-05T09:00 01-09T09:00"},
		{"0 0 9 ? * 2/3", "01-01T10:00", "01-05T09:00 01-08T09:00 01-12T09:00"},
		{"0 0 9 ? * 6L", "01-01T00:00", "01-30T09:00 02-27T09:00"},
		{"0 0 9 ? * FRIL", "01-01T00:00", "01-30T09:00"},
		{"0 0 9 ? * L", "01-01T00:00", "01-03T09:00"},
		{"0 0 9 ? * 6#3", "01-01T00:00", "01-16T09:00 02-20T09:00"},
		{"0 0 9 L * ?", "01-01T00:00", "01-31T09:00 02-28T09:00"},
		{"0 0 9 L-2 * ?", "01-01T00:00", "01-29T09:00"},
		{"0 0 9 LW * ?", "01-01T00:00", "01-30T09:00"},
		{"0 0 9 15W * ?", "02-01T00:00", "02-16T09:00"},
		{"0 0/20 22-0 * * ? 2026", "01-01T23:30", "01-01T23:40 01-02T00:00"},
		{"0 0 0 * * ? 2025", "01-01T00:00", "01-01T00:00"},
		{"0 9 13 * 1", "01-06T00:00", "01-12T09:00 01-13T09:00"},
		{"@daily", "01-01T00:00", "01-02T00:00"},
		{berlin + "0 20 2 * * ?", "03-28T00:00", "03-28T01:20 03-29T01:20 03-30T00:20"},
		{berlin + "20 2 * * *", "10-24T00:00", "10-24T00:20 10-25T00:20 10-26T01:20"},
		{berlin + "20 * * * *", "10-25T00:00", "10-25T00:20 10-25T01:20 10-25T02:20"},
	} {
		schedule, err := scheduler.ParseSchedule(c.schedule, nil)
		require.NoError(t, err, c.schedule)
		at, err := time.Parse("2006-01-02T15:04", "2026-"+c.from)
		require.NoError(t, err)
		var got []string
		for range strings.Fields(c.want) {
			at = schedule.Next(at)
			got = append(got, at.UTC().Format("01-02T15:04")) // the zero time is 01-01T00:00
		}
		assert.Equal(t, c.want, strings.Join(got, " "), c.schedule)
	}
}

func TestSchedulesThatAreWrong(t *testing.T) {
	for _, text := range []string{"", "CRON_TZ=Europe/Berlin", "TZ=", "TZ=Mars/Olympus 0 9 * * *", "0 0 9 31 4 ?", "0 9 31 APR *", "0 0 9 ? * 0", "0 0 9 1 * MON", "0 9 *", "0 0 25 * * ?", "@often"} {
		_, err := scheduler.ParseSchedule(text, nil)
		assert.Error(t, err, text)
	}
}

func FuzzSchedule(f *testing.F) {
	f.Add("0 0/5 1-3,7 ? JAN 6L 2030")
	f.Add("TZ=UTC */2 * LW * *")
	f.Fuzz(func(t *testing.T, text string) {
		if schedule, err := scheduler.ParseSchedule(text, nil); err == nil {
			now := time.Unix(1_800_000_000, 0)
			next := schedule.Next(now)
			assert.True(t, next.IsZero() || next.After(now))
		}
	})
}

func ExampleParseSchedule() {
	lastFriday, _ := scheduler.ParseSchedule("0 30 9 ? * 6L", time.UTC)
	fmt.Println(lastFriday.Next(time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)))
	// Output: 2026-01-30 09:30:00 +0000 UTC
}
