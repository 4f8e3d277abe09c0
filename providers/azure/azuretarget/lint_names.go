package azuretarget

import (
	"fmt"
	"regexp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/lbkit/lbkit/expose/lint"
	"github.com/lbkit/lbkit/internal/certcheck"
)

// regionMissing is a name under Azure's own domain that lacks the region.
const regionMissing lint.Code = "RegionMissing"

var withoutRegion = regexp.MustCompile(`(?i)^([^.]+)\.cloudapp\.azure\.com\.?$`)

// lintNames finds a name that no public IP can have, in a certificate or a route.
func lintNames(obj *lint.Object) []lint.Finding {
	field, names := namesIn(obj)
	var wrong []string
	for _, name := range names {
		if m := withoutRegion.FindStringSubmatch(name); m != nil && wrong == nil {
			wrong = m
		}
	}
	if wrong == nil {
		return nil
	}
	right := regexp.MustCompile(`(?i)^` + regexp.QuoteMeta(wrong[1]) + `\..+\.cloudapp\.azure\.com$`)
	if slices.ContainsFunc(names, right.MatchString) {
		return nil
	}
	return []lint.Finding{obj.Field(field).Error(regionMissing,
		fmt.Sprintf("no public IP can have the name %s: the name for a DNS label has the region in it", wrong[0]),
		lint.Fix{Advice: fmt.Sprintf("Use %s.<region>.cloudapp.azure.com, as in the public IP's dnsSettings.fqdn.", wrong[1])})}
}

func namesIn(obj *lint.Object) (field string, names []string) {
	switch {
	case obj.Ingress != nil:
		for _, rule := range obj.Ingress.Spec.Rules {
			names = append(names, rule.Host)
		}
		for _, tls := range obj.Ingress.Spec.TLS {
			names = append(names, tls.Hosts...)
		}
		return "spec", names
	case obj.Kind == "Secret":
		return "data", certificateNames(obj)
	case obj.Kind != "Certificate" && obj.Kind != "Gateway" && obj.Kind != "HTTPRoute":
		return "", nil
	}
	var named struct {
		Spec struct {
			DNSNames, Hostnames []string
			Listeners           []struct{ Hostname string }
		}
	}
	if obj.Decode(&named) != nil {
		return "", nil
	}
	for _, l := range named.Spec.Listeners {
		names = append(names, l.Hostname)
	}
	return "spec", slices.Concat(names, named.Spec.DNSNames, named.Spec.Hostnames)
}

func certificateNames(obj *lint.Object) []string {
	var secret corev1.Secret
	if obj.Decode(&secret) != nil {
		return nil
	}
	data := secret.Data[corev1.TLSCertKey]
	if text, ok := secret.StringData[corev1.TLSCertKey]; ok {
		data = []byte(text)
	}
	bundle, err := certcheck.Parse(data, nil)
	if err != nil {
		return nil
	}
	return append(bundle.Names(), bundle.Leaf.Subject.CommonName)
}
