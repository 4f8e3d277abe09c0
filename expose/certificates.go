package expose

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lbkit/lbkit/internal/certcheck"
)

// uploads reports whether the port's certificate goes from a Secret to the load balancer.
func (p Port) uploads() bool { return p.TLS != nil && p.TLS.At == AtLoadBalancer && p.TLS.Secret != "" }

// planCertificates checks each certificate that the Spec names, and plans the
// upload of those that the cloud lacks.
func (p *pass) planCertificates(ctx context.Context) ([]step, error) {
	p.bundles = map[string]*certcheck.Bundle{}
	var uploads []CertificateRequest
	portsOf := map[string][]int32{}
	for _, port := range p.in.Spec.Ports {
		switch tls := port.TLS; {
		case tls == nil, tls.Issuer != nil:
		case tls.Certificate != "":
			if err := p.findReferenced(ctx, port); err != nil {
				return nil, err
			}
		case tls.Secret != "":
			request, err := p.readSecret(ctx, tls)
			if err != nil {
				return nil, err
			}
			if !p.needs.Certificates || !port.uploads() {
				continue
			}
			if portsOf[request.Name] == nil {
				uploads = append(uploads, request)
			}
			portsOf[request.Name] = append(portsOf[request.Name], port.Port)
		}
	}
	stored, err := p.storedCertificates(ctx, slices.Collect(maps.Keys(portsOf)))
	if err != nil {
		return nil, err
	}
	var steps []step
	for _, request := range uploads {
		cert, ok := p.chooseCertificate(stored, request.Name)
		if !ok {
			cert = Certificate{Resource: Resource{ID: PendingID, Name: request.Name, Mark: request.Mark}}
			steps = append(steps, step{Change{Action: ActionCreate, Kind: KindCertificate, Name: request.Name}, func(ctx context.Context) error {
				return p.upload(ctx, request, portsOf[request.Name])
			}})
		}
		p.useCertificate(cert, portsOf[request.Name]...)
	}
	p.retire(stored)
	return steps, nil
}

func (p *pass) readSecret(ctx context.Context, tls *TLS) (CertificateRequest, error) {
	key := types.NamespacedName{Namespace: p.in.Spec.Namespace, Name: tls.Secret}
	if tls.Route != nil {
		key.Namespace = tls.Route.Namespace
	}
	secret, err := p.secret(ctx, key)
	if err != nil {
		return CertificateRequest{}, err
	}
	certPEM, keyPEM := secret.Data[corev1.TLSCertKey], secret.Data[corev1.TLSPrivateKeyKey]
	if len(certPEM) == 0 || len(keyPEM) == 0 {
		return CertificateRequest{}, fmt.Errorf("the Secret %s is %w: it needs both %s and %s", key, ErrInvalid, corev1.TLSCertKey, corev1.TLSPrivateKeyKey)
	}
	bundle, err := certcheck.Parse(certPEM, keyPEM)
	if err == nil {
		err = bundle.ValidAt(p.opts.Clock.Now())
	}
	if err != nil {
		return CertificateRequest{}, fmt.Errorf("the certificate in Secret %s is %w: %w", key, ErrInvalid, err)
	}
	p.bundles["in Secret "+key.String()] = bundle
	// The name follows the content, so a renewal is a new certificate and a repeat is not.
	name := "lbkit-" + p.mark.digest(string(bundle.LeafPEM), string(bundle.ChainPEM))
	return CertificateRequest{Name: name, Mark: p.mark, Leaf: bundle.LeafPEM, Chain: bundle.ChainPEM, Key: keyPEM}, nil
}

// findReferenced checks a certificate that the cloud already holds.
func (p *pass) findReferenced(ctx context.Context, port Port) error {
	ref := port.TLS.Certificate
	var found []Certificate
	err := ErrUnsupported
	if p.provider.Certificates != nil {
		found, err = p.provider.Certificates.FindCertificates(ctx, Query{ID: ref})
	}
	switch {
	case errors.Is(err, ErrUnsupported):
		p.note(NoteUnchecked, "certificate %s cannot be looked up, so its names and validity were not checked", ref)
		found = []Certificate{{Resource: Resource{ID: ref}}}
	case err != nil:
		return fmt.Errorf("find certificate %s: %w", ref, err)
	case len(found) == 0:
		return fmt.Errorf("certificate %s: %w where the provider looks", ref, ErrNotFound)
	}
	cert := found[0]
	if !cert.NotAfter.IsZero() && p.opts.Clock.Now().After(cert.NotAfter) {
		return fmt.Errorf("certificate %s is %w: it expired on %s", ref, ErrInvalid, cert.NotAfter.Format("2006-01-02"))
	}
	if len(cert.DNSNames) > 0 {
		p.bundles[ref] = &certcheck.Bundle{Leaf: &x509.Certificate{DNSNames: cert.DNSNames}}
	}
	p.useCertificate(cert, port.Port)
	return nil
}

// checkCoverage refuses a certificate that lacks a name, as far as names are known.
func (p *pass) checkCoverage() error {
	for _, source := range slices.Sorted(maps.Keys(p.bundles)) {
		for _, host := range without(p.in.hosts(), []string{PendingID}) {
			if err := p.bundles[source].Covers(host); err != nil {
				return fmt.Errorf("the certificate %s is %w: %w", source, ErrInvalid, err)
			}
		}
	}
	return nil
}

// storedCertificates returns our certificates. A search by mark can be dear, so it
// is spared where the inventory's certificates include all the names wanted.
func (p *pass) storedCertificates(ctx context.Context, names []string) ([]Certificate, error) {
	if p.provider.Certificates == nil || len(names)+len(p.inv.Certificates) == 0 {
		return nil, nil
	}
	var stored []Certificate
	find := func(q Query) error {
		found, err := p.provider.Certificates.FindCertificates(ctx, q)
		for _, cert := range found {
			if cert.Mark == p.mark && !slices.ContainsFunc(stored, func(o Certificate) bool { return o.ID == cert.ID }) {
				stored, names = append(stored, cert), without(names, []string{cert.Name})
			}
		}
		if err != nil {
			return fmt.Errorf("find certificates: %w", err)
		}
		return nil
	}
	for _, id := range p.inv.Certificates {
		if err := find(Query{ID: id}); err != nil {
			return nil, err
		}
	}
	if len(names) > 0 {
		if err := find(Query{Mark: p.mark}); err != nil {
			return nil, err
		}
	}
	return stored, nil
}

func (p *pass) chooseCertificate(stored []Certificate, name string) (Certificate, bool) {
	named := slices.DeleteFunc(slices.Clone(stored), func(c Certificate) bool { return c.Name != name })
	// The inventory lists the certificates in use before the retired ones.
	first := slices.IndexFunc(p.inv.Certificates, func(id string) bool {
		return slices.ContainsFunc(named, func(c Certificate) bool { return c.ID == id })
	})
	cert, ok, _ := choose(named, p.mark, KindCertificate, func(c Certificate) bool { return first >= 0 && c.ID == p.inv.Certificates[first] })
	return cert, ok
}

func (p *pass) upload(ctx context.Context, request CertificateRequest, ports []int32) error {
	made, err := p.provider.Certificates.UploadCertificate(ctx, request)
	if err != nil {
		return err
	}
	if made.Mark != request.Mark {
		return notOwned("it", made.Mark, "delete that certificate")
	}
	p.mu.Lock()
	p.uploaded = append(p.uploaded, made)
	p.mu.Unlock()
	// Another caller may have done the same. Both then choose alike.
	found, err := p.provider.Certificates.FindCertificates(ctx, Query{Name: request.Name})
	if err != nil {
		return err
	}
	found = append(found, made)
	cert, _ := p.chooseCertificate(found, request.Name)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.useCertificate(cert, ports...)
	p.retire(found)
	return nil
}

func (p *pass) useCertificate(cert Certificate, ports ...int32) {
	if p.in.Prepared.Certificates == nil {
		p.in.Prepared.Certificates = map[int32]Certificate{}
	}
	for _, port := range ports {
		p.in.Prepared.Certificates[port] = cert
	}
}

// retire marks for deletion those of our certificates that no port uses.
func (p *pass) retire(certs []Certificate) {
	for _, cert := range certs {
		if cert.Mark == p.mark && !slices.Contains(p.certificateIDs(), cert.ID) {
			p.retired = append(p.retired, cert)
		}
	}
}

// certificateIDs returns our certificates: those in use, then the retired ones.
func (p *pass) certificateIDs() []string {
	var ids []string
	for _, port := range slices.Sorted(maps.Keys(p.in.Prepared.Certificates)) {
		if cert := p.in.Prepared.Certificates[port]; cert.Mark == p.mark {
			ids = append(ids, cert.ID)
		}
	}
	for _, cert := range p.retired {
		ids = append(ids, cert.ID)
	}
	return union(ids, nil)
}

// deleteRetired deletes the retired certificates that nothing uses. While the
// load balancer still serves one in place of its successor, it is not ready.
func (p *pass) deleteRetired(ctx context.Context, s *Status) error {
	if p.triedUpload {
		found, err := p.provider.Certificates.FindCertificates(ctx, Query{Mark: p.mark})
		if err != nil {
			return fmt.Errorf("find certificates: %w", err)
		}
		p.retire(append(found, p.uploaded...))
	}
	var kept []Certificate
	for _, cert := range p.retired {
		err := ErrInUse
		if !cert.InUse {
			err = p.deleteCertificate(ctx, cert)
		}
		if !errors.Is(err, ErrInUse) {
			if err != nil {
				return err
			}
			continue
		}
		kept = append(kept, cert)
		s.RequeueAfter = cmp.Or(s.RequeueAfter, requeueFailed)
		if slices.ContainsFunc(slices.Collect(maps.Values(p.in.Prepared.Certificates)), func(c Certificate) bool { return !c.InUse }) {
			s.hold(ReasonCertificatePending, "the load balancer still serves the old certificate %s", cert.Name)
		} else {
			p.note(NoteKept, "the old certificate %s is still in use; a later call deletes it", cert.Name)
		}
	}
	p.retired, p.uploaded = kept, nil
	return nil
}

func (c *call) deleteCertificate(ctx context.Context, cert Certificate) error {
	change := Change{Action: ActionDelete, Kind: KindCertificate, Name: cert.Name}
	return c.write(ctx, change, func() error { return c.provider.Certificates.DeleteCertificate(ctx, cert) })
}

// awaitIssue holds the status until cert-manager reports its Certificate ready.
func awaitIssue(key objectKey, obj Object, s *Status) {
	ready := meta.FindStatusCondition(readGateway(obj).Status.Conditions, "Ready")
	switch {
	case ready == nil, ready.ObservedGeneration != 0 && ready.ObservedGeneration < obj.GetGeneration():
		s.hold(ReasonCertificatePending, "waiting for cert-manager to take up %s", key)
	case ready.Status != metav1.ConditionTrue:
		s.hold(ReasonCertificatePending, "%s is not issued: %s", key, ready.Message)
	}
}
