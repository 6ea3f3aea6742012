package scheduler

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/netresearch/go-cron"
)

// Schedule is the times at which a job is due.
type Schedule struct {
	spec cron.Schedule
	zone *time.Location
	// everyHour says that it goes on through an hour that the clocks repeat.
	everyHour bool
}

var (
	zonePrefix = regexp.MustCompile(`^(?:CRON_)?TZ=(\S*)\s*`)
	// A number in the days of the week that is no step or ordinal, with an L that may follow.
	quartzDay = regexp.MustCompile(`(?:^|[,-])(?:\d+|[A-Z]{3})L?`)
)

// ParseSchedule reads a Quartz expression (seconds first, Sunday is 1, and a year may
// follow), five cron fields (Sunday is 0 or 7), or a word such as @daily. The zone is that
// of a leading CRON_TZ=, else the given one, else UTC.
func ParseSchedule(text string, zone *time.Location) (*Schedule, error) {
	s := &Schedule{zone: cmp.Or(zone, time.UTC)}
	text = strings.Trim(strings.TrimSpace(text), `"'`)
	if m := zonePrefix.FindStringSubmatch(text); m != nil {
		var err error
		if s.zone, err = time.LoadLocation(m[1]); err != nil || m[1] == "" {
			return nil, fmt.Errorf("%q is not a time zone, such as Europe/Berlin", m[1])
		}
		text = text[len(m[0]):]
	}
	options := cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow | cron.DowNth | cron.DowLast | cron.DomL | cron.DomW | cron.StrictDays | cron.LenientSteps
	switch fields := strings.Fields(strings.ToUpper(text)); {
	case strings.HasPrefix(text, "@"):
		options, text = options|cron.Descriptor|cron.AlignEvery, strings.ToLower(text)
		s.everyHour = text == "@hourly" || strings.HasPrefix(text, "@every")
	case len(fields) == 5:
		options, text, s.everyHour = options|cron.DowOrDom|cron.StepWildcard, strings.Join(fields, " "), isEvery(fields[1])
	case len(fields) == 6 || len(fields) == 7:
		var err error
		if fields[5], err = fromQuartzDays(fields[5]); err != nil {
			return nil, err
		}
		if !strings.Contains("*?", fields[3]) && !strings.Contains("*?", fields[5]) {
			return nil, errors.New("in Quartz form, write ? for the day of the month or for the day of the week")
		}
		options |= cron.Second | cron.Year | cron.DowStepToSaturday
		text, s.everyHour = strings.Join(append(fields, "*")[:7], " "), isEvery(fields[2])
	default:
		return nil, fmt.Errorf("it has %d fields; write five as cron does, such as 0 9 * * MON, or six as Quartz does, such as 0 0 9 ? * MON", len(fields))
	}
	var err error
	if s.spec, err = cron.MustNewParser(options).WithMaxSearchYears(100).Parse(text); err != nil {
		return nil, err
	}
	return s, nil
}

func isEvery(hours string) bool {
	return strings.HasPrefix(hours, "*") || hours == "0/1" || hours == "0-23"
}

// fromQuartzDays respells Quartz's days of the week for the cron library.
func fromQuartzDays(field string) (_ string, err error) {
	if field == "L" {
		return "SAT", nil
	}
	return quartzDay.ReplaceAllStringFunc(field, func(item string) string {
		day, last := strings.CutSuffix(strings.TrimLeft(item, ",-"), "L")
		separator := item[:strings.Index(item, day)]
		if n, notNumber := strconv.Atoi(day); notNumber == nil {
			if day = strconv.Itoa(n - 1); n < 1 || n > 7 {
				err = fmt.Errorf("in Quartz form the days of the week are 1 for Sunday to 7, not %d", n)
			}
		}
		if last {
			day += "#L"
		}
		return separator + day
	}), err
}

// Next returns the first time after the given one, or the zero time if there is none. A
// time of day that the clocks skip comes just after the change, and one that they repeat comes once.
func (s *Schedule) Next(after time.Time) time.Time {
	next := s.spec.Next(after.In(s.zone))
	for !s.everyHour && !next.IsZero() && isRepeat(next) {
		next = s.spec.Next(next)
	}
	return next
}

// isRepeat reports whether the clocks have shown a time before.
func isRepeat(t time.Time) bool {
	change, _ := t.ZoneBounds()
	_, before := change.Add(-time.Second).Zone()
	_, after := t.Zone()
	return !change.IsZero() && t.Sub(change) < time.Duration(before-after)*time.Second
}
