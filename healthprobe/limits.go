package healthprobe

// Limits describes the health checks that one load balancer can perform. It
// is plain data; see [Fit].
type Limits struct {
	// Delegated, if not empty, says why no check is written at all, as in
	// "with traffic policy Local the load balancer checks kube-proxy on each
	// node". The other fields then do not count.
	Delegated string

	// Protocols are the requests that it can make. Without TCP, a probe that
	// cannot be carried is Unsupported.
	Protocols []Protocol
	// OtherPort says that it can reach a container port other than the one
	// that receives the traffic.
	OtherPort bool
	// Host says that it can send a Host header that is a name, and
	// HostWithPort that the header may also hold a port or an IPv6 address.
	Host, HostWithPort bool
	// GRPCService says that a gRPC check can name a service.
	GRPCService bool
	// MaxPathLength is in bytes; zero means no limit.
	MaxPathLength int
	// ForbiddenInPath lists characters that a path must not hold: "?" where
	// there can be no query. Paths never hold spaces or control characters.
	ForbiddenInPath string
	// StatusCodes is the widest range that it can accept: {200, 200} where
	// only 200 passes. Zero means the kubelet's, 200 to 399.
	StatusCodes Range

	// Interval and Timeout are in seconds. A zero Range means that there is no
	// such setting, and Fit leaves that number at zero.
	Interval, Timeout                    Range
	HealthyThreshold, UnhealthyThreshold Range
	// TimeoutRule ties the timeout to the interval.
	TimeoutRule TimeoutRule
	// SharedThreshold says that one count serves for going down and coming
	// back. UnhealthyThreshold then gives its range, HealthyThreshold does not
	// count, and a fitted check has the same number in both.
	SharedThreshold bool
	// MaxWindowSeconds is the most that interval times unhealthy threshold may
	// be: 119 where it must be under 120. Zero means no limit.
	MaxWindowSeconds int32

	// UDP says what becomes of a port that carries UDP or SCTP.
	UDP UDPRule
	// PerService says that one check serves every port of a Service. The
	// fitted checks are then equal in all but Port. Either all of them are on
	// their traffic port, or all have the same Port; that number must be
	// written if any result is not [Result.OnTrafficPort].
	PerService bool
}

// TimeoutRule is what a load balancer demands of the timeout, given the
// interval. In the zero rule the two are independent.
type TimeoutRule int

// The rules for [Limits.TimeoutRule].
const (
	TimeoutAtMostInterval TimeoutRule = iota + 1
	TimeoutBelowInterval
)

// UDPRule is how a load balancer checks a port that carries UDP or SCTP.
type UDPRule int

// The rules for [Limits.UDP].
const (
	// UDPUnsupported: it cannot, and the result is Unsupported.
	UDPUnsupported UDPRule = iota
	// UDPUnchecked: it forwards the port without a check of its own, and the
	// result is Delegated.
	UDPUnchecked
	// UDPCheckedOverTCP: it needs a check on a TCP port of the same pod. The
	// result is Unsupported if no such port is known and reachable.
	UDPCheckedOverTCP
)
