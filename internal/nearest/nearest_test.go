package nearest_test

import (
	"testing"

	"github.com/lbkit/lbkit/internal/nearest"
)

func TestTo(t *testing.T) {
	for _, tt := range []struct {
		word, want string
		edits      int
	}{{"TARGETPORT", "targetPort", 0}, {"prt", "port", 1}, {"poth", "path", 1}, {"pat", "path", 1}} {
		if got, edits := nearest.To(tt.word, []string{"targetPort", "port", "path"}); got != tt.want || edits != tt.edits {
			t.Errorf("To(%q) = %q, %d; want %q, %d", tt.word, got, edits, tt.want, tt.edits)
		}
	}
	if got, _ := nearest.To("a", nil); got != "" {
		t.Errorf("with no candidates got %q", got)
	}
}
