package azure

import (
	"context"
	"fmt"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/dns/armdns"

	"github.com/lbkit/lbkit/expose"
	"github.com/lbkit/lbkit/internal/memo"
)

// zones finds the public zones of one resource group.
type zones struct {
	client *armdns.ZonesClient
	group  string
	// holders maps a name to its zone.
	holders memo.Map[string, string]
}

// holding returns the zone with the longest name that holds name. It asks for
// each candidate, so that its cost does not grow with the number of zones.
func (z *zones) holding(ctx context.Context, name string) (string, error) {
	if zone, ok := z.holders.Get(name); ok {
		return zone, nil
	}
	for zone := strings.TrimPrefix(name, "*."); strings.Contains(zone, "."); _, zone, _ = strings.Cut(zone, ".") {
		_, err := z.client.Get(ctx, z.group, zone, nil)
		if absent(err) {
			continue
		}
		if err != nil {
			return "", failed(fmt.Sprintf("read DNS zone %q in resource group %q", zone, z.group), err)
		}
		z.holders.Put(name, zone)
		return zone, nil
	}
	return "", fmt.Errorf("DNS zone for %q: %w among the public zones of resource group %q; create one, or set DNSResourceGroup",
		name, expose.ErrNotFound, z.group)
}

func (z *zones) list(ctx context.Context) ([]*armdns.Zone, error) {
	found, err := all(ctx, z.client.NewListByResourceGroupPager(z.group, nil),
		func(page armdns.ZonesClientListByResourceGroupResponse) []*armdns.Zone { return page.Value })
	return found, failed(fmt.Sprintf("list DNS zones in resource group %q", z.group), err)
}

const apex = "@"

func relativeName(name, zone string) string {
	if name == zone {
		return apex
	}
	return strings.TrimSuffix(name, "."+zone)
}

func absoluteName(relative, zone string) string {
	if relative == apex {
		return zone
	}
	return strings.ToLower(relative) + "." + zone
}
