package exposetest

import (
	"context"
	"crypto/tls"
	"fmt"
	"slices"

	"github.com/lbkit/lbkit/expose"
)

type certificate struct {
	expose.Resource
	pair tls.Certificate
}

func (c *cloud) describe(cert *certificate) expose.Certificate {
	described := expose.Certificate{Resource: cert.Resource, DNSNames: slices.Clone(cert.pair.Leaf.DNSNames), NotAfter: cert.pair.Leaf.NotAfter}
	for _, b := range c.balancers {
		described.InUse = described.InUse || slices.Contains(b.certificates, cert.ID)
	}
	return described
}

func (c *cloud) FindCertificates(ctx context.Context, q expose.Query) ([]expose.Certificate, error) {
	if err := c.begin(ctx, "FindCertificates", &c.reads); err != nil {
		return nil, err
	}
	defer c.mu.Unlock()
	return find(c.certificates, func(cert *certificate) bool { return q.Selects(cert.Resource) }, c.describe), nil
}

func (c *cloud) UploadCertificate(ctx context.Context, req expose.CertificateRequest) (expose.Certificate, error) {
	if err := c.begin(ctx, "UploadCertificate", &c.writes); err != nil {
		return expose.Certificate{}, err
	}
	defer c.mu.Unlock()
	if c.certificates[req.Name] == nil {
		pair, err := tls.X509KeyPair(slices.Concat(req.Leaf, req.Chain), req.Key)
		if err != nil {
			return expose.Certificate{}, fmt.Errorf("certificate %q is %w: %w", req.Name, expose.ErrInvalid, err)
		}
		c.certificates[req.Name] = &certificate{Resource: c.newResource("cert", req.Name, req.Mark), pair: pair}
	}
	return c.describe(c.certificates[req.Name]), nil
}

func (c *cloud) DeleteCertificate(ctx context.Context, cert expose.Certificate) error {
	if err := c.begin(ctx, "DeleteCertificate", &c.writes); err != nil {
		return err
	}
	defer c.mu.Unlock()
	live := c.certificateByID(cert.ID)
	if live == nil {
		return nil
	}
	if c.describe(live).InUse {
		return fmt.Errorf("certificate %q is %w by a load balancer; replace it there first", cert.Name, expose.ErrInUse)
	}
	delete(c.certificates, live.Name)
	return nil
}

func (c *cloud) certificateByID(id string) *certificate {
	for _, cert := range c.certificates {
		if cert.ID == id {
			return cert
		}
	}
	return nil
}
