package hetznertarget

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/lbkit/lbkit/expose"
	"github.com/lbkit/lbkit/healthprobe"
	"github.com/lbkit/lbkit/internal/annotation"
	"github.com/lbkit/lbkit/providers/hetzner/internal/shared"
)

func (t target) Render(in expose.Input) (expose.Objects, error) {
	if err := checkHandover(in); err != nil {
		return expose.Objects{}, err
	}
	in.Spec.IPFamilies = askedFamilies(in)
	a := map[string]string{}
	t.renderBalancer(a, in)
	t.renderAddresses(a, in)
	renderListeners(a, in)
	if len(in.Checks) > 0 {
		if why := shared.Oversized(in.Checks[0].Check); why != "" {
			return expose.Objects{}, hetzner.Unsupported("the health check: %s; give the port another check", why)
		}
		renderCheck(a, in.Checks[0].Check, liveAnnotations(in))
	}
	// The load balancer speaks IPv4 to the nodes, whatever its clients speak.
	return expose.Objects{Annotations: a, SingleStack: true}, nil
}

// checkHandover refuses to name our load balancer in a Service that already has
// another: the controller would try to rename that one, and never switch.
func checkHandover(in expose.Input) error {
	b, live := in.Prepared.Balancer, in.Live
	if !running(in) || expose.MarkFromTags(live.Labels) == in.Mark() {
		return nil
	}
	if b == nil && (in.Spec.StaticIP == nil || namesAddresses(live.Annotations, in.Prepared.Addresses)) ||
		b != nil && slices.Contains([]string{b.Name, balancerName(in.Mark())}, name.Or(live.Annotations, "")) {
		return nil
	}
	return fmt.Errorf("giving Service %s the prepared addresses %w: the controller has already made it one, and never switches; "+
		"delete the Service and install it again, or use adopt and do without a staticIP", in.Spec.Key(), expose.ErrNeedsRecreate)
}

// primaryIPKey returns the annotation by which the controller takes a Primary IP.
func primaryIPKey(address expose.Address) annotation.Key[string] {
	if address.Addr.Is6() {
		return primaryIPv6
	}
	return primaryIPv4
}

func namesAddresses(a map[string]string, addresses []expose.Address) bool {
	return !slices.ContainsFunc(addresses, func(address expose.Address) bool { return primaryIPKey(address).Or(a, "") != address.ID })
}

func (t target) renderBalancer(a map[string]string, in expose.Input) {
	if b := in.Prepared.Balancer; b != nil {
		name.Set(a, b.Name)
		size.Set(a, cmp.Or(t.size(in), shared.DefaultType))
	} else if t.config.Type != "" {
		size.Set(a, t.config.Type)
	}
	if t.config.Location != "" && !in.Spec.Adopt {
		location.Set(a, t.config.Location)
	}
}

func (t target) renderAddresses(a map[string]string, in expose.Input) {
	internal := in.Spec.Scope == expose.Internal
	disablePublic.Set(a, internal)
	if internal && !disablePrivate.In(in.Spec.Annotations) { // Under IPVS the caller must hide the address.
		disablePrivate.Set(a, false)
	}
	if in.Prepared.Balancer == nil { // The controller makes the load balancer.
		for _, address := range in.Prepared.Addresses {
			primaryIPKey(address).Set(a, address.ID)
		}
	}
	if internal || t.config.UsePrivateIP {
		usePrivateIP.Set(a, true)
	}
	// A load balancer that is not ours keeps its IPv6 address unless the Spec speaks.
	if len(in.Spec.IPFamilies) > 0 || in.Prepared.Balancer != nil {
		ipv6Disabled.Set(a, !wantsIPv6(in.Spec))
	}
	if t.config.HostnameInStatus && in.Spec.DNS != nil {
		names := in.Spec.DNS.Names
		if i := slices.IndexFunc(names, func(n string) bool { return !strings.HasPrefix(n, "*") }); i >= 0 {
			hostname.Set(a, names[i])
		}
	}
}

func renderListeners(a map[string]string, in expose.Input) {
	// Without this key the controller sends no change, and PROXY would stay on.
	proxyProtocol.Set(a, in.Spec.ProxyProtocol)

	// Without the protocol key it does send tcp, so that key is written only
	// where TLS depends on it, and is otherwise the caller's to choose.
	i := slices.IndexFunc(in.Spec.Ports, func(p expose.Port) bool { return p.TLS != nil })
	if i < 0 {
		return
	}
	port := in.Spec.Ports[i]
	if !endsAtBalancer(port) {
		protocol.Set(a, tcp)
		return
	}
	protocol.Set(a, https)
	// On a Service that someone else installs, only this knows to turn it off. It may be
	// the installer's own setting, unless Mutate lists it or the Spec has InstalledAs.
	installed := in.Live != nil && (in.Spec.InstalledAs != "" || strings.Contains(in.Live.Annotations["lbkit/merged"], redirectHTTP.Name()))
	if port.TLS.RedirectHTTP || installed && redirectHTTP.In(in.Live.Annotations) && !redirectHTTP.In(in.Spec.Annotations) {
		redirectHTTP.Set(a, port.TLS.RedirectHTTP)
	}
	certificateType.Set(a, uploaded)
	certificates.Set(a, []string{cmp.Or(in.Prepared.Certificates[port.Port].ID, port.TLS.Certificate)})
}

// renderCheck writes no port, so that each listener checks its own node port.
func renderCheck(a map[string]string, c healthprobe.Check, live map[string]string) {
	checkProtocol.Set(a, tcp)
	checkInterval.Set(a, time.Duration(c.IntervalSeconds)*time.Second)
	checkTimeout.Set(a, time.Duration(c.TimeoutSeconds)*time.Second)
	checkRetries.Set(a, c.UnhealthyThreshold)
	if !c.Protocol.IsHTTP() {
		return
	}
	checkProtocol.Set(a, http)
	checkTLS.Set(a, c.Protocol == healthprobe.HTTPS)
	checkPath.Set(a, c.Path)
	checkCodes.Set(a, shared.StatusCodes(c.StatusCodes))
	// Only an empty value clears a Host header that was once sent.
	if c.Host != "" || checkDomain.In(live) {
		checkDomain.Set(a, c.Host)
	}
}
