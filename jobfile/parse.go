package jobfile

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/magiconair/properties"

	"github.com/weir-ingest/weir/internal/charset"
)

const maxFileBytes = 16 << 20

// readText returns a file's text with LF for every line break.
func readText(path string) (string, error) {
	f, err := os.Open(path)
	if err != nil {
		return "", cause(err)
	}
	defer f.Close()
	r, err := charset.NewReader(f, "")
	if err != nil {
		return "", cause(err)
	}
	data, err := io.ReadAll(io.LimitReader(r, maxFileBytes+1))
	if len(data) > maxFileBytes {
		return "", errors.New("it is larger than 16 MiB")
	}
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data)), cause(err)
}

// cause strips the operation and the path, which a Problem has already.
func cause(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}

var (
	keyAndValue  = regexp.MustCompile(`^((?:\\.|[^\s\pZ=:\\])*)[\s\pZ]*[=:]?\s*(.*)$`)
	looksLikeKey = regexp.MustCompile(`^[A-Za-z][\w-]*(\.[\w-]+)+\s*=`)
	windowsPath  = regexp.MustCompile(`^(?:[A-Za-z]:|\.\.?|\$\{[^}]*\})\\[^\\]|^\\\\[\w.-]+\\[^\\]`)
	onlyEscapes  = regexp.MustCompile(`^(?:[^\\]|\\[\\tnrf :=#!"']|\\u[0-9a-fA-F]{4})*$`)
	wordEscape   = regexp.MustCompile(`^(?:[^\\]|\\.)*?(\\[tnrf])\pL`)
	remark       = regexp.MustCompile(`\s#(\s|$)`)
)

// parse reads the settings of one file. The properties library keeps no line
// numbers and drops the backslash of \d, so it is given one entry at a time.
func (l *loader) parse(path, text string) (settings []*setting) {
	lines := strings.Split(text+"\n", "\n")
	seen := map[string]*setting{}
	for i := 0; i < len(lines); i++ {
		entry := strings.TrimLeftFunc(lines[i], isBlank)
		if entry == "" || entry[0] == '#' || entry[0] == '!' {
			continue
		}
		s := &setting{origin: origin{file: path, line: i + 1}}
		swallowed := 0
		for i+1 < len(lines) && continues(entry, lines[i+1]) {
			i++
			entry = strings.TrimSuffix(strings.TrimRightFunc(entry, isBlank), `\`) + strings.TrimLeftFunc(lines[i], isBlank)
			if looksLikeKey.MatchString(lines[i]) {
				swallowed = i + 1
			}
		}
		if !l.parseEntry(s, entry) {
			continue
		}
		if swallowed > 0 {
			l.warn(s, `line %d is part of this value, since the line before it ends in \`, swallowed)
		}
		if first := seen[fold(s.key)]; first != nil && first.raw != s.raw {
			l.warn(s, "it is also given on line %d; this later value holds", first.line)
		}
		seen[fold(s.key)] = s
		settings = append(settings, s)
	}
	return settings
}

// isBlank includes what editors and web pages leave unseen: no-break and zero-width spaces.
func isBlank(r rune) bool { return unicode.IsSpace(r) || r == '\u200b' || r == '\ufeff' }

func endsInEscape(text string) bool { return (len(text)-len(strings.TrimRight(text, `\`)))%2 == 1 }

// continues reports whether the next line belongs to the entry.
func continues(entry, next string) bool {
	trimmed := strings.TrimRightFunc(entry, isBlank)
	if !endsInEscape(trimmed) {
		return false
	}
	if indented := strings.TrimLeftFunc(next, isBlank); indented != "" && indented != next {
		return true
	}
	value := keyAndValue.FindStringSubmatch(entry)[2]
	lone := value == `\` && (next == "" || next[0] == '#' || looksLikeKey.MatchString(next))
	return trimmed == entry && !lone && !windowsPath.MatchString(value)
}

func (l *loader) parseEntry(s *setting, entry string) bool {
	if !utf8.ValidString(entry) || strings.ContainsRune(entry, 0) {
		l.fail(s, "this line is not UTF-8; save the file as UTF-8")
		return false
	}
	m := keyAndValue.FindStringSubmatch(entry)
	key, value := m[1], strings.TrimFunc(m[2], isBlank)
	if value == `\` && strings.HasPrefix(m[2], `\ `) {
		value = `\ `
	}
	// A value is in Java's escapes if all its backslashes can be, and otherwise as typed.
	escaped := onlyEscapes.MatchString(value) && !windowsPath.MatchString(value)
	spelled := value
	if !escaped {
		spelled = strings.ReplaceAll(value, `\`, `\\`)
	}
	loaded, err := (&properties.Loader{Encoding: properties.UTF8, DisableExpansion: true}).LoadBytes([]byte(key + "=" + spelled))
	if err != nil || loaded.Len() != 1 {
		l.fail(s, "this line is not key=value")
		return false
	}
	s.key = loaded.Keys()[0]
	s.raw, _ = loaded.Get(s.key)
	if strings.Count(s.raw, "\ufffd") > strings.Count(value, "\ufffd") {
		l.fail(s, `a \u escape is half of a character; write the character itself`)
	}
	if m := wordEscape.FindStringSubmatch(value); escaped && m != nil {
		l.warn(s, `%s is read as a control character; write \%[1]s for a backslash and a letter`, m[1])
	}
	if remark.MatchString(value) {
		l.warn(s, "the # and what follows are part of the value; a comment needs a line of its own")
	}
	return true
}
