package healthprobe

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"
)

// ErrInvalid means that no load balancer could perform a [Check] as it is written.
var ErrInvalid = errors.New("invalid health check")

// Protocol is the kind of request that a [Check] makes.
type Protocol string

// The protocols of a [Check].
const (
	HTTP  Protocol = "HTTP"
	HTTPS Protocol = "HTTPS" // The certificate is not verified.
	TCP   Protocol = "TCP"
	GRPC  Protocol = "GRPC" // grpc.health.v1.Health/Check, in plain text.
)

// IsHTTP reports whether p is HTTP or HTTPS, the protocols that have a path,
// a Host and status codes.
func (p Protocol) IsHTTP() bool { return p == HTTP || p == HTTPS }

// What the kubelet uses where a probe says nothing.
const (
	defaultInterval  = 10
	defaultTimeout   = 1
	defaultHealthy   = 1
	defaultUnhealthy = 3
	firstPassingCode = 200
	lastPassingCode  = 399
)

const maxPort = 65535

// Range is the whole numbers from Min to Max, both included. A Max of zero
// means no upper bound. What the zero Range means is said where it is used.
type Range struct {
	Min int32 `json:"min"`
	Max int32 `json:"max"`
}

// Contains reports whether n lies in the range.
func (r Range) Contains(n int32) bool { return r.clamp(n) == n }

// String returns "200" for a single number, "200-399" for several, and "5-"
// where there is no upper bound.
func (r Range) String() string {
	switch r.Max {
	case r.Min:
		return strconv.Itoa(int(r.Min))
	case 0:
		return fmt.Sprintf("%d-", r.Min)
	}
	return fmt.Sprintf("%d-%d", r.Min, r.Max)
}

func (r Range) clamp(n int32) int32 {
	if r.Max != 0 {
		n = min(n, r.Max)
	}
	return max(n, r.Min)
}

// Check is one health check. It is comparable. A number left at zero means
// the kubelet's default; in a result of [Fit] it means that the load balancer
// has no such setting.
type Check struct {
	Protocol Protocol `json:"protocol"`
	// Port is a container port, never a Service port or a node port. Zero
	// means the port that receives the traffic.
	Port int32 `json:"port,omitempty"`
	// Path is the request target of an HTTP or HTTPS check, escaped, with any
	// query.
	Path string `json:"path,omitempty"`
	// Host is the Host header of an HTTP or HTTPS check, not where it connects.
	Host string `json:"host,omitempty"`
	// Service is the service name of a gRPC check; empty means the server as
	// a whole.
	Service string `json:"service,omitempty"`

	IntervalSeconds    int32 `json:"intervalSeconds,omitempty"`
	TimeoutSeconds     int32 `json:"timeoutSeconds,omitempty"`
	HealthyThreshold   int32 `json:"healthyThreshold,omitempty"`
	UnhealthyThreshold int32 `json:"unhealthyThreshold,omitempty"`

	// StatusCodes are the answers that pass an HTTP or HTTPS check. Zero
	// means the kubelet's, 200 to 399.
	StatusCodes Range `json:"statusCodes,omitzero"`
}

// Validate reports the first thing that is wrong with c, as an error matching
// [ErrInvalid]. An HTTP or HTTPS check must state its path: "/" is never
// guessed.
func (c Check) Validate() error {
	if fault := cmp.Or(c.requestFault(), c.numberFault()); fault != "" {
		return fmt.Errorf("%w: %s", ErrInvalid, fault)
	}
	return nil
}

func (c Check) requestFault() string {
	switch {
	case !c.Protocol.IsHTTP() && c.Protocol != TCP && c.Protocol != GRPC:
		return fmt.Sprintf("protocol %q is none of HTTP, HTTPS, TCP and GRPC", c.Protocol)
	case c.Protocol != GRPC && c.Service != "":
		return fmt.Sprintf("service is for GRPC only, not for %s; remove it", c.Protocol)
	case !c.Protocol.IsHTTP() && (c.Path != "" || c.Host != "" || c.StatusCodes != Range{}):
		return fmt.Sprintf("path, host and statusCodes are for HTTP and HTTPS only, not for %s; remove them", c.Protocol)
	case !c.Protocol.IsHTTP():
		return ""
	case !strings.HasPrefix(c.Path, "/"):
		return fmt.Sprintf("path %q must start with /", c.Path)
	case !validPath(c.Path):
		return "path must be a URL path with an optional query; percent-encode spaces, %, # and anything that is not printable ASCII"
	case !validHost(c.Host):
		return "host must be a hostname or an IP address, with an optional port"
	}
	return ""
}

func (c Check) numberFault() string {
	codes := c.StatusCodes
	switch {
	case c.Port < 0 || c.Port > maxPort:
		return fmt.Sprintf("port %d is not between 1 and %d", c.Port, maxPort)
	case min(c.IntervalSeconds, c.TimeoutSeconds, c.HealthyThreshold, c.UnhealthyThreshold) < 0:
		return "interval, timeout and thresholds must not be negative"
	case codes != Range{} && (codes.Min < 200 || codes.Max > 599 || codes.Min > codes.Max):
		return fmt.Sprintf("statusCodes from %d to %d are not a range within 200 to 599", codes.Min, codes.Max)
	}
	return ""
}

// String describes the request, as in "HTTP :8080/ready". It leaves out the
// Host and the query, which may be confidential, and the timings.
func (c Check) String() string {
	if c.Protocol == "" {
		return "none"
	}
	path, _, _ := strings.Cut(c.Path, "?")
	where := path
	if c.Port != 0 {
		where = fmt.Sprintf(":%d%s", c.Port, path)
	}
	if c.Service != "" {
		where += fmt.Sprintf(" service %q", c.Service)
	}
	return strings.TrimSpace(string(c.Protocol) + " " + strings.TrimSpace(where))
}

// withDefaults fills in the kubelet's defaults.
func (c Check) withDefaults() Check {
	c.IntervalSeconds = cmp.Or(max(c.IntervalSeconds, 0), defaultInterval)
	c.TimeoutSeconds = cmp.Or(max(c.TimeoutSeconds, 0), defaultTimeout)
	c.HealthyThreshold = cmp.Or(max(c.HealthyThreshold, 0), defaultHealthy)
	c.UnhealthyThreshold = cmp.Or(max(c.UnhealthyThreshold, 0), defaultUnhealthy)
	if c.Protocol.IsHTTP() {
		c.StatusCodes = cmp.Or(c.StatusCodes, Range{firstPassingCode, lastPassingCode})
	}
	return c
}

// connectOnly returns a TCP check of port with the timings of c.
func (c Check) connectOnly(port int32) Check {
	return Check{Protocol: TCP, Port: port}.withTimingsOf(c)
}

func (c Check) withTimingsOf(other Check) Check {
	c.IntervalSeconds, c.TimeoutSeconds = other.IntervalSeconds, other.TimeoutSeconds
	c.HealthyThreshold, c.UnhealthyThreshold = other.HealthyThreshold, other.UnhealthyThreshold
	return c
}

func validPath(path string) bool {
	if strings.ContainsFunc(path, func(r rune) bool { return r <= ' ' || r > '~' || r == '#' }) {
		return false
	}
	_, err := url.ParseRequestURI(path)
	return err == nil
}

func validHost(host string) bool {
	return !strings.ContainsFunc(host, func(r rune) bool {
		return !isAlphanumeric(r) && !strings.ContainsRune("-._:[]", r)
	})
}

func isAlphanumeric(r rune) bool {
	return 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9'
}
