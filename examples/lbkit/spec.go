package main

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"

	"github.com/lbkit/lbkit/expose"
	"github.com/lbkit/lbkit/internal/manifest"
)

// specFlags give a Spec: as a file, or as a Service and the commonest wishes.
type specFlags struct {
	file, service string

	spec     expose.Spec // what the flags set directly
	internal bool
	ports    []int32
	static   expose.StaticIP
	dns      expose.DNS
}

// bind adds the flags that need no cloud.
func (s *specFlags) bind(cmd *cobra.Command, nameDefault string) {
	f := cmd.Flags()
	f.StringVar(&s.file, "spec", "", "`path` of a Spec in YAML or JSON, or - for standard input")
	addWishes(cmd, func(f *pflag.FlagSet) {
		f.StringVar(&s.service, "service", "", "`name`, or namespace/name, of the Service whose pods and ports to expose")
		f.StringVar(&s.spec.Name, "name", "", "`name` of the exposure and its Service (default: "+nameDefault+")")
		f.BoolVar(&s.internal, "internal", false, "reachable only from the private network")
		f.Int32SliceVar(&s.ports, "port", nil, "expose only these TCP `ports`")
		f.BoolVar(&s.spec.ProxyProtocol, "proxy-protocol", false, "send the PROXY header on every port")
		f.Func("traffic-policy", "external traffic `policy`: Cluster or Local", func(text string) (err error) {
			s.spec.TrafficPolicy, err = oneOf(text, corev1.ServiceExternalTrafficPolicyCluster, corev1.ServiceExternalTrafficPolicyLocal)
			return err
		})
		f.Func("ip-family", "IP `families`: IPv4, IPv6 or both", appendTo(&s.spec.IPFamilies, func(text string) (corev1.IPFamily, error) {
			return oneOf(text, corev1.IPv4Protocol, corev1.IPv6Protocol)
		}))
		f.Func("source-range", "admit only clients in these `CIDRs`", appendTo(&s.spec.SourceRanges, netip.ParsePrefix))
	})
}

// bindCloud adds the flags that need a cluster or a cloud.
func (s *specFlags) bindCloud(cmd *cobra.Command) {
	addWishes(cmd, func(f *pflag.FlagSet) {
		f.BoolVar(&s.spec.Adopt, "adopt", false, "add to the LoadBalancer Service itself, and make no new one")
		f.StringVar(&s.static.Reserve, "reserve-ip", "", "reserve a static IP under this `name`")
		f.Func("ip", "borrow the static IPs with these `addresses`", appendTo(&s.static.Addresses, netip.ParseAddr))
		f.StringSliceVar(&s.static.IDs, "ip-id", nil, "borrow the static IPs with these `IDs`")
		f.Func("dns-label", "the address's `label` under the cloud's own domain; empty clears it", func(text string) error {
			s.dns.Label = &text
			return nil
		})
		f.StringSliceVar(&s.dns.Names, "dns-name", nil, "`names` in your own zones to point at the load balancer")
		f.BoolVar(&s.spec.Gates.Healthy, "healthy", false, "count as ready only once the cloud reports a healthy backend on each port")
	})
	cmd.MarkFlagsMutuallyExclusive("adopt", "name")
	cmd.MarkFlagsMutuallyExclusive("adopt", "port")
	cmd.MarkFlagsMutuallyExclusive("reserve-ip", "ip", "ip-id")
}

// addWishes adds flags that say what a spec file would say, and so exclude one.
func addWishes(cmd *cobra.Command, define func(*pflag.FlagSet)) {
	var wishes pflag.FlagSet
	define(&wishes)
	cmd.Flags().AddFlagSet(&wishes)
	wishes.VisitAll(func(f *pflag.Flag) { cmd.MarkFlagsMutuallyExclusive("spec", f.Name) })
}

// appendTo reads a flag that may be repeated, and may hold a list with commas.
func appendTo[T any](list *[]T, parse func(string) (T, error)) func(string) error {
	return func(text string) error {
		for item := range strings.SplitSeq(text, ",") {
			value, err := parse(strings.TrimSpace(item))
			if err != nil {
				return err
			}
			*list = append(*list, value)
		}
		return nil
	}
}

// oneOf returns the choice that text spells, whatever its case and hyphens.
func oneOf[T any](text string, choices ...T) (choice T, err error) {
	for _, c := range choices {
		if strings.EqualFold(strings.ReplaceAll(text, "-", ""), fmt.Sprint(c)) {
			return c, nil
		}
	}
	return choice, fmt.Errorf("use one of %v", choices)
}

// forService returns the Spec that the flags give for a Service.
func (s *specFlags) forService(namespace, service, defaultName string) expose.Spec {
	spec := s.spec
	spec.Namespace, spec.Name, spec.From, spec.Scope = namespace, cmp.Or(spec.Name, defaultName), service, expose.Public
	if spec.Adopt {
		spec.Name, spec.From = service, ""
	}
	if s.internal {
		spec.Scope = expose.Internal
	}
	for _, port := range s.ports {
		spec.Ports = append(spec.Ports, expose.Port{Port: port})
	}
	if s.static.Reserve != "" || len(s.static.Addresses)+len(s.static.IDs) > 0 {
		spec.StaticIP = &s.static
	}
	if s.dns.Label != nil || len(s.dns.Names) > 0 {
		spec.DNS = &s.dns
	}
	return spec
}

// readSpec reads a spec file. One that names no namespace is put in fallback,
// unless --namespace is set.
func (a *app) readSpec(path, fallback string) (spec expose.Spec, err error) {
	if path == "-" && slices.Contains(a.files, "-") {
		return spec, usagef("standard input can serve --spec or -f, not both")
	}
	files, err := manifest.Load([]string{path}, a.stdin)
	if err != nil {
		return spec, err
	}
	if len(files) != 1 {
		return spec, usagef("--spec %q holds %d files; name one", path, len(files))
	}
	if err := manifest.ReadStrict(files[0], &spec); err != nil {
		return spec, err
	}
	if spec.Namespace != "" && a.namespace != "" && spec.Namespace != a.namespace {
		return spec, usagef("the spec is for namespace %q, but --namespace is %q", spec.Namespace, a.namespace)
	}
	spec.Namespace = cmp.Or(spec.Namespace, a.namespace, fallback)
	return spec, nil
}

// chooseService returns the Service that --service names, or else the only one.
func (a *app) chooseService(set *manifest.Set, ref string) (*corev1.Service, error) {
	services := manifest.All[corev1.Service](set)
	switch {
	case ref != "":
		return onlyNamed(a, "Service", ref, services)
	case len(services) == 1:
		return services[0], nil
	case len(services) == 0:
		return nil, usagef("the input has no Service; add one with -f, or give a selector in a --spec")
	}
	return nil, usagef("the input has %d Services; choose one with --service, or give a --spec", len(services))
}

// findService returns a Service of the input, or nil.
func findService(set *manifest.Set, namespace, name string) *corev1.Service {
	if o := set.Find("Service", namespace, name); o != nil {
		svc, _ := o.Typed.(*corev1.Service)
		return svc
	}
	return nil
}
