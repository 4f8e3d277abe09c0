package annotation

import (
	"testing"
	"time"
)

// A spelling is a value, whether it is valid, and what it formats back to or,
// if invalid, is repaired to.
type spelling struct {
	in    string
	valid bool
	out   string
}

func spellings[T any](t *testing.T, name string, syntax Syntax[T], cases ...spelling) {
	t.Helper()
	for _, c := range cases {
		value, err := syntax.Parse(c.in)
		got := spelling{c.in, false, syntax.repaired(c.in)}
		if err == nil {
			got = spelling{c.in, true, syntax.Format(value)}
		}
		if got != c {
			t.Errorf("%s: got %+v (%v), want %+v", name, got, err, c)
		}
	}
}

func TestSyntaxes(t *testing.T) {
	ok := func(in, out string) spelling { return spelling{in, true, out} }
	bad := func(in, repaired string) spelling { return spelling{in, false, repaired} }
	spellings(t, "Bool", Bool(), ok("T", "true"), ok("0", "false"), bad("yes", "true"), bad("maybe", ""))
	spellings(t, "ExactBool", ExactBool(), ok("true", "true"), bad("True", "true"), bad("off", "false"))
	spellings(t, "FoldBool", FoldBool(), ok("tRuE", "true"), bad("1", "true"))
	spellings(t, "Int", Int(5, 300), ok("5", "5"), ok("300", "300"), bad("4", "5"), bad("99999999999", "300"), bad("10s", "10"), bad(" 7", "7"), bad("NaN", ""))
	spellings(t, "Duration", Duration(3*time.Second, time.Minute), ok("1m", "60s"), bad("15", "15s"), bad("1s", "3s"), bad("soon", ""))
	spellings(t, "open Duration", Duration(time.Second, 0), ok("1h", "3600s"))
	spellings(t, "Enum", Enum("internal", "internet-facing"), ok("internal", "internal"), bad("Internet_Facing", "internet-facing"), bad("public", ""))
	spellings(t, "EnumFold", EnumFold("HTTP", "TCP"), ok("http", "HTTP"), bad("grpc", ""))
	spellings(t, "Path", Path(), ok("/a?b", "/a?b"), bad("a b", "/a%20b"))
	spellings(t, "Hostname", Hostname(), ok("LB.example.", "LB.example."), bad("https://lb.example", ""))
	spellings(t, "Selector", Selector(), ok("a in (b)", "a in (b)"), bad("a: b", ""))
	spellings(t, "NonEmpty", NonEmpty(), ok("a", "a"), bad(" ", ""))
	spellings(t, "IP", IP(), ok("2001:DB8::1", "2001:db8::1"), bad("fe80::1%eth0", ""))
	spellings(t, "IPv4", IPv4(), bad("192.0.2.1/32", "192.0.2.1"), bad("2001:db8::1", ""))
	spellings(t, "IPv6", IPv6(), bad("192.0.2.1", ""))
	spellings(t, "CIDR", CIDR(), ok("192.0.2.0/24", "192.0.2.0/24"), bad("192.0.2.1", "192.0.2.1/32"))
	spellings(t, "List", List(Int(1, 9)), ok("1,2", "1,2"), bad("1, 2", "1,2"), bad("1,", "1"), bad("1,x", ""))
	spellings(t, "TrimmedList", TrimmedList(Int(1, 9)), ok(" 1, 2,", "1,2"), bad("1,10", "1,9"))
	spellings(t, "Pairs", Pairs(), ok("b=1, a=x=y", "a=x=y,b=1"), bad("a", ""))
	spellings(t, "JSON", JSON[map[string]bool](), ok(`{ "a": true }`, `{"a":true}`), bad("{'a': true}", `{"a":true}`), bad(`{"a":1}`, ""))
	spellings(t, "modifiers", Enum("a").OrEmpty().Trimmed(), ok(" a ", "a"), ok("", ""), bad("other", ""))
}
