package nginxentry_test

import (
	"testing"

	"github.com/lbkit/lbkit/internal/nginxentry"
)

func TestParse(t *testing.T) {
	for in, want := range map[string]string{ // "" for an error
		"db/graph:7687": "db/graph:7687", "db/graph:bolt:proxy": "db/graph:bolt:PROXY", "db/graph:1::PROXY": "db/graph:1::PROXY",
		"db/graph:1:PROXY:PROXY": "db/graph:1:PROXY:PROXY", "db/graph:1:PROXY:": "db/graph:1:PROXY",
		"": "", "graph:1": "", "db/graph": "", "db/graph:": "", "db/graph:0": "", "db/graph:70000": "", "db/graph:1:PROXY ": "",
		"db/graph.db.svc:1": "", "/graph:1": "", "db/graph:1:::PROXY": "",
	} {
		entry, err := nginxentry.Parse(in)
		if (err != nil) != (want == "") || err == nil && entry.String() != want {
			t.Errorf("Parse(%q) = %v, %v; want %q", in, entry, err, want)
		}
	}
}

func TestKeys(t *testing.T) {
	for in, usable := range map[string]bool{"7687": true, "65535": true, "0": false, "65536": false, "bolt": false, "443": false, "10254": false} {
		port, err := nginxentry.ParseKey(in)
		if _, reserved := nginxentry.Reserved(port); (err == nil && !reserved) != usable {
			t.Errorf("key %q: error %v, reserved %v", in, err, reserved)
		}
	}
}
