package healthprobe

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Fit returns the results as a load balancer with these limits can perform
// them, in the same order, with fidelity lowered and a note added for each
// loss. It does not change its input, and fitting twice changes nothing more.
//
// Pass all ports of a Service in one call: where [Limits.PerService] is set, a
// request is kept only if it is right for every one of them. Results of several
// Services may be mixed. To fit a check of your own, put it in a Result; an
// empty fidelity counts as [Exact], and a check that is not valid comes back
// [Unsupported].
//
// Where numbers conflict, Fit errs towards keeping a pod in service: it
// lengthens the interval before it shortens the timeout, shortens the interval
// before it lowers a threshold, and gives ports that share a check the largest
// of their numbers.
func Fit(limits Limits, results ...Result) []Result {
	fitted := slices.Clone(results)
	byService := map[string]service{}
	for i := range fitted {
		r := &fitted[i]
		r.Notes, r.Fidelity = slices.Clone(r.Notes), cmp.Or(r.Fidelity, Exact)
		byService[r.Service] = append(byService[r.Service], r)
	}
	for _, ports := range byService {
		limits.fit(ports)
	}
	return fitted
}

// service is the ports of one Service.
type service []*Result

func (l Limits) fit(ports service) {
	for _, r := range ports {
		if l.admit(r) {
			l.fitRequest(r, ports)
		}
	}
	if l.PerService {
		l.shareRequest(ports)
		shareTimings(ports.checked())
	}
	for _, r := range ports.checked() {
		l.fitNumbers(r)
	}
}

func (s service) checked() service {
	return slices.DeleteFunc(slices.Clone(s), func(r *Result) bool { return !r.hasCheck() })
}

// takesTCP reports whether a connection to the traffic port of r succeeds. For
// UDP and SCTP that takes a TCP twin, which also shares the node port.
func (s service) takesTCP(r *Result) bool {
	return r.carriesTCP() || slices.ContainsFunc(s, func(twin *Result) bool {
		return twin.carriesTCP() && twin.Port == r.Port && twin.TargetPort == r.TargetPort
	})
}

// admit settles the ports that get no check, and reports whether r gets one.
func (l Limits) admit(r *Result) bool {
	switch {
	case l.Delegated != "":
		r.delegate(NodesChecked, l.Delegated)
	case !r.carriesTCP() && l.UDP == UDPUnchecked:
		r.delegate(NotTCP, fmt.Sprintf("the load balancer forwards %s without a check of its own", r.Protocol))
	case !r.hasCheck():
	case !r.carriesTCP() && l.UDP != UDPCheckedOverTCP:
		r.dropCheck(Unsupported, NotTCP, "the load balancer cannot check a %s port", r.Protocol)
	default:
		err := r.Check.Validate()
		if err == nil {
			r.Check = r.Check.withDefaults()
			r.Check.Port = cmp.Or(r.Check.Port, r.TargetPort)
			return true
		}
		r.dropCheck(Unsupported, InvalidProbe, "%v", err)
	}
	return false
}

// delegate also drops the notes about the probe, which no longer matters.
func (r *Result) delegate(code NoteCode, why string) {
	r.Notes = slices.DeleteFunc(r.Notes, func(n Note) bool { return n.Code != NoPods })
	r.dropCheck(Delegated, code, "%s", why)
}

func (l Limits) fitRequest(r *Result, ports service) {
	reachable := l.OtherPort || r.OnTrafficPort() && ports.takesTCP(r)
	obstacles := l.obstacles(r.Check)
	if !reachable {
		obstacles = append(obstacles, Note{PortUnreachable, fmt.Sprintf(
			"the check is on TCP port %d, and the load balancer reaches only the port that receives the traffic; serve the probe there too", r.Check.Port)})
	}
	for _, n := range obstacles {
		r.note(n.Code, "%s", n.Message)
	}
	switch {
	case len(obstacles) == 0:
		l.narrow(r)
	case ports.takesTCP(r):
		l.fallBack(r, r.TargetPort)
	case reachable:
		l.fallBack(r, r.Check.Port)
	default:
		r.dropCheck(Unsupported, NotTCP, noTCPTwin, r.Protocol)
	}
}

const noTCPTwin = "%s cannot be checked, and the Service has no TCP port with the same port and targetPort to fall back on"

// obstacles returns every reason why the load balancer cannot ask what c asks.
func (l Limits) obstacles(c Check) []Note {
	if !slices.Contains(l.Protocols, c.Protocol) {
		return []Note{{ProtocolUnsupported, cannotMake(c.Protocol)}}
	}
	var notes []Note
	add := func(code NoteCode, format string, args ...any) {
		notes = append(notes, Note{code, fmt.Sprintf(format, args...)})
	}
	if c.Service != "" && !l.GRPCService {
		add(ProtocolUnsupported, "the load balancer's gRPC check cannot name a service")
	}
	if c.Host != "" && !l.Host {
		add(HostUnsupported, "the probe sends a Host header, which the load balancer cannot; remove it if the answer does not depend on it")
	} else if !l.HostWithPort && strings.ContainsAny(c.Host, ":[") {
		add(HostUnsupported, "the probe's Host header holds a port or an IPv6 address, and the load balancer can send only a name")
	}
	if l.MaxPathLength > 0 && len(c.Path) > l.MaxPathLength {
		add(PathUnsupported, "the path has %d characters, and the load balancer takes %d", len(c.Path), l.MaxPathLength)
	}
	if i := strings.IndexAny(c.Path, l.ForbiddenInPath); i >= 0 {
		add(PathUnsupported, "the load balancer takes no %q in a path", c.Path[i])
	}
	if codes := l.acceptedOf(c.StatusCodes); c.Protocol.IsHTTP() && codes.Min > codes.Max {
		add(CodesUnsupported, "the load balancer cannot accept status %s", c.StatusCodes)
	}
	return notes
}

func cannotMake(p Protocol) string { return fmt.Sprintf("the load balancer has no %s check", p) }

// acceptedOf returns the codes that the load balancer can accept among those
// wanted. Min exceeds Max if there are none.
func (l Limits) acceptedOf(want Range) Range {
	can := cmp.Or(l.StatusCodes, Range{firstPassingCode, lastPassingCode})
	return Range{max(want.Min, can.Min), min(want.Max, cmp.Or(can.Max, want.Max))}
}

func (l Limits) narrow(r *Result) {
	if !r.Check.Protocol.IsHTTP() {
		return
	}
	r.Check.Host = strings.ToLower(r.Check.Host)
	if codes := l.acceptedOf(r.Check.StatusCodes); codes != r.Check.StatusCodes {
		r.adjust(CodesNarrowed, "the load balancer accepts status %s, not all of %s; make sure that the pod answers so", codes, r.Check.StatusCodes)
		r.Check.StatusCodes = codes
	}
}

func (l Limits) fallBack(r *Result, port int32) {
	if !slices.Contains(l.Protocols, TCP) {
		r.dropCheck(Unsupported, ProtocolUnsupported, "%s", cannotMake(TCP))
		return
	}
	if check := r.Check.connectOnly(port); check != r.Check {
		r.Fidelity, r.Check = Fallback, check
	}
}
