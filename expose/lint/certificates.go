package lint

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/lbkit/lbkit/internal/certcheck"
	"github.com/lbkit/lbkit/internal/manifest"
)

// keyPair returns what a Secret holds. It is empty for anything else, for an
// encrypted Secret, and for one that an issuer has yet to fill.
func keyPair(obj *Object) (cert, key []byte) {
	if obj == nil || obj.source.Root.Get("sops") != nil {
		return nil, nil
	}
	secret, ok := obj.source.Typed.(*corev1.Secret)
	if !ok {
		return nil, nil
	}
	if key = secret.Data[corev1.TLSPrivateKeyKey]; len(key) == 0 {
		key = nil
	}
	if secret.Type != corev1.SecretTypeTLS && key == nil { // a bundle of authorities, perhaps
		return nil, nil
	}
	return secret.Data[corev1.TLSCertKey], key
}

func secretCertificate(obj *Object, now time.Time) []Finding {
	cert, key := keyPair(obj)
	if len(cert) == 0 {
		return nil
	}
	root := obj.source.Root
	at := obj.origin.at(cmp.Or(root.Get("stringData", corev1.TLSCertKey), root.Get("data", corev1.TLSCertKey), root).Line)
	fix := Fix{Advice: fmt.Sprintf("Make the Secret again: kubectl create secret tls %q --cert=fullchain.pem --key=key.pem --dry-run=client -o yaml", obj.Name)}
	var findings []Finding
	bundle, err := certcheck.Parse(cert, key)
	if err != nil {
		findings = append(findings, at.Error(InvalidCertificate, err.Error(), fix))
		if bundle, err = certcheck.Parse(cert, nil); err != nil {
			return findings
		}
	}
	if err := bundle.ValidAt(now); err != nil {
		findings = append(findings, at.Error(CertificateExpired, err.Error(), fix))
	}
	return findings
}

// bundleIn returns the certificate in a Secret, or nil.
func bundleIn(secret *Object) *certcheck.Bundle {
	cert, _ := keyPair(secret)
	bundle, _ := certcheck.Parse(cert, nil) // secretCertificate reports the error
	return bundle
}

// uncovered reports a name that none of the Secrets covers, if all are known.
func uncovered(report func(Code, string, Fix) Finding, name string, secrets ...*Object) []Finding {
	var findings []Finding
	for _, secret := range secrets {
		bundle := bundleIn(secret)
		if bundle == nil || name == "" {
			return nil
		}
		err := bundle.Covers(name)
		if err == nil {
			return nil
		}
		findings = []Finding{report(CertificateNameMismatch, fmt.Sprintf("in %s, %v", secret.source, err),
			Fix{Advice: fmt.Sprintf("Have a certificate issued for %q, or use one of the names that it has.", name)})}
	}
	return findings
}

// reissued reports whether cert-manager keeps the object's Secrets in step with its names.
func reissued(obj *Object) bool {
	return obj.Annotations["cert-manager.io/issuer"] != "" || obj.Annotations["cert-manager.io/cluster-issuer"] != "" || obj.Annotations["kubernetes.io/tls-acme"] == "true"
}

func ingressCertificates(obj *Object) (findings []Finding) {
	if reissued(obj) {
		return nil
	}
	spec := obj.Ingress.Spec
	for i, tls := range spec.TLS {
		secret := obj.Lookup("Secret", tls.SecretName)
		for j, host := range tls.Hosts {
			findings = append(findings, uncovered(obj.Field(fmt.Sprintf("spec.tls[%d].hosts[%d]", i, j)).Error, host, secret)...)
		}
		for j, rule := range spec.Rules {
			if len(tls.Hosts) == 0 && len(spec.TLS) == 1 {
				findings = append(findings, uncovered(obj.Field(fmt.Sprintf("spec.rules[%d].host", j)).Error, rule.Host, secret)...)
			}
		}
	}
	return findings
}

func gatewayCertificates(obj *Object) (findings []Finding) {
	for _, listener := range obj.source.Root.Get("spec", "listeners").Children(manifest.List) {
		// A wildcard listener may well hold certificates for single names.
		host := listener.Get("hostname")
		if host == nil || strings.HasPrefix(host.Text, "*") || reissued(obj) {
			continue
		}
		var secrets []*Object
		for _, ref := range listener.Get("tls", "certificateRefs").Children(manifest.List) {
			secrets = append(secrets, obj.referent(&ref, "Secret"))
		}
		findings = append(findings, uncovered(obj.origin.at(host.Line).Error, host.Scalar(), secrets...)...)
	}
	return findings
}

// podCertificate checks the names that external-dns gives to a Service whose
// pods serve TLS themselves.
func podCertificate(obj *Object, listeners []Listener) (findings []Finding) {
	const key = "external-dns.alpha.kubernetes.io/hostname"
	passes := slices.ContainsFunc(listeners, func(l Listener) bool { return l.Port == 443 && !l.EndsTLS })
	if obj.Annotations[key] == "" || !passes {
		return nil
	}
	var secrets []*Object
	for _, pod := range obj.Pods() {
		for _, volume := range pod.Spec.Volumes {
			if volume.Secret == nil || !mounts(pod, volume.Name) {
				continue
			}
			// One for the cluster's own names is a webhook's or a peer's.
			secret := obj.Lookup("Secret", volume.Secret.SecretName)
			if bundle := bundleIn(secret); secret == nil || bundle != nil && slices.ContainsFunc(bundle.Leaf.DNSNames, isPublicName) {
				secrets = append(secrets, secret)
			}
		}
	}
	for name := range strings.SplitSeq(obj.Annotations[key], ",") {
		findings = append(findings, uncovered(obj.Annotation(key).Warning, strings.TrimSpace(name), secrets...)...)
	}
	return findings
}

func isPublicName(name string) bool {
	return strings.Count(name, ".") > 1 && !strings.HasSuffix(name, ".svc") && !strings.HasSuffix(name, ".local")
}
