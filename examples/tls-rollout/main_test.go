package main

import (
	"strings"
	"testing"
)

func TestOnlyTheRollingUpdateLosesRequests(t *testing.T) {
	var out strings.Builder
	if err := run(&out); err != nil {
		t.Fatalf("%v\n%s", err, &out)
	}
	if got := strings.Count(out.String(), "failed requests: 0 of"); got != 1 {
		t.Errorf("%d runs lost no request; want 1\n%s", got, &out)
	}
}
