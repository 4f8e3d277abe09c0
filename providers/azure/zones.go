package azure

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/dns/armdns"

	"github.com/lbkit/lbkit/expose"
)

// zones finds the public zones of one resource group.
type zones struct {
	client *armdns.ZonesClient
	group  string
	// holders maps a name to its holder.
	holders sync.Map
}

type holder struct {
	zone    string
	expires time.Time
}

// holderLife is how long a new child zone can go unnoticed.
const holderLife = 15 * time.Minute

// holding returns the zone with the longest name that holds name. It asks for
// each candidate, so that its cost does not grow with the number of zones.
func (z *zones) holding(ctx context.Context, name string) (string, error) {
	if h, ok := z.holders.Load(name); ok && time.Now().Before(h.(holder).expires) {
		return h.(holder).zone, nil
	}
	for zone := strings.TrimPrefix(name, "*."); strings.Contains(zone, "."); _, zone, _ = strings.Cut(zone, ".") {
		_, err := z.client.Get(ctx, z.group, zone, nil)
		if absent(err) {
			continue
		}
		if err != nil {
			return "", failed(fmt.Sprintf("read DNS zone %q in resource group %q", zone, z.group), err)
		}
		z.holders.Store(name, holder{zone, time.Now().Add(holderLife)})
		return zone, nil
	}
	return "", fmt.Errorf("DNS zone for %q: %w among the public zones of resource group %q; create one, or set DNSResourceGroup",
		name, expose.ErrNotFound, z.group)
}

func (z *zones) forget(name string) { z.holders.Delete(name) }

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
