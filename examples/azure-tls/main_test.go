package main

import (
	"strings"
	"testing"
)

func TestStory(t *testing.T) {
	var out strings.Builder
	if err := run(&out); err != nil {
		t.Fatalf("%v\n%s", err, &out)
	}
	text := out.String()
	if strings.Count(text, "refused:") != 2 || strings.Count(text, "with a verified certificate") != 2 || strings.Contains(text, "PRIVATE KEY") {
		t.Errorf("want two refusals, two pages and no key:\n%s", text)
	}
}
