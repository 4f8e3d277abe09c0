package gcetarget

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"strconv"

	"github.com/lbkit/lbkit/expose"
	"github.com/lbkit/lbkit/internal/annotation"
	"github.com/lbkit/lbkit/internal/targetkit"
)

// Values of keys, and of spec.loadBalancerClass and spec.gatewayClassName.
const (
	typeInternal = "Internal"
	typeExternal = "External"
	enabled      = "enabled"

	l4ClassPrefix         = "networking.gke.io/"
	l4ClassInternal       = l4ClassPrefix + "l4-regional-internal"
	l4ClassExternal       = l4ClassPrefix + "l4-regional-external"
	l4ClassInternalLegacy = l4ClassInternal + "-legacy"
	l4ClassExternalLegacy = l4ClassExternal + "-legacy"
	l4ClassStandaloneNEG  = l4ClassPrefix + "standalone-passthrough-lb-neg"

	ingressClassGlobal   = "gce"
	ingressClassInternal = "gce-internal"
	ingressClassRegional = "gce-regional-external"

	gatewayClassPrefix   = "gke-l7-"
	gatewayClassGlobal   = gatewayClassPrefix + "global-external-managed"
	gatewayClassInternal = gatewayClassPrefix + "rilb"

	// preSharedOption is a key of a Gateway listener's tls.options.
	preSharedOption = "networking.gke.io/pre-shared-certs"
)

var table = annotation.NewTable("GKE's load balancer controller",
	"networking.gke.io/", "cloud.google.com/", "kubernetes.io/ingress.", "ingress.gcp.kubernetes.io/")

var (
	onIngress    = annotation.On("Ingress")
	onGateway    = annotation.On("Gateway")
	movesAddress = annotation.Edit(expose.ChangesAddress)

	resourceName = annotation.Pattern(
		"the name of a Compute Engine resource, not an IP address or a path: up to 63 lower-case letters, digits and hyphens, a letter first",
		`[a-z]([-a-z0-9]{0,61}[a-z0-9])?`)
	balancerTypes = annotation.Enum(typeInternal, "internal", typeExternal, "external")
)

// Keys of a Service of type LoadBalancer.
var (
	balancerType    = annotation.Add(table, "networking.gke.io/load-balancer-type", balancerTypes, movesAddress)
	oldBalancerType = annotation.Add(table, "cloud.google.com/load-balancer-type", balancerTypes, movesAddress)
	backendService  = annotation.Add(table, "cloud.google.com/l4-rbs", annotation.Enum(enabled))
	networkTier     = annotation.Add(table, "cloud.google.com/network-tier", annotation.Enum(Premium, Standard), movesAddress)
	addressNames    = annotation.Add(table, "networking.gke.io/load-balancer-ip-addresses", annotation.TrimmedList(resourceName).Where(onePerFamily), movesAddress)
	subnet          = annotation.Add(table, "networking.gke.io/load-balancer-subnet", resourceName.OrEmpty(), movesAddress)
	internalSubnet  = annotation.Add(table, "networking.gke.io/internal-load-balancer-subnet", resourceName.OrEmpty(), movesAddress)
	globalAccess    = annotation.Add(table, "networking.gke.io/internal-load-balancer-allow-global-access", annotation.ExactBool())

	_ = annotation.Add(table, "networking.gke.io/ip-collection-v6", annotation.Text(), movesAddress)
	_ = annotation.Add(table, "networking.gke.io/custom-forwarding-rule", annotation.Text(), movesAddress)
	_ = annotation.Add(table, "networking.gke.io/weighted-load-balancing", annotation.Enum("pods-per-node"))
	_ = annotation.Add(table, "networking.gke.io/l4-strong-session-affinity", annotation.Enum(enabled))
	_ = annotation.Add(table, "networking.gke.io/l4lb-config", annotation.NonEmpty())
	_ = annotation.Add(table, "cloud.google.com/load-balancer-resource-labels", annotation.Pairs())
	_ = annotation.Add(table, "alpha.cloud.google.com/load-balancer-backend-share", annotation.ExactBool(), annotation.Edit(expose.Disruptive))
	_ = annotation.Add(table, "cloud.google.com/load-balancer-backend-share", annotation.ExactBool(), annotation.Edit(expose.Disruptive))
	_ = annotation.Add(table, "service.beta.kubernetes.io/load-balancer-source-ranges", targetkit.FullList(annotation.CIDR()), annotation.Edit(expose.Disruptive))
)

// Keys of a Service behind an Ingress or Gateway.
var (
	neg              = annotation.Add(table, "cloud.google.com/neg", annotation.JSON[negSetting](), annotation.Edit(expose.Disruptive))
	backendConfig    = annotation.Add(table, "cloud.google.com/backend-config", backendConfigSyntax)
	oldBackendConfig = annotation.Add(table, "beta.cloud.google.com/backend-config", backendConfigSyntax)
	appProtocols     = annotation.Add(table, "cloud.google.com/app-protocols", appProtocolSyntax, annotation.Edit(expose.Disruptive))
	oldAppProtocols  = annotation.Add(table, "service.alpha.kubernetes.io/app-protocols", appProtocolSyntax, annotation.Edit(expose.Disruptive))

	_ = annotation.Add(table, "networking.gke.io/app-protocols", annotation.Text(), annotation.Ignored(
		"It is a MultiClusterService's key. Behind an Ingress use cloud.google.com/app-protocols, and behind a Gateway the port's appProtocol."))
	_ = annotation.Add(table, "networking.gke.io/transparent-health-checker", annotation.JSON[struct{ Enabled bool }]())
	_ = annotation.Add(table, "networking.gke.io/max-rate-per-endpoint", number("a number that is not negative", math.Inf(1)))
	_ = annotation.Add(table, "networking.gke.io/capacity-scaler", number("a number from 0 to 1", 1))

	backendConfigSyntax = annotation.JSON[backendConfigs]().Where(backendConfigs.validate)
	appProtocolSyntax   = annotation.JSON[map[string]string]().Where(knownProtocols)
)

// Keys of an Ingress.
var (
	ingressClass        = annotation.Add(table, "kubernetes.io/ingress.class", annotation.Text(), onIngress, annotation.Edit(expose.NeedsRecreate))
	allowHTTP           = annotation.Add(table, "kubernetes.io/ingress.allow-http", annotation.Bool(), onIngress)
	globalAddress       = annotation.Add(table, "kubernetes.io/ingress.global-static-ip-name", resourceName.OrEmpty(), onIngress, movesAddress)
	regionalAddress     = annotation.Add(table, "kubernetes.io/ingress.regional-static-ip-name", resourceName.OrEmpty(), onIngress, movesAddress)
	preSharedCerts      = annotation.Add(table, "ingress.gcp.kubernetes.io/pre-shared-cert", annotation.TrimmedList(resourceName), onIngress)
	managedCertificates = annotation.Add(table, "networking.gke.io/managed-certificates", annotation.TrimmedList(annotation.Hostname()), onIngress)

	_ = annotation.Add(table, "networking.gke.io/v1beta1.FrontendConfig", annotation.Text(), onIngress)
	_ = annotation.Add(table, "networking.gke.io/suppress-firewall-xpn-error", annotation.Bool(), onIngress)
)

// Keys of a Gateway.
var certificateMap = annotation.Add(table, "networking.gke.io/certmap", annotation.NonEmpty(), onGateway)

// Keys that the controllers write, and that a dump of a cluster therefore holds.
var (
	_ = written("Service", "cloud.google.com/neg-status", "networking.gke.io/backend-service", "networking.gke.io/target-pool")
	_ = written("Ingress", "ingress.gcp.kubernetes.io/instance-groups")
	_ = written("Gateway",
		"networking.gke.io/addresses", "networking.gke.io/backend-services", "networking.gke.io/firewalls",
		"networking.gke.io/forwarding-rules", "networking.gke.io/health-checks", "networking.gke.io/last-reconcile-time",
		"networking.gke.io/lb-{name}-extensions", "networking.gke.io/ssl-certificates", "networking.gke.io/target-proxies",
		"networking.gke.io/target-{name}-proxies", "networking.gke.io/url-maps", "networking.gke.io/wasm-{name}")
)

func written(kind string, keys ...string) []string {
	for _, key := range keys {
		annotation.Add(table, key, annotation.Text(), annotation.On(kind))
	}
	return keys
}

type negSetting struct {
	Ingress      bool                            `json:"ingress"`
	ExposedPorts map[int32]struct{ Name string } `json:"exposed_ports,omitempty"`
}

// backendConfigs names the BackendConfig of each port of a Service.
type backendConfigs struct {
	Default string            `json:"default,omitempty"`
	Ports   map[string]string `json:"ports,omitempty"`
}

// ofPort returns the name of a port's BackendConfig, or "".
func (b backendConfigs) ofPort(name string, number int32) string {
	return cmp.Or(b.Ports[name], b.Ports[strconv.Itoa(int(number))], b.Default)
}

func (b backendConfigs) validate() error {
	if b.Default == "" && len(b.Ports) == 0 {
		return errors.New(`want a BackendConfig's name under "default" or "ports"`)
	}
	return nil
}

func knownProtocols(byPort map[string]string) error {
	for _, protocol := range byPort {
		if !isProxyProtocol(protocol) {
			return errors.New("want HTTP, HTTPS or HTTP2, in capitals, for each port")
		}
	}
	return nil
}

func isProxyProtocol(p string) bool { return p == "HTTP" || p == "HTTPS" || p == "HTTP2" }

func onePerFamily(names []string) error {
	if len(names) > 2 {
		return fmt.Errorf("want one IPv4 and one IPv6 address at most; the controller reads the first two of these %d", len(names))
	}
	return nil
}

func number(want string, most float64) annotation.Syntax[string] {
	return annotation.TextIf(want, func(s string) bool {
		n, err := strconv.ParseFloat(s, 64)
		return err == nil && n >= 0 && n <= most
	})
}
