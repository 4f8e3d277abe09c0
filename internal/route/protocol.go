package route

import (
	"strings"

	"github.com/lbkit/lbkit/healthprobe"
)

// Protocol is what an HTTP proxy must speak to pods.
type Protocol struct{ TLS, HTTP2 bool }

// ProtocolOf reads a port's protocol from its check and its appProtocol, and
// reports whether either tells. A check of the traffic port decides about TLS,
// because it is tried on the pods, and an appProtocol is only declared.
func ProtocolOf(r healthprobe.Result, appProtocol string) (_ Protocol, known bool) {
	declared, known := declaredProtocol(appProtocol)
	switch {
	case !r.OnTrafficPort():
	case r.Check.Protocol == healthprobe.GRPC:
		return Protocol{HTTP2: true}, true
	case r.Check.Protocol.IsHTTP():
		if tls := r.Check.Protocol == healthprobe.HTTPS; tls != declared.TLS {
			return Protocol{TLS: tls}, true
		}
		known = true
	}
	return declared, known
}

func declaredProtocol(appProtocol string) (_ Protocol, known bool) {
	// Google's HTTP2 is over TLS. Istio's http2 and grpc may be either.
	if appProtocol == "HTTP2" {
		return Protocol{TLS: true, HTTP2: true}, true
	}
	switch strings.ToLower(appProtocol) {
	case "http", "kubernetes.io/ws":
		return Protocol{}, true
	case "https", "kubernetes.io/wss":
		return Protocol{TLS: true}, true
	case "kubernetes.io/h2c":
		return Protocol{HTTP2: true}, true
	}
	return Protocol{}, false
}
