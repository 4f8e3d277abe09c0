package lint

import "github.com/lbkit/lbkit/healthprobe"

// Rules is the optional interface by which an expose.Target adds what it knows
// about its controller.
type Rules interface {
	// Lint is called once for each object in the input, of whatever kind, and
	// must not change it. For an object that is not its controller's business it
	// returns the zero Report.
	Lint(obj *Object) Report
}

// A Report is a target's view of one object.
type Report struct {
	Findings []Finding
	// Listeners describe the load balancer that the object gives rise to. This
	// package compares them with the pods, and reports TLSNotTerminated,
	// BackendProtocolMismatch and HealthCheckMismatch.
	Listeners []Listener
}

// A Listener says what the load balancer does with one port of a Service.
type Listener struct {
	// Backend is the Service behind an Ingress or a route. It is nil when the
	// object is itself the Service.
	Backend *Object
	// Port is the number of a TCP port of that Service.
	Port int32

	// EndsTLS is true if the load balancer decrypts what clients send, or is an
	// HTTP proxy. It is false if bytes pass through untouched.
	EndsTLS bool
	// StartsTLS is true if the load balancer itself speaks TLS to the pods.
	StartsTLS bool
	// SendsProxy is true if connections to the pods start with a PROXY header.
	SendsProxy bool
	// TLSFix is how to serve TLS on this target when the pods do not.
	TLSFix Fix

	// Check is what the load balancer will ask the pods, with the controller's
	// defaults filled in. It is nil if it checks nodes, or if that is unknown.
	Check *Check
}

// A Check is a load balancer's health check, as far as it reaches a pod.
type Check struct {
	Protocol healthprobe.Protocol
	// Path and Host are those of an HTTP or HTTPS request; Host is empty if
	// the load balancer sends its own.
	Path, Host string
	// ServicePort is set if the check goes through another port of the Service,
	// and ContainerPort if it goes straight to a port of the pod. With neither
	// it goes where the traffic goes.
	ServicePort, ContainerPort int32
	// Lenient is true if answers from 400 to 499 count as healthy, so that a
	// wrong path does no harm.
	Lenient bool

	// At is the setting to blame. The zero Place stands for the Service's port.
	At Place
	// Fix makes the check agree with the readiness probe, or else makes it TCP.
	Fix Fix
}
