package gce

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/api/dns/v1"

	"github.com/lbkit/lbkit/expose"
	"github.com/lbkit/lbkit/internal/memo"
)

// zone is a managed zone that holds records of its own.
type zone struct {
	name, domain string
	private      bool
}

// zones finds which zone holds a name, and remembers it.
type zones struct {
	api     *dns.Service
	project string
	only    []string
	retry   retrier
	holders memo.Map[expose.NameQuery, zone]
}

func fqdn(name string) string { return name + "." }

func plain(fqdn string) string { return strings.ToLower(strings.TrimSuffix(fqdn, ".")) }

func (z *zones) holding(ctx context.Context, q expose.NameQuery) (zone, error) {
	if found, ok := z.holders.Get(q); ok {
		return found, nil
	}
	found, err := z.search(ctx, q)
	if err == nil {
		z.holders.Put(q, found)
	}
	return found, err
}

// search asks for each suffix of the name, longest first, so that its cost does
// not depend on how many zones the project has.
func (z *zones) search(ctx context.Context, q expose.NameQuery) (zone, error) {
	configured, err := z.configured(ctx)
	if err != nil {
		return zone{}, err
	}
	var public []zone
	for domain := strings.TrimPrefix(q.Name, "*."); domain != ""; _, domain, _ = strings.Cut(domain, ".") {
		candidates := configured
		if len(z.only) == 0 {
			if candidates, err = z.list(ctx, domain); err != nil {
				return zone{}, err
			}
		}
		if found := withDomain(candidates, domain, q.Scope == expose.Internal); len(found) > 0 {
			return sole(q.Name, found)
		}
		if len(public) == 0 {
			public = withDomain(candidates, domain, false)
		}
	}
	if len(public) > 0 {
		return sole(q.Name, public)
	}
	kind := "public zone"
	if q.Scope == expose.Internal {
		kind = "zone"
	}
	return zone{}, fmt.Errorf("a %s for %q was %w in project %s; create one, or check Config.DNSProject and Config.Zones", kind, q.Name, expose.ErrNotFound, z.project)
}

func withDomain(all []zone, domain string, private bool) []zone {
	return slices.DeleteFunc(slices.Clone(all), func(z zone) bool { return z.domain != domain || z.private != private })
}

func sole(name string, found []zone) (zone, error) {
	if len(found) > 1 {
		return zone{}, fmt.Errorf("name %q is %w here: zones %s and %s both hold it; choose one with Config.Zones", name, expose.ErrInvalid, found[0].name, found[1].name)
	}
	return found[0], nil
}

func (z *zones) all(ctx context.Context) ([]zone, error) {
	if len(z.only) > 0 {
		return z.configured(ctx)
	}
	return z.list(ctx, "")
}

func (z *zones) configured(ctx context.Context) (found []zone, err error) {
	for _, name := range z.only {
		live, err := call(ctx, z.retry, "get zone "+name, z.api.ManagedZones.Get(z.project, name).Context(ctx).Do)
		if err != nil {
			return nil, err
		}
		found = appendZone(found, live)
	}
	return found, nil
}

// list returns the zones of one domain, or all if it is empty.
func (z *zones) list(ctx context.Context, domain string) (found []zone, err error) {
	err = eachPage(ctx, z.retry, "list the zones of project "+z.project, func(token string) (string, error) {
		request := z.api.ManagedZones.List(z.project).Context(ctx)
		if domain != "" {
			request.DnsName(fqdn(domain))
		}
		if token != "" {
			request.PageToken(token)
		}
		page, err := request.Do()
		if err != nil {
			return "", err
		}
		for _, live := range page.ManagedZones {
			found = appendZone(found, live)
		}
		return page.NextPageToken, nil
	})
	return found, err
}

// appendZone passes over zones whose answers come from somewhere else.
func appendZone(to []zone, live *dns.ManagedZone) []zone {
	if live.ForwardingConfig != nil || live.PeeringConfig != nil || live.ServiceDirectoryConfig != nil || live.ReverseLookupConfig != nil {
		return to
	}
	return append(to, zone{name: live.Name, domain: plain(live.DnsName), private: strings.EqualFold(live.Visibility, "private")})
}
