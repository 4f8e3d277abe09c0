package safetext_test

import (
	"strings"
	"testing"

	"github.com/lbkit/lbkit/internal/safetext"
)

func TestEscapes(t *testing.T) {
	for _, tt := range []struct{ got, want string }{
		{safetext.Line(`café "a" 'b' \n 😀`), `café "a" 'b' \n 😀`},
		{safetext.Line("\x1b[2J\r\n\t\x7f\x9b\u009b\u202e\u2028"), `\x1b[2J\r\n\t\x7f\x9b\u009b\u202e\u2028`},
		{safetext.Lines("a\r\n\x1bb"), "a\\r\n\\x1bb"},
		{safetext.Quote("a\n"), `"a\n"`},
		{safetext.Quote(strings.Repeat("é", 500)), `"` + strings.Repeat("é", 120) + `"...`},
	} {
		if tt.got != tt.want {
			t.Errorf("got %q, want %q", tt.got, tt.want)
		}
	}
}
