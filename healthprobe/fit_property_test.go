package healthprobe_test

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	hp "github.com/lbkit/lbkit/healthprobe"
)

func randomLimits(rng *rand.Rand) hp.Limits {
	flip := func() bool { return rng.IntN(2) == 0 }
	return hp.Limits{
		Protocols: pick(rng, []hp.Protocol{hp.HTTP}, []hp.Protocol{hp.TCP, hp.HTTP}, able().Protocols),
		OtherPort: flip(), Host: flip(), GRPCService: flip(), SharedThreshold: flip(), PerService: flip(),
		ForbiddenInPath:    pick(rng, "", "?"),
		StatusCodes:        pick(rng, hp.Range{}, hp.Range{Min: 200, Max: 200}, hp.Range{Min: 200, Max: 599}),
		Interval:           pick(rng, hp.Range{}, hp.Range{Min: 5}, hp.Range{Min: 3, Max: 60}),
		Timeout:            pick(rng, hp.Range{}, hp.Range{Min: 1}, hp.Range{Min: 2, Max: 120}),
		HealthyThreshold:   pick(rng, hp.Range{}, hp.Range{Min: 2, Max: 10}),
		UnhealthyThreshold: pick(rng, hp.Range{}, hp.Range{Min: 2}, hp.Range{Min: 1, Max: 5}),
		TimeoutRule:        pick(rng, 0, hp.TimeoutAtMostInterval, hp.TimeoutBelowInterval),
		MaxWindowSeconds:   pick[int32](rng, 0, 119),
		UDP:                pick(rng, hp.UDPUnsupported, hp.UDPUnchecked, hp.UDPCheckedOverTCP),
	}
}

func randomResults(rng *rand.Rand) []hp.Result {
	number := func() int32 { return pick[int32](rng, 0, 1, 3, 10, 61, 500) }
	var results []hp.Result
	for range 1 + rng.IntN(3) {
		c := pick(rng, get(0, "/r"), get(0, "/r"), get(0, "/r?q"), connect(0),
			hp.Check{Protocol: hp.HTTPS, Path: "/r", Host: "a.example"}, hp.Check{Protocol: hp.GRPC, Service: "cart"})
		c.Port = pick[int32](rng, 0, 80, 90)
		c = timings{number(), number(), number(), number()}.on(c)
		r := pick(rng, tcp, tcp, tcp, udp)(pick[int32](rng, 80, 81), c)
		r.Notes = append(make([]hp.Note, 0, 8), hp.Note{Code: hp.PodsDisagree})
		results = append(results, r)
	}
	return results
}

// broken returns the limit that a fitted result breaks, if any.
func broken(l hp.Limits, r hp.Result) string {
	c := r.Check
	within := func(limit hp.Range, n int32) bool {
		return (limit == hp.Range{}) == (n == 0) && n >= limit.Min && (limit.Max == 0 || n <= limit.Max)
	}
	tied := c.IntervalSeconds != 0 && c.TimeoutSeconds != 0
	switch {
	case c.Validate() != nil || !slices.Contains(l.Protocols, c.Protocol):
		return "protocol"
	case !l.OtherPort && c.Port != r.TargetPort:
		return "port"
	case !l.Host && c.Host != "", !l.GRPCService && c.Service != "", strings.ContainsAny(c.Path, l.ForbiddenInPath):
		return "request"
	case l.StatusCodes.Max != 0 && c.StatusCodes.Max > l.StatusCodes.Max:
		return "codes"
	case !within(l.Interval, c.IntervalSeconds), !within(l.Timeout, c.TimeoutSeconds), !within(l.UnhealthyThreshold, c.UnhealthyThreshold):
		return "range"
	case l.SharedThreshold && c.HealthyThreshold != c.UnhealthyThreshold, !l.SharedThreshold && !within(l.HealthyThreshold, c.HealthyThreshold):
		return "healthy threshold"
	case tied && l.TimeoutRule != 0 && c.TimeoutSeconds > c.IntervalSeconds, tied && l.TimeoutRule == hp.TimeoutBelowInterval && c.TimeoutSeconds == c.IntervalSeconds:
		return "timeout rule"
	case l.MaxWindowSeconds != 0 && c.IntervalSeconds*c.UnhealthyThreshold > l.MaxWindowSeconds:
		return "window"
	}
	return ""
}

// oneCheck reports whether a single set of annotations can express them all.
func oneCheck(results []hp.Result) bool {
	requests, ports, traffic := map[hp.Check]bool{}, map[int32]bool{}, true
	for _, r := range results {
		ports[r.Check.Port], traffic = true, traffic && r.OnTrafficPort()
		r.Check.Port = 0
		requests[r.Check] = true
	}
	return len(requests) <= 1 && (traffic || len(ports) == 1)
}

func TestFitKeepsItsPromises(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 3))
	snapshot := func(results []hp.Result) (s string) {
		for _, r := range results {
			s += fmt.Sprintf("%#v %v", r.Check, r.Notes[:cap(r.Notes)])
		}
		return s
	}
	for range 10000 {
		limits, in := randomLimits(rng), randomResults(rng)
		before := snapshot(in)
		out := hp.Fit(limits, in...)
		fail := func(why string) { t.Fatalf("%s\nlimits %+v\nin  %#v\nout %#v", why, limits, in, out) }
		var checked []hp.Result
		for i, r := range out {
			if r.Fidelity != hp.Exact && !slices.ContainsFunc(r.Notes, func(n hp.Note) bool { return n.Message != "" }) {
				fail("a loss has no note")
			}
			if r.Fidelity == hp.Delegated || r.Fidelity == hp.Unsupported {
				continue
			}
			checked = append(checked, r)
			if limit := broken(limits, r); limit != "" {
				fail("the check breaks the limit on the " + limit)
			}
			if r.Fidelity == hp.Exact && r.Check != hp.Fit(able(), in[i])[0].Check {
				fail("an exact check was changed")
			}
			if r.Fidelity != hp.Fallback && (r.Check.Protocol != in[i].Check.Protocol || r.Check.Path != in[i].Check.Path) {
				fail("the request changed without a fallback")
			}
		}
		switch {
		case snapshot(in) != before:
			fail("the input was changed")
		case limits.PerService && !oneCheck(checked):
			fail("the ports do not share one check")
		case !reflect.DeepEqual(hp.Fit(limits, out...), out):
			fail(fmt.Sprintf("fitting again gives %#v", hp.Fit(limits, out...)))
		}
	}
}
