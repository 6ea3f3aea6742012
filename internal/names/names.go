// Package names turns users' text into parts of paths.
package names

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Escape percent-encodes text so that it is safe within one element of a path,
// and so that readers of Hive-style partitions decode it again. It keeps letters,
// digits, inner spaces and "-_.", except a dot at the end.
func Escape(text string) string {
	var b strings.Builder
	for i := 0; i < len(text); {
		r, size := utf8.DecodeRuneInString(text[i:])
		last := i+size == len(text)
		if unicode.IsLetter(r) || unicode.IsDigit(r) || r == '-' || r == '_' || (r == '.' || r == ' ' && i > 0) && !last {
			b.WriteRune(r)
		} else {
			for _, c := range []byte(text[i : i+size]) {
				fmt.Fprintf(&b, "%%%02X", c)
			}
		}
		i += size
	}
	return b.String()
}

// Folder is Escape for a whole element. It also escapes a leading dot or
// underscore, which readers take for a hidden folder and Weir for its own.
func Folder(text string) string {
	s := Escape(text)
	if strings.HasPrefix(s, ".") || strings.HasPrefix(s, "_") {
		return fmt.Sprintf("%%%02X%s", s[0], s[1:])
	}
	return s
}
