package hetznertarget

import (
	"errors"
	"net/netip"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/lbkit/lbkit/expose"
	"github.com/lbkit/lbkit/healthprobe"
)

type words = map[string]string

// keys puts the controller's prefix before each key.
func keys(short words) words {
	full := words{}
	for key, value := range short {
		full["load-balancer.hetzner.cloud/"+key] = value
	}
	return full
}

func live(short words) *corev1.Service {
	return &corev1.Service{ObjectMeta: metav1.ObjectMeta{Annotations: keys(short)}}
}

func ports(n int) (all []expose.Port) {
	for i := range n {
		all = append(all, expose.Port{Port: int32(80 + i), Protocol: corev1.ProtocolTCP})
	}
	return all
}

func input(edit func(*expose.Input)) expose.Input {
	in := expose.Input{Owner: "prod", Spec: expose.Spec{Namespace: "shop", Name: "web", Scope: expose.Public, Ports: ports(1)}}
	if edit != nil {
		edit(&in)
	}
	return in
}

var dualStack = []corev1.IPFamily{corev1.IPv4Protocol, corev1.IPv6Protocol}

func secret(name string) *expose.TLS { return &expose.TLS{At: expose.AtLoadBalancer, Secret: name} }

func TestValidateRefuses(t *testing.T) {
	type in = expose.Input
	reserve := &expose.StaticIP{Reserve: "ip"}
	tests := []struct {
		name string
		edit func(*in)
		says string
	}{
		{"UDP", func(in *in) { in.Spec.Ports[0].Protocol = corev1.ProtocolUDP }, "UDP port 80"},
		{"SCTP", func(in *in) { in.Spec.Ports[0].Protocol = corev1.ProtocolSCTP }, "SCTP port 80"},
		{"source ranges", func(in *in) { in.Spec.SourceRanges = []netip.Prefix{netip.MustParsePrefix("192.0.2.0/24")} }, "admit everyone"},
		{"six ports", func(in *in) { in.Spec.Ports = ports(6) }, `Config.Type to "lb21"`},
		{"more ports than any type has", func(in *in) { in.Spec.Ports = ports(31) }, "; split the ports"},
		{"a label", func(in *in) { in.Spec.DNS = &expose.DNS{Label: new("shop")} }, "dns.names"},
		{"IPv6 alone", func(in *in) { in.Spec.IPFamilies = dualStack[1:] }, "both families"},
		{"private IPv6", func(in *in) { in.Spec.IPFamilies, in.Spec.Scope = dualStack, expose.Internal }, "IPv4 only"},
		{"a private static IP", func(in *in) { in.Spec.StaticIP, in.Spec.Scope = reserve, expose.Internal }, "private-ipv4"},
		{"a static IP for an adopted Service", func(in *in) { in.Spec.StaticIP, in.Spec.Adopt = reserve, true }, "use from"},
		{"another controller's Service", func(in *in) {
			in.Spec.Adopt, in.Live = true, &corev1.Service{Spec: corev1.ServiceSpec{LoadBalancerClass: new("example.com/lb")}}
		}, "example.com/lb"},
		{"TLS beside a plain port", func(in *in) { in.Spec.Ports = ports(2); in.Spec.Ports[1].TLS = secret("a") }, "port 81 but not on port 80"},
		{"two certificates", func(in *in) {
			in.Spec.Ports = ports(2)
			in.Spec.Ports[0].TLS, in.Spec.Ports[1].TLS = secret("a"), secret("b")
		}, "share their certificates"},
		{"a redirect to another port", func(in *in) {
			in.Spec.Ports[0].Port, in.Spec.Ports[0].TLS = 8443, &expose.TLS{At: expose.AtLoadBalancer, Secret: "a", RedirectHTTP: true}
		}, "port 443 alone"},
		{"a Primary IP on an internal load balancer", func(in *in) {
			in.Spec.Adopt, in.Spec.Scope, in.Spec.Annotations = true, expose.Internal, keys(words{"public-net-ipv4": "7"})
		}, "without a public interface"},
		{"a redirect on a taken port", func(in *in) {
			in.Spec.Ports[0].TLS, in.Spec.Annotations = secret("a"), keys(words{"http-redirect-http": "true"})
		}, "takes that port"},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			_, err := New(Config{}).Validate(input(tt.edit))
			if !errors.Is(err, expose.ErrUnsupported) || !strings.Contains(err.Error(), tt.says) {
				t.Errorf("Validate = %v; want ErrUnsupported and %q", err, tt.says)
			}
		})
	}
}

func TestValidateSettings(t *testing.T) {
	six := func(in *expose.Input) { in.Spec.Ports = ports(6) }
	tests := []struct {
		name   string
		config Config
		edit   func(*expose.Input)
		want   error
	}{
		{"a type with room", Config{Type: "lb21"}, six, nil},
		{"a type that is newer than we are", Config{Type: "lb41"}, six, nil},
		{"the live Service's type", Config{}, func(in *expose.Input) { six(in); in.Live = live(words{"type": "lb21"}) }, nil},
		{"a running Service on the cluster's default type", Config{}, func(in *expose.Input) {
			six(in)
			in.Live = &corev1.Service{}
			for _, p := range in.Spec.Ports {
				in.Live.Spec.Ports = append(in.Live.Spec.Ports, corev1.ServicePort{Port: p.Port})
			}
			in.Live.Status.LoadBalancer.Ingress = []corev1.LoadBalancerIngress{{IP: "192.0.2.1"}}
		}, nil},
		{"a server type", Config{Type: "cx22"}, nil, expose.ErrInvalid},
		{"a datacenter", Config{Location: "fsn1-dc14"}, nil, expose.ErrInvalid},
		{"a short-lived cookie", Config{}, func(in *expose.Input) { in.Spec.Annotations = keys(words{"http-cookie-lifetime": "10s"}) }, expose.ErrInvalid},
		{"a long path", Config{}, func(in *expose.Input) {
			in.Spec.Annotations = keys(words{"health-check-http-path": strings.Repeat("/a", 129)})
		}, expose.ErrInvalid},
		{"a bad annotation", Config{}, func(in *expose.Input) { in.Spec.Annotations = keys(words{"http-timeout-idle": "60"}) }, expose.ErrInvalid},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			if _, err := New(tt.config).Validate(input(tt.edit)); !errors.Is(err, tt.want) {
				t.Errorf("Validate = %v; want %v", err, tt.want)
			}
		})
	}
}

// The names are stored in users' projects, and must never change.
func TestNeeds(t *testing.T) {
	got, err := New(Config{}).Validate(input(func(in *expose.Input) {
		in.Spec.StaticIP, in.Spec.IPFamilies, in.Spec.Ports[0].TLS = &expose.StaticIP{Reserve: "edge"}, dualStack, secret("a")
	}))
	want := expose.Needs{
		Addresses: []expose.AddressRequest{{Name: "edge", Family: corev1.IPv4Protocol}, {Name: "edge-ipv6", Family: corev1.IPv6Protocol}},
		Balancer:  "lbkit-shop-web-63bb647e76dc9d3c", Certificates: true,
	}
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Errorf("Validate: %v (-want +got):\n%s", err, diff)
	}
	if got, _ := New(Config{}).Validate(input(func(in *expose.Input) { in.Spec.Adopt = true })); got.Balancer != "" {
		t.Errorf("an adopted Service needs load balancer %q; want none", got.Balancer)
	}
}

func TestBalancerNamesDiffer(t *testing.T) {
	long := strings.Repeat("x", 39)
	seen := map[string]expose.Mark{}
	for _, m := range [][3]string{{"a", "b-c", "d"}, {"a", "b", "c-d"}, {"z", "b", "c-d"}, {"a", long, long + "1"}, {"a", long, long + "2"}} {
		mark := expose.Mark{Owner: m[0], Namespace: m[1], Name: m[2]}
		got := balancerName(mark)
		if other, ok := seen[got]; ok || len(validation.IsDNS1123Label(got)) > 0 {
			t.Errorf("name of %v is %q, which is no DNS label or also that of %v", mark, got, other)
		}
		seen[got] = mark
	}
}

func TestRender(t *testing.T) {
	type in = expose.Input
	check := func(c healthprobe.Check) []healthprobe.Result {
		c.IntervalSeconds, c.TimeoutSeconds, c.UnhealthyThreshold = 10, 2, 4
		return []healthprobe.Result{{Check: c}}
	}
	tests := []struct {
		name   string
		config Config
		edit   func(*in)
		// want is what is written besides the two switches that always are.
		want words
	}{
		{"nothing prepared", Config{}, nil, words{}},
		{"our load balancer", Config{Location: "hel1", UsePrivateIP: true}, func(in *in) {
			in.Prepared.Balancer = &expose.Balancer{Resource: expose.Resource{Name: "lb"}}
		}, words{"name": "lb", "type": "lb11", "location": "hel1", "ipv6-disabled": "true", "use-private-ip": "true"}},
		{"the controller's load balancer, on our addresses", Config{}, func(in *in) {
			in.Prepared.Addresses = []expose.Address{
				{Resource: expose.Resource{ID: "7"}, Addr: netip.MustParseAddr("192.0.2.1")}, {Resource: expose.Resource{ID: "8"}, Addr: netip.MustParseAddr("2001:db8::")},
			}
		}, words{"public-net-ipv4": "7", "public-net-ipv6": "8"}},
		{"an installed Service drops the redirect", Config{}, func(in *in) {
			in.Spec.InstalledAs = in.Spec.Name
			in.Live, in.Spec.Ports[0].TLS = live(words{"http-redirect-http": "true"}), &expose.TLS{At: expose.AtLoadBalancer, Certificate: "7"}
		}, words{"protocol": "https", "certificate-type": "uploaded", "http-certificates": "7", "http-redirect-http": "false"}},
		{"an adopted one keeps its place and size", Config{Location: "hel1"}, func(in *in) { in.Spec.Adopt = true }, words{}},
		{"dual stack with PROXY", Config{Type: "lb21"}, func(in *in) { in.Spec.IPFamilies, in.Spec.ProxyProtocol = dualStack, true },
			words{"type": "lb21", "ipv6-disabled": "false", "uses-proxyprotocol": "true"}},
		{"internal", Config{}, func(in *in) { in.Spec.Scope = expose.Internal },
			words{"disable-public-network": "true", "disable-private-ingress": "false", "use-private-ip": "true"}},
		{"the hostname is no wildcard", Config{HostnameInStatus: true}, func(in *in) {
			in.Spec.DNS = &expose.DNS{Names: []string{"*.example.com", "lb.example.com"}}
		}, words{"hostname": "lb.example.com"}},
		{"TLS ends here", Config{}, func(in *in) {
			in.Spec.Ports[0].TLS = secret("a")
			in.Prepared.Certificates = map[int32]expose.Certificate{80: {Resource: expose.Resource{ID: "7"}}}
		}, words{"protocol": "https", "certificate-type": "uploaded", "http-certificates": "7"}},
		{"TLS passes through", Config{}, func(in *in) {
			in.Spec.Ports[0].TLS = &expose.TLS{At: expose.AtBackend}
			in.Checks = check(healthprobe.Check{Protocol: healthprobe.HTTPS, Port: 8443, Path: "/ready", Host: "a.example.com"})
		}, words{
			"protocol": "tcp", "health-check-protocol": "http", "health-check-http-validate-certificate": "true",
			"health-check-http-path": "/ready", "health-check-http-domain": "a.example.com", "http-status-codes": "2??,3??",
			"health-check-interval": "10s", "health-check-timeout": "2s", "health-check-retries": "4",
		}},
		{"a dropped Host header is cleared", Config{}, func(in *in) {
			in.Live = live(words{"health-check-http-domain": "a.example.com"})
			in.Checks = check(healthprobe.Check{Protocol: healthprobe.HTTP, Path: "/", StatusCodes: healthprobe.Range{Min: 200, Max: 201}})
		}, words{
			"health-check-protocol": "http", "health-check-http-validate-certificate": "false",
			"health-check-http-path": "/", "health-check-http-domain": "", "http-status-codes": "200,201",
			"health-check-interval": "10s", "health-check-timeout": "2s", "health-check-retries": "4",
		}},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			for _, key := range []string{"uses-proxyprotocol", "disable-public-network"} {
				if tt.want[key] == "" {
					tt.want[key] = "false"
				}
			}
			got, err := New(tt.config).Render(input(tt.edit))
			if diff := cmp.Diff(keys(tt.want), got.Annotations); err != nil || diff != "" {
				t.Errorf("Render: %v (-want +got):\n%s", err, diff)
			}
			if err := table.Validate("Service", got.Annotations); err != nil {
				t.Error(err)
			}
		})
	}
}

func TestRenderRefusesACheckThatTheAPIHasNoRoomFor(t *testing.T) {
	for _, check := range []healthprobe.Check{{Host: strings.Repeat("a", 129)}, {StatusCodes: healthprobe.Range{Min: 201, Max: 598}}} {
		check.Protocol, check.Path = healthprobe.HTTP, "/"
		if _, err := New(Config{}).Render(input(func(in *expose.Input) { in.Checks = []healthprobe.Result{{Check: check}} })); !errors.Is(err, expose.ErrUnsupported) {
			t.Errorf("Render with %+v: %v; want ErrUnsupported", check, err)
		}
	}
}

func TestImpact(t *testing.T) {
	tests := []struct {
		key, from, to string
		want          expose.Impact
	}{
		{"uses-proxyprotocol", "false", "true", expose.Disruptive},
		{"uses-proxyprotocol", "true", "", expose.Disruptive},
		{"uses-proxyprotocol", "", "false", expose.InPlace},
		{"protocol", "", "https", expose.Disruptive},
		{"protocol", "TCP", "", expose.InPlace},
		{"type", "lb11", "lb21", expose.Disruptive},
		{"type", "", "lb11", expose.InPlace},
		{"location", "fsn1", "hel1", expose.NeedsRecreate},
		{"location", "", "hel1", expose.InPlace},
		{"disable-public-network", "false", "true", expose.NeedsRecreate},
		{"disable-public-network", "", "false", expose.InPlace},
		{"ipv6-disabled", "false", "true", expose.ChangesAddress},
		{"ipv6-disabled", "true", "false", expose.InPlace},
		{"private-ipv4", "10.0.0.5", "10.0.0.6", expose.ChangesAddress},
		{"http-certificates", "1", "2", expose.InPlace},
		{"health-check-protocol", "http", "tcp", expose.InPlace},
	}
	for _, tt := range tests {
		if got := New(Config{}).Impact(expose.Edit{Kind: "Service", Annotation: prefix + tt.key, From: tt.from, To: tt.to}); got != tt.want {
			t.Errorf("%s from %q to %q is %v; want %v", tt.key, tt.from, tt.to, got, tt.want)
		}
	}
}

func TestWanted(t *testing.T) {
	got := New(Config{}).Wanted(live(words{"hostname": "lb.example.com", "private-ipv4": "10.0.0.5", "disable-public-network": "true"}))
	if got.Hostname != "lb.example.com" || len(got.Addrs) != 1 || got.Addrs[0].String() != "10.0.0.5" {
		t.Errorf("Wanted = %+v; want the hostname and the private address", got)
	}
	if got := New(Config{}).Wanted(live(words{"private-ipv4": "10.0.0.5"})); len(got.Addrs) != 0 {
		t.Errorf("a public Service wants %v; want no address", got.Addrs)
	}
}

func TestAdoptingKeepsAPROXYDefault(t *testing.T) {
	tests := []struct {
		name        string
		mode        corev1.LoadBalancerIPMode
		annotations words
		proxy       bool
		want        error
	}{
		{"on by the controller's default", corev1.LoadBalancerIPModeProxy, nil, false, expose.ErrUnsupported},
		{"and in the Spec", corev1.LoadBalancerIPModeProxy, nil, true, nil},
		{"being turned off", corev1.LoadBalancerIPModeProxy, words{"uses-proxyprotocol": "false"}, false, nil},
		{"off", corev1.LoadBalancerIPModeVIP, nil, false, nil},
	}
	for _, tt := range tests {
		_, err := New(Config{}).Validate(input(func(in *expose.Input) {
			in.Spec.Adopt, in.Spec.ProxyProtocol, in.Live = true, tt.proxy, live(tt.annotations)
			in.Live.Status.LoadBalancer.Ingress = []corev1.LoadBalancerIngress{{IP: "192.0.2.1", IPMode: &tt.mode}}
		}))
		if !errors.Is(err, tt.want) {
			t.Errorf("%s: got %v; want %v", tt.name, err, tt.want)
		}
	}
}
