package aws

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/route53"
	"github.com/aws/aws-sdk-go-v2/service/route53/types"

	"github.com/lbkit/lbkit/expose"
	"github.com/lbkit/lbkit/internal/memo"
)

type zone struct {
	id, name string
	private  bool
}

func zoneOf(z types.HostedZone) zone {
	return zone{id: zoneID(aws.ToString(z.Id)), name: plainName(aws.ToString(z.Name)), private: z.Config != nil && z.Config.PrivateZone}
}

func zoneID(id string) string { return strings.TrimPrefix(id, "/hostedzone/") }

// plainName undoes what Route 53 does to a name: the final dot, and octal escapes
// such as \052 for "*".
func plainName(name string) string {
	var b strings.Builder
	for i := 0; i < len(name); i++ {
		c := name[i]
		if c == '\\' && i+3 < len(name) {
			if code, err := strconv.ParseUint(name[i+1:i+4], 8, 8); err == nil {
				c, i = byte(code), i+3
			}
		}
		b.WriteByte(c)
	}
	return strings.ToLower(strings.TrimSuffix(b.String(), "."))
}

// zones finds hosted zones, and remembers which one holds a name.
type zones struct {
	client *route53.Client
	ids    []string // the only zones to use, if any
	byID   memo.Map[string, zone]
	byName memo.Map[expose.NameQuery, zone]
}

func newZones(client *route53.Client, ids []string) *zones {
	z := &zones{client: client}
	for _, id := range ids {
		if id = zoneID(id); !slices.Contains(z.ids, id) {
			z.ids = append(z.ids, id)
		}
	}
	return z
}

// holding returns the zone for a name: the one with the longest name among the
// private ones, if the scope allows those, or else among the public ones.
func (z *zones) holding(ctx context.Context, q expose.NameQuery) (zone, error) {
	if known, ok := z.byName.Get(q); ok {
		return known, nil
	}
	var best []zone
	for suffix := strings.TrimPrefix(q.Name, "*."); suffix != ""; _, suffix, _ = strings.Cut(suffix, ".") {
		named, err := z.named(ctx, suffix)
		if err != nil {
			return zone{}, err
		}
		if preferred := only(named, q.Scope == expose.Internal); len(preferred) > 0 {
			best = preferred
			break
		}
		if len(best) == 0 {
			best = only(named, false)
		}
	}
	switch len(best) {
	case 0:
		return zone{}, fmt.Errorf("a hosted zone for %s name %q is %w in Route 53; create one, and list it in Config.HostedZoneIDs if that is set",
			strings.ToLower(string(q.Scope)), q.Name, expose.ErrNotFound)
	case 1:
		z.byName.Put(q, best[0])
		return best[0], nil
	}
	return zone{}, fmt.Errorf("the choice of zone for %q is %w: hosted zones %s and %s are both named %s; list the one to use in Config.HostedZoneIDs",
		q.Name, expose.ErrInvalid, best[0].id, best[1].id, best[0].name)
}

func only(all []zone, private bool) []zone {
	return slices.DeleteFunc(slices.Clone(all), func(z zone) bool { return z.private != private })
}

// forget drops a zone that turned out to be gone.
func (z *zones) forget(id string) {
	z.byID.Forget(id)
	z.byName.ForgetFunc(func(known zone) bool { return known.id == id })
}

// named returns the zones of exactly that name.
func (z *zones) named(ctx context.Context, name string) ([]zone, error) {
	if len(z.ids) == 0 {
		return z.list(ctx, name)
	}
	all, err := z.all(ctx)
	return slices.DeleteFunc(all, func(z zone) bool { return z.name != name }), err
}

func (z *zones) all(ctx context.Context) ([]zone, error) {
	if len(z.ids) == 0 {
		return z.list(ctx, "")
	}
	var all []zone
	for _, id := range z.ids {
		known, ok := z.byID.Get(id)
		if !ok {
			out, err := z.client.GetHostedZone(ctx, &route53.GetHostedZoneInput{Id: &id})
			if err == nil && out.HostedZone == nil {
				err = emptyReply()
			}
			if err != nil {
				return nil, fail(err, "read hosted zone %s of Config.HostedZoneIDs", id)
			}
			known = zoneOf(*out.HostedZone)
			z.byID.Put(id, known)
		}
		all = append(all, known)
	}
	return all, nil
}

// list returns the zones of one name, or all of them. To Route 53 the name is a
// starting point and not a filter.
func (z *zones) list(ctx context.Context, name string) (found []zone, err error) {
	in := &route53.ListHostedZonesByNameInput{}
	if name != "" {
		in.DNSName = aws.String(name + ".")
	}
	for {
		out, err := z.client.ListHostedZonesByName(ctx, in)
		if err != nil {
			return nil, fail(err, "list the hosted zones of Route 53")
		}
		for _, raw := range out.HostedZones {
			if listed := zoneOf(raw); name == "" || listed.name == name {
				found = append(found, listed)
			}
		}
		if !out.IsTruncated || name != "" && plainName(aws.ToString(out.NextDNSName)) != name {
			return found, nil
		}
		in.DNSName, in.HostedZoneId = out.NextDNSName, out.NextHostedZoneId
	}
}
