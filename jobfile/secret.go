package jobfile

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

const masked = "****"

var (
	// A password may hold any character, so it reaches to the last @.
	urlPassword = regexp.MustCompile(`(://[^\s:/@]*:)(\S+)(@)`)
	urlToken    = regexp.MustCompile(`(://)([^\s:/@]{20,})(@)`)
	urlArgument = regexp.MustCompile(`(?i)([?&; ][\w.-]*(?:password|passwd|pwd|secret|token|key|signature|sig|credential|auth)=)([^&;\s]+)()`)
	secretName  = regexp.MustCompile(`(?i)(password|passwd|passphrase|secret|token|authorization|api.?key)(\.\d+)?$`)
)

// secrets are the texts that must not be shown.
type secrets []string

func (s *secrets) add(text string) {
	if text != "" && !slices.Contains(*s, text) {
		*s = append(*s, text)
		slices.SortFunc(*s, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	}
}

// addFromURL adds the passwords and tokens that a value holds.
func (s *secrets) addFromURL(value string) {
	for _, pattern := range []*regexp.Regexp{urlPassword, urlToken, urlArgument} {
		for _, m := range pattern.FindAllStringSubmatch(value, -1) {
			s.add(m[2])
		}
	}
}

// mask hides the secrets in a text. One of under four characters is hidden only
// in a URL, since it would match everywhere and be given away by that.
func (s secrets) mask(text string) string {
	for _, secret := range s {
		if len(secret) >= 4 {
			text = strings.ReplaceAll(text, secret, masked)
		}
	}
	for _, pattern := range []*regexp.Regexp{urlPassword, urlToken, urlArgument} {
		text = pattern.ReplaceAllString(text, "${1}"+masked+"${3}")
	}
	return text
}

// explain gathers the secrets, and returns the settings without them.
func (l *loader) explain() []Setting {
	all := l.sorted()
	shown := make([]Setting, len(all))
	for i, s := range all {
		shown[i] = Setting{Key: s.key, Value: s.raw, Origin: s.String(), Used: s.used}
		if s.expanded {
			shown[i].Value = s.value
		}
		fields := l.declarations(s.key)
		if slices.ContainsFunc(fields, func(f field) bool { return f.secret }) ||
			secretName.MatchString(s.key) && (len(fields) == 0 || fields[0].isPrefix()) {
			l.secrets.add(shown[i].Value)
			shown[i].Value = masked
		}
		l.secrets.addFromURL(shown[i].Value)
	}
	for i, s := range all {
		value := shown[i].Value
		partOfSecret := value != "" && slices.ContainsFunc(l.secrets, func(secret string) bool { return strings.Contains(secret, value) })
		if partOfSecret && len(l.declarations(s.key)) == 0 || strings.Contains(s.raw, "${file:") && slices.Contains(l.secrets, value) {
			value = masked
		}
		shown[i].Value = l.secrets.mask(value)
	}
	return shown
}
