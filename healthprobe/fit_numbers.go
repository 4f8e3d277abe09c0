package healthprobe

import (
	"math"
	"strings"
)

// fitNumbers brings the timings within the limits and notes each change.
func (l Limits) fitNumbers(r *Result) {
	want, got := r.Check, l.timings(r.Check)
	r.Check = got
	var missing []string
	for _, n := range []struct {
		name, unit string
		want, got  int32
	}{
		{"interval", " s", want.IntervalSeconds, got.IntervalSeconds},
		{"timeout", " s", want.TimeoutSeconds, got.TimeoutSeconds},
		{"healthy threshold", "", want.HealthyThreshold, got.HealthyThreshold},
		{"unhealthy threshold", "", want.UnhealthyThreshold, got.UnhealthyThreshold},
	} {
		switch n.got {
		case n.want:
		case 0:
			missing = append(missing, n.name)
		default:
			r.adjust(Clamped, "the %s is %d%s instead of %d%s, to fit the load balancer", n.name, n.got, n.unit, n.want, n.unit)
		}
	}
	if len(missing) > 0 {
		r.adjust(NotSettable, "the load balancer has no setting for the %s and uses its own", strings.Join(missing, " or the "))
	}
}

func (l Limits) timings(c Check) Check {
	interval := setting(l.Interval, c.IntervalSeconds)
	timeout := setting(l.Timeout, c.TimeoutSeconds)
	unhealthy := setting(l.UnhealthyThreshold, c.UnhealthyThreshold)

	tied := l.TimeoutRule != 0 && interval != 0 && timeout != 0
	var gap int32
	if l.TimeoutRule == TimeoutBelowInterval {
		gap = 1
	}
	shortest := max(l.Interval.Min, 1)
	if tied {
		shortest = max(shortest, max(l.Timeout.Min, 1)+gap)
		interval = l.Interval.clamp(max(interval, min(timeout, math.MaxInt32-gap)+gap))
	}
	if window := l.MaxWindowSeconds; window > 0 && int64(interval)*int64(unhealthy) > int64(window) {
		interval = l.Interval.clamp(max(window/unhealthy, shortest))
		unhealthy = setting(l.UnhealthyThreshold, min(unhealthy, window/interval))
	}
	if tied {
		timeout = setting(l.Timeout, min(timeout, interval-gap))
	}

	c.IntervalSeconds, c.TimeoutSeconds, c.UnhealthyThreshold = interval, timeout, unhealthy
	c.HealthyThreshold = setting(l.HealthyThreshold, c.HealthyThreshold)
	if l.SharedThreshold {
		c.HealthyThreshold = unhealthy
	}
	return c
}

// setting returns the positive number in r that is nearest to n, or zero if r
// is the zero Range.
func setting(r Range, n int32) int32 {
	if r == (Range{}) {
		return 0
	}
	return max(r.clamp(n), 1)
}
