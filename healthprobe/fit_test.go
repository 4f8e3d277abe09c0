package healthprobe_test

import (
	"math"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"

	hp "github.com/lbkit/lbkit/healthprobe"
)

// able returns the limits of a load balancer that can do everything, less what
// the edits take away.
func able(edits ...func(*hp.Limits)) hp.Limits {
	free := hp.Range{Min: 1}
	l := hp.Limits{
		Protocols: []hp.Protocol{hp.HTTP, hp.HTTPS, hp.TCP, hp.GRPC},
		OtherPort: true, Host: true, HostWithPort: true, GRPCService: true, UDP: hp.UDPCheckedOverTCP,
		Interval: free, Timeout: free, HealthyThreshold: free, UnhealthyThreshold: free,
	}
	for _, edit := range edits {
		edit(&l)
	}
	return l
}

func only(protocols ...hp.Protocol) func(*hp.Limits) {
	return func(l *hp.Limits) { l.Protocols = protocols }
}
func trafficPortOnly(l *hp.Limits) { l.OtherPort = false }
func perService(l *hp.Limits)      { l.PerService = true }
func only200(l *hp.Limits)         { l.StatusCodes = hp.Range{Min: 200, Max: 200} }

func get(port int32, path string) hp.Check {
	return hp.Check{Protocol: hp.HTTP, Port: port, Path: path}
}
func connect(port int32) hp.Check { return hp.Check{Protocol: hp.TCP, Port: port} }

func tcp(target int32, c hp.Check) hp.Result {
	return hp.Result{Service: "shop/web", Port: target, TargetPort: target, Fidelity: hp.Exact, Check: c}
}

func udp(target int32, c hp.Check) hp.Result {
	r := tcp(target, c)
	r.Protocol = corev1.ProtocolUDP
	return r
}

func TestFitRequest(t *testing.T) {
	withHost := func(host string) hp.Check { return hp.Check{Protocol: hp.HTTP, Path: "/r", Host: host} }
	grpc := hp.Check{Protocol: hp.GRPC, Service: "cart"}
	noted := hp.Result{Fidelity: hp.Fallback, Check: connect(80), Notes: []hp.Note{{Code: hp.ExecProbe}, {Code: hp.NoPods}}}
	tests := []struct {
		name   string
		limits hp.Limits
		in     hp.Result
		want   string
	}{
		{"nothing lost", able(), tcp(80, get(81, "/r")), "exact HTTP :81/r"},
		{"no port is the traffic port", able(trafficPortOnly), tcp(80, get(0, "/r")), "exact HTTP :80/r"},
		{"no port is known", able(trafficPortOnly), hp.Result{Check: get(0, "/r")}, "exact HTTP :0/r"},
		{"a number may not be the unknown traffic port", able(trafficPortOnly), hp.Result{Check: get(81, "/r")}, "fallback TCP :0 PortUnreachable"},
		{"another port", able(trafficPortOnly), tcp(80, connect(81)), "fallback TCP :80 PortUnreachable"},
		{"gRPC never becomes a GET", able(only(hp.HTTP, hp.TCP)), tcp(80, grpc), "fallback TCP :80 ProtocolUnsupported"},
		{"a gRPC service", able(func(l *hp.Limits) { l.GRPCService = false }), tcp(80, grpc), "fallback TCP :80 ProtocolUnsupported"},
		{"not even TCP", able(only(hp.HTTP)), tcp(80, connect(80)), "unsupported ProtocolUnsupported"},
		{"a Host in lower case", able(), tcp(80, withHost("A.example")), "exact HTTP :80/r a.example"},
		{"no Host", able(func(l *hp.Limits) { l.Host = false }), tcp(80, withHost("a.example")), "fallback TCP :80 HostUnsupported"},
		{"no port in a Host", able(func(l *hp.Limits) { l.HostWithPort = false }), tcp(80, withHost("a.example:80")), "fallback TCP :80 HostUnsupported"},
		{"the longest path", able(func(l *hp.Limits) { l.MaxPathLength = 2 }), tcp(80, get(80, "/r")), "exact HTTP :80/r"},
		{"a longer path", able(func(l *hp.Limits) { l.MaxPathLength = 2 }), tcp(80, get(80, "/rr")), "fallback TCP :80 PathUnsupported"},
		{"every obstacle is named", able(trafficPortOnly, func(l *hp.Limits) { l.ForbiddenInPath = "?" }), tcp(80, get(81, "/r?q")), "fallback TCP :80 PathUnsupported PortUnreachable"},
		{"narrowed codes", able(only200), tcp(80, get(80, "/r")), "adjusted HTTP :80/r CodesNarrowed"},
		{"codes do not concern TCP", able(only200), tcp(80, connect(80)), "exact TCP :80"},
		{"no code in common", able(only200), tcp(80, hp.Check{Protocol: hp.HTTP, Path: "/r", StatusCodes: hp.Range{Min: 401, Max: 401}}), "fallback TCP :80 CodesUnsupported"},
		{"an invalid check", able(), tcp(80, get(80, "")), "unsupported InvalidProbe"},
		{"a fallback stays one", able(func(l *hp.Limits) { l.Timeout.Min = 2 }), noted, "fallback TCP :80 ExecProbe NoPods Clamped"},
		{"delegated forgets the probe", hp.Limits{Delegated: "nodes"}, noted, "delegated NoPods NodesChecked"},
		{"zero limits can do nothing", hp.Limits{}, tcp(80, connect(80)), "unsupported ProtocolUnsupported"},

		{"UDP refused", able(func(l *hp.Limits) { l.UDP = hp.UDPUnsupported }), udp(53, get(81, "/r")), "unsupported NotTCP"},
		{"UDP unchecked", hp.Limits{UDP: hp.UDPUnchecked}, hp.Result{Protocol: corev1.ProtocolSCTP, Fidelity: hp.Unsupported}, "delegated NotTCP"},
		{"UDP by its probe", able(), udp(53, get(81, "/r")), "exact HTTP :81/r"},
		{"UDP by its probe's port", able(only(hp.TCP)), udp(53, get(81, "/r")), "fallback TCP :81 ProtocolUnsupported"},
		{"no TCP connect to a UDP port", able(trafficPortOnly), udp(53, get(81, "/r")), "unsupported PortUnreachable NotTCP"},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			if got := summary(hp.Fit(tt.limits, tt.in)[0]); got != tt.want {
				t.Errorf("got %q; want %q", got, tt.want)
			}
		})
	}
}

func TestFitPortsTogether(t *testing.T) {
	type results = []hp.Result
	elsewhere := tcp(81, connect(81))
	elsewhere.Service = "shop/db"
	tests := []struct {
		name   string
		limits hp.Limits
		in     results
		want   []string
	}{
		{"checks per port", able(), results{tcp(80, get(80, "/r")), tcp(81, connect(81))},
			[]string{"exact HTTP :80/r", "exact TCP :81"}},
		{"no HTTP to a database", able(perService), results{tcp(80, get(80, "/r")), tcp(81, connect(81))},
			[]string{"fallback TCP :80 PortsDisagree", "exact TCP :81"}},
		{"other Services do not count", able(perService), results{tcp(80, get(80, "/r")), elsewhere},
			[]string{"exact HTTP :80/r", "exact TCP :81"}},
		{"one request to each traffic port", able(perService, trafficPortOnly), results{tcp(80, get(80, "/r")), tcp(81, get(81, "/r"))},
			[]string{"exact HTTP :80/r", "exact HTTP :81/r"}},
		{"one request to one port", able(perService), results{tcp(80, get(80, "/r")), tcp(81, get(80, "/r"))},
			[]string{"exact HTTP :80/r", "exact HTTP :80/r"}},
		{"one port that only some can reach", able(perService, trafficPortOnly), results{tcp(80, get(80, "/r")), tcp(81, get(80, "/r"))},
			[]string{"fallback TCP :80 PortsDisagree", "fallback TCP :81 PortUnreachable"}},
		{"different paths", able(perService), results{tcp(80, get(80, "/a")), tcp(81, get(81, "/b"))},
			[]string{"fallback TCP :80 PortsDisagree", "fallback TCP :81 PortsDisagree"}},
		{"different other ports", able(perService), results{tcp(80, connect(90)), tcp(81, connect(91))},
			[]string{"fallback TCP :80 PortsDisagree", "fallback TCP :81 PortsDisagree"}},
		{"different paths and no TCP", able(perService, only(hp.HTTP)), results{tcp(80, get(80, "/a")), tcp(81, get(81, "/b"))},
			[]string{"unsupported PortsDisagree ProtocolUnsupported", "unsupported PortsDisagree ProtocolUnsupported"}},
		{"different timings", able(perService), results{tcp(80, timings{20, 5, 1, 3}.on(get(80, "/r"))), tcp(81, get(81, "/r"))},
			[]string{"exact HTTP :80/r", "adjusted HTTP :81/r PortsDisagree"}},
		{"UDP beside its twin", able(perService, trafficPortOnly), results{udp(53, get(81, "/r")), tcp(53, get(81, "/r"))},
			[]string{"fallback TCP :53 PortUnreachable", "fallback TCP :53 PortUnreachable"}},
		{"UDP beside a stranger", able(perService), results{udp(53, get(81, "/r")), tcp(80, connect(80))},
			[]string{"unsupported PortsDisagree NotTCP", "exact TCP :80"}},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			var got []string
			for _, r := range hp.Fit(tt.limits, tt.in...) {
				got = append(got, summary(r))
			}
			if !slices.Equal(got, tt.want) {
				t.Errorf("got %q; want %q", got, tt.want)
			}
		})
	}
}

func TestFitNumbers(t *testing.T) {
	ranged := func(rule hp.TimeoutRule) hp.Limits {
		return able(func(l *hp.Limits) {
			l.Interval, l.Timeout, l.TimeoutRule = hp.Range{Min: 5, Max: 60}, hp.Range{Min: 2, Max: 120}, rule
			l.HealthyThreshold, l.UnhealthyThreshold = hp.Range{Min: 2, Max: 10}, hp.Range{Min: 2, Max: 10}
		})
	}
	windowed := hp.Limits{
		Protocols: []hp.Protocol{hp.TCP}, Interval: hp.Range{Min: 5}, UnhealthyThreshold: hp.Range{Min: 2},
		SharedThreshold: true, MaxWindowSeconds: 119,
	}
	const most = math.MaxInt32
	tests := []struct {
		name     string
		limits   hp.Limits
		in, want timings
		note     hp.NoteCode
	}{
		{"within the limits", ranged(0), timings{5, 120, 2, 10}, timings{5, 120, 2, 10}, ""},
		{"zero is the kubelet's", able(), timings{}, timings{10, 1, 1, 3}, ""},
		{"too low", ranged(0), timings{2, 1, 1, 1}, timings{5, 2, 2, 2}, hp.Clamped},
		{"too high", ranged(0), timings{900, 900, 11, 30}, timings{60, 120, 10, 10}, hp.Clamped},
		{"the interval grows to the timeout", ranged(hp.TimeoutAtMostInterval), timings{5, 8, 2, 2}, timings{8, 8, 2, 2}, hp.Clamped},
		{"or past it", ranged(hp.TimeoutBelowInterval), timings{8, 8, 2, 2}, timings{9, 8, 2, 2}, hp.Clamped},
		{"then the timeout shrinks", ranged(hp.TimeoutBelowInterval), timings{5, 90, 2, 2}, timings{60, 59, 2, 2}, hp.Clamped},
		{"one threshold and no timeout", windowed, timings{15, 3, 1, 3}, timings{15, 0, 3, 3}, hp.NotSettable},
		{"the window shortens the interval", windowed, timings{40, 1, 1, 3}, timings{39, 0, 3, 3}, hp.Clamped},
		{"then the count", windowed, timings{10, 1, 1, 30}, timings{5, 0, 23, 23}, hp.Clamped},
		{"a product that overflows", windowed, timings{most, most, most, most}, timings{5, 0, 23, 23}, hp.Clamped},
		{"a sum that overflows", able(func(l *hp.Limits) { l.TimeoutRule = hp.TimeoutBelowInterval }), timings{5, most, 1, 1}, timings{most, most - 1, 1, 1}, hp.Clamped},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			r := hp.Fit(tt.limits, tcp(80, tt.in.on(connect(80))))[0]
			noted := r.Fidelity == hp.Adjusted && r.HasNote(tt.note) || tt.note == "" && summary(r) == "exact TCP :80"
			if got := timingsOf(r.Check); got != tt.want || !noted {
				t.Errorf("%v became %v, %s; want %v with note %q", tt.in, got, summary(r), tt.want, tt.note)
			}
		})
	}
}
