package shared

import (
	"path"
	"slices"
	"strconv"
	"testing"

	"github.com/lbkit/lbkit/healthprobe"
)

func TestStatusCodesMatchExactlyTheRange(t *testing.T) {
	if got, want := StatusCodes(healthprobe.Range{}), []string{"2??", "3??"}; !slices.Equal(got, want) {
		t.Errorf("StatusCodes(zero) = %q; want %q", got, want)
	}
	edges := []int32{200, 201, 204, 209, 210, 299, 300, 301, 399, 400, 404, 599}
	for i, least := range edges {
		for _, most := range edges[i:] {
			r := healthprobe.Range{Min: least, Max: most}
			patterns := StatusCodes(r)
			for code := 100; code < 700; code++ {
				matches := slices.ContainsFunc(patterns, func(p string) bool { ok, _ := path.Match(p, strconv.Itoa(code)); return ok })
				if matches != r.Contains(int32(code)) {
					t.Fatalf("StatusCodes(%v) = %q: matches %d is %t", r, patterns, code, matches)
				}
			}
		}
	}
}
