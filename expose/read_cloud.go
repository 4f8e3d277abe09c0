package expose

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/types"
)

// rereads is how often an address that should exist is looked for again before it
// counts as gone. Reads can lag behind writes, and a second reservation would
// change the load balancer's address.
const rereads = 4

// readCloud adds the cloud's resources, reading the independent ones at once.
func (c *call) readCloud(ctx context.Context, s snapshot) (snapshot, error) {
	found := s
	err := together(
		func() (err error) {
			// The balancer is made after its addresses, so it is read before them.
			if found.balancers, err = c.readBalancers(ctx, s); err == nil {
				found.addresses, err = c.readAddresses(ctx, s, found.balancers)
			}
			return err
		},
		func() (err error) {
			if found.secrets, found.referenced, err = c.readSources(ctx, s); err == nil {
				found.certificates, err = c.readCertificates(ctx, s, uploadNames(s, found.secrets))
			}
			return err
		},
		func() (err error) {
			if found.names, err = c.readNames(ctx, s.in.Spec); err == nil {
				found.public, err = c.readPublicNames(ctx, s, found.names)
			}
			return err
		},
		func() (err error) { found.named, err = c.readNamed(ctx, s); return err },
	)
	return found, err
}

// readBalancers also searches by mark where someone may have renamed ours: if the
// name shows none, or an idle one though the Service has an address.
func (c *call) readBalancers(ctx context.Context, s snapshot) ([]Balancer, error) {
	name := s.needs.Balancer
	if name == "" {
		return nil, nil
	}
	found, err := lookUp(ctx, c, &c.shared.balancers, c.provider.Balancers.FindBalancers, Query{Name: name})
	served := s.in.Live != nil && len(s.in.Live.Status.LoadBalancer.Ingress) > 0
	if err == nil && !slices.ContainsFunc(marked(found, s.mark()), func(b Balancer) bool { return b.InUse || !served }) {
		var renamed []Balancer
		renamed, err = c.provider.Balancers.FindBalancers(ctx, Query{Mark: s.mark()})
		found = append(found, marked(renamed, s.mark())...)
	}
	if err != nil {
		return nil, fmt.Errorf("find load balancer %s: %w", name, err)
	}
	return found, nil
}

// readAddresses looks again for an address that should exist. The inventory tells that
// or, until there is one, a load balancer of ours that was made with static addresses.
func (c *call) readAddresses(ctx context.Context, s snapshot, balancers []Balancer) ([][]Address, error) {
	queries, err := addressQueries(s)
	if err != nil {
		return nil, err
	}
	pinned := s.inv.Version == 0 && slices.ContainsFunc(marked(balancers, s.mark()), func(b Balancer) bool { return b.Pinned })
	return mapEach(queries, func(q Query) ([]Address, error) {
		expected := slices.Contains(s.inv.Addresses, q.Name) || pinned && q.Name != ""
		found, err := c.findAddresses(ctx, q)
		for attempt := 0; err == nil && len(found) == 0 && attempt < rereads && expected; attempt++ {
			if err = c.sleep(ctx, c.backoff(attempt)); err == nil {
				found, err = c.findAddresses(ctx, q)
			}
		}
		if err == nil && len(found) == 0 && q.Name == "" {
			err = fmt.Errorf("address %s: %w where the provider looks; reserve it there first, or let lbkit reserve one", cmp.Or(q.ID, q.Addr.String()), ErrNotFound)
		}
		return found, err
	})
}

func (c *call) findAddresses(ctx context.Context, q Query) ([]Address, error) {
	found, err := lookUp(ctx, c, &c.shared.addresses, c.provider.Addresses.FindAddresses, q)
	if err != nil {
		return nil, fmt.Errorf("find address %s: %w", cmp.Or(q.Name, q.ID, q.Addr.String()), err)
	}
	return found, nil
}

// readSources reads the Secrets and the cloud's certificates that the ports name.
func (c *call) readSources(ctx context.Context, s snapshot) (map[types.NamespacedName]keyPair, map[string]Certificate, error) {
	secrets, referenced := map[types.NamespacedName]keyPair{}, map[string]Certificate{}
	for _, port := range s.in.Spec.Ports {
		switch tls := port.TLS; {
		case tls == nil, tls.Issuer != nil:
		case tls.Certificate != "" && c.provider.Certificates != nil:
			found, err := lookUp(ctx, c, &c.shared.certificates, c.provider.Certificates.FindCertificates, Query{ID: tls.Certificate})
			switch {
			case errors.Is(err, ErrUnsupported):
			case err != nil:
				return nil, nil, fmt.Errorf("find certificate %s: %w", tls.Certificate, err)
			case len(found) == 0:
				return nil, nil, fmt.Errorf("certificate %s: %w where the provider looks", tls.Certificate, ErrNotFound)
			default:
				referenced[tls.Certificate] = found[0]
			}
		case tls.Secret != "":
			key := s.in.Spec.secretKey(tls)
			secret, err := c.secret(ctx, key)
			if err == nil {
				secrets[key], err = parseSecret(key, secret, s.now)
			}
			if err != nil {
				return nil, nil, err
			}
		}
	}
	return secrets, referenced, nil
}

// readCertificates returns our certificates. A search by mark can be dear, so it
// is spared where the inventory's certificates include all the names wanted.
func (c *call) readCertificates(ctx context.Context, s snapshot, wanted []string) (_ []Certificate, err error) {
	if c.provider.Certificates == nil {
		return nil, nil
	}
	for _, q := range byID(s.inv.Certificates) {
		if s, err = c.addCertificates(ctx, s, q); err != nil {
			return nil, err
		}
	}
	for _, cert := range s.certificates {
		wanted = without(wanted, []string{cert.Name})
	}
	if len(wanted) > 0 {
		s, err = c.addCertificates(ctx, s, Query{Mark: s.mark()})
	}
	return s.certificates, err
}

func (c *call) addCertificates(ctx context.Context, s snapshot, q Query) (snapshot, error) {
	found, err := lookUp(ctx, c, &c.shared.certificates, c.provider.Certificates.FindCertificates, q)
	if err != nil {
		return s, fmt.Errorf("find certificates: %w", err)
	}
	return s.withCertificates(found), nil
}
