package jobfile

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Problem is something wrong, or doubtful, in a job's files. It holds no secret.
type Problem struct {
	File    string // or "--set" for one of Options.Set
	Line    int    // 0 if no line is at fault
	Key     string // may be empty
	Message string
}

func (p Problem) String() string {
	where := origin{file: p.File, line: p.Line}.String()
	if p.Key != "" {
		where += ": " + p.Key
	}
	return where + ": " + p.Message
}

// Problems is the error of loading: all that is wrong, in the order of the lines.
type Problems []Problem

func (ps Problems) Error() string {
	lines := make([]string, len(ps))
	for i, p := range ps {
		lines[i] = p.String()
	}
	return strings.Join(lines, "\n")
}

// fail records a problem with a setting, or with the job as a whole if that is nil.
func (l *loader) fail(s *setting, format string, args ...any) {
	l.problems = append(l.problems, l.problemAt(s, fmt.Sprintf(format, args...)))
}

func (l *loader) warn(s *setting, format string, args ...any) {
	l.warnings = append(l.warnings, l.problemAt(s, fmt.Sprintf(format, args...)))
}

func (l *loader) problemAt(s *setting, message string) Problem {
	if s == nil {
		return Problem{File: l.info.Path, Message: message}
	}
	return Problem{File: s.file, Line: s.line, Key: s.key, Message: strings.TrimPrefix(message, s.key+": ")}
}

// tidy masks secrets, sorts, and drops what several components have reported alike.
func (l *loader) tidy(ps []Problem) []Problem {
	for i := range ps {
		ps[i].Message = l.secrets.mask(ps[i].Message)
	}
	slices.SortFunc(ps, func(a, b Problem) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line), cmp.Compare(a.Key, b.Key), cmp.Compare(a.Message, b.Message))
	})
	return slices.Compact(ps)
}

// split takes apart what errors.Join put together.
func split(err error) (errs []error) {
	joined, ok := err.(interface{ Unwrap() []error })
	if !ok || !strings.Contains(err.Error(), "\n") {
		return []error{err}
	}
	for _, e := range joined.Unwrap() {
		errs = append(errs, split(e)...)
	}
	return errs
}

// nearest returns the candidate that is the fewest edits from word, and whether
// that is so few that word looks like a slip.
func nearest(word string, candidates []string) (best string, slip bool) {
	least := 0
	for _, c := range candidates {
		if d := levenshtein.ComputeDistance(fold(word), fold(c)); best == "" || d < least {
			best, least = c, d
		}
	}
	return best, best != "" && least <= min(3, len(word)/3)
}
