// Package safetext makes text from a manifest or a cluster safe to print.
package safetext

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"
)

// Line returns s as one line of printable text. Control characters (line ends
// and the start of a terminal escape among them), invisible formatting
// characters and invalid bytes are spelt as Go escapes, such as \x1b.
func Line(s string) string {
	var b strings.Builder
	b.Grow(len(s))
	for len(s) > 0 {
		r, size := utf8.DecodeRuneInString(s)
		switch {
		case r == utf8.RuneError && size == 1:
			fmt.Fprintf(&b, `\x%02x`, s[0])
		case strconv.IsPrint(r):
			b.WriteRune(r)
		default:
			b.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
		s = s[size:]
	}
	return b.String()
}

// Lines is like [Line] but keeps line feeds. Use it on text whose lines are
// our own, never on a single value from a manifest.
func Lines(s string) string {
	lines := strings.Split(s, "\n")
	for i, line := range lines {
		lines[i] = Line(line)
	}
	return strings.Join(lines, "\n")
}

// Quote returns s in double quotes, escaped, and cut short if it is too long
// to be read in a message.
func Quote(s string) string {
	const most = 120
	if utf8.RuneCountInString(s) > most {
		return fmt.Sprintf("%.*q...", most, s)
	}
	return strconv.Quote(s)
}
