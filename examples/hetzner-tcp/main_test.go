package main

import (
	"strings"
	"testing"
)

func TestTheStoryEndsWell(t *testing.T) {
	var out strings.Builder
	if err := run(&out); err != nil {
		t.Fatalf("%v\n%s", err, &out)
	}
	for _, want := range []string{"default/bolt:7687:PROXY", "lb.example.com AAAA", "port 7687 echoes", "NoReadyEndpoint"} {
		if !strings.Contains(out.String(), want) {
			t.Errorf("the output lacks %q:\n%s", want, &out)
		}
	}
}
