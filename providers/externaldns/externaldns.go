// Package externaldns keeps an exposure's names in a zone that only external-dns
// may write to. It writes a DNSEndpoint object for each name, which external-dns
// reads with --source=crd. It goes with any target:
//
//	provider := cloud.Provider()
//	provider.Records, err = externaldns.New(externaldns.Config{
//		Client: dynamicClient, Namespace: "external-dns",
//		Zones: []externaldns.Zone{{Name: "example.com"}},
//	})
//
// external-dns reports neither success nor refusal, so the adapter asks DNS. An
// exposure is ready once its names resolve to its load balancer, and a name is
// removed once it no longer does.
package externaldns

import (
	"context"
	"fmt"
	"maps"
	"net"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/dynamic"

	"github.com/lbkit/lbkit/expose"
	"github.com/lbkit/lbkit/internal/dnszone"
	"github.com/lbkit/lbkit/internal/kube"
	"github.com/lbkit/lbkit/lbendpoint"
)

// Config says where the objects go, and what external-dns does with them.
type Config struct {
	// Client reaches the cluster in which external-dns runs.
	Client dynamic.Interface
	// Namespace holds the objects of all exposures, so that two cannot take one
	// name at the same moment. external-dns must watch it.
	Namespace string
	// Zones are those that external-dns writes to. At least one is needed.
	Zones []Zone
	// Resolver must see those zones. It is the system's unless set.
	Resolver lbendpoint.Resolver
}

// Zone is a zone that external-dns writes to.
type Zone struct {
	// Name is its domain, such as "example.com".
	Name string
	// Private keeps public exposures out of it.
	Private bool
	// Flattens reports that a CNAME may stand at the apex, because the DNS service
	// flattens it or external-dns makes an alias record of it.
	Flattens bool
	// Labels go on the objects, for an external-dns with --label-filter. That is how
	// a public and a private zone of one domain are told apart.
	Labels map[string]string
	// Resolver, if set, is used for this zone in place of the Config's.
	Resolver lbendpoint.Resolver
}

// New returns the adapter for [expose.Provider].Records. It makes no request.
// The adapter is also an [expose.NameAwaiter].
func New(c Config) (expose.Records, error) {
	switch {
	case c.Client == nil || len(c.Zones) == 0:
		return nil, fmt.Errorf("an externaldns.Config without a Client or without Zones is %w", expose.ErrInvalid)
	case len(validation.IsDNS1123Label(c.Namespace)) > 0:
		return nil, fmt.Errorf("namespace %q is %w; name one that external-dns watches", c.Namespace, expose.ErrInvalid)
	case c.Resolver == nil:
		c.Resolver = &net.Resolver{}
	}
	r := &records{namespace: c.Namespace, objects: c.Client.Resource(schema.GroupVersionResource{Group: group, Version: version, Resource: "dnsendpoints"})}
	for _, z := range c.Zones {
		if _, err := labels.ValidatedSelectorFromSet(z.Labels); err != nil {
			return nil, fmt.Errorf("the labels of zone %q are %w: %w", z.Name, expose.ErrInvalid, err)
		}
		if z.Labels = maps.Clone(z.Labels); z.Resolver == nil {
			z.Resolver = c.Resolver
		}
		if err := r.zones.Add(z.Name, z.Private, z); err != nil {
			return nil, err
		}
	}
	return r, nil
}

type zone = dnszone.Listed[Zone]

type records struct {
	objects   dynamic.NamespaceableResourceInterface
	namespace string
	zones     dnszone.List[Zone]
}

func (r *records) FindNames(ctx context.Context, q expose.NameQuery) ([]expose.Name, error) {
	if q.Name == "" {
		return r.marked(ctx, q.Mark)
	}
	z, err := r.zones.Holding(q)
	if err != nil {
		return nil, err
	}
	own, err := r.get(ctx, z, q.Name)
	if err != nil {
		return nil, err
	}
	name := freeName(z, q.Name)
	if own != nil {
		if name = own.name(z); !q.Survey {
			return []expose.Name{name}, nil
		}
	}
	all, err := r.list(ctx, metav1.NamespaceAll, z.Settings.Labels)
	if err != nil {
		return nil, err
	}
	for _, o := range all {
		if id, ours := o.Annotations[keyZone]; ours && id != z.ID {
			continue
		}
		// external-dns merges the targets of all objects for one name.
		if sets := o.sets(q.Name, expose.Mark{}); own == nil && len(sets) > 0 {
			name.Sets = append(name.Sets, sets...)
			name.Locked = fmt.Sprintf("DNSEndpoint %s/%s asks for it, and external-dns would merge the two; remove the name there first", o.Namespace, o.Name)
		}
		// The zone itself is out of sight, so a survey has what the objects ask of it.
		for i := 0; q.Survey && i < len(o.Spec.Endpoints); i++ {
			e := o.Spec.Endpoints[i]
			dnszone.Survey(&name, e.DNSName, e.RecordType, e.Targets...)
		}
	}
	return []expose.Name{name}, nil
}

func (r *records) marked(ctx context.Context, mark expose.Mark) (found []expose.Name, _ error) {
	objects, err := r.list(ctx, r.namespace, mark.Tags())
	for _, o := range objects {
		z, err := r.zones.ByID(o.Annotations[keyZone])
		if err == nil && (expose.Query{Mark: mark}).Selects(expose.Resource{Mark: o.mark()}) {
			found = append(found, o.name(z))
		}
	}
	slices.SortStableFunc(found, func(a, b expose.Name) int { return strings.Compare(a.Name, b.Name) })
	return found, err
}

// get returns a name's object, or nil.
func (r *records) get(ctx context.Context, z zone, name string) (*object, error) {
	u, err := r.objects.Namespace(r.namespace).Get(ctx, objectName(z, name), metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err) && !kube.IsUnknownKind(err):
		return nil, nil
	case err != nil:
		return nil, failure(ctx, "read the DNSEndpoint of "+name, err)
	}
	o, err := decode(u)
	if err == nil && o.Annotations[keyName] != name {
		return nil, fmt.Errorf("DNSEndpoint %s/%s is %w: its annotation %s is not %s; restore that, or delete it", o.Namespace, o.Name, expose.ErrNotOwned, keyName, name)
	}
	return o, err
}

func (r *records) list(ctx context.Context, namespace string, selector labels.Set) (found []*object, _ error) {
	list, err := r.objects.Namespace(namespace).List(ctx, metav1.ListOptions{LabelSelector: selector.String()})
	if err != nil {
		return nil, failure(ctx, "list DNSEndpoints", err)
	}
	for i := range list.Items {
		o, err := decode(&list.Items[i])
		if err != nil {
			return nil, err
		}
		found = append(found, o)
	}
	return found, nil
}

// failure gives an error of the API server its kind.
func failure(ctx context.Context, what string, err error) error {
	var kind error
	switch {
	case err == nil:
		return nil
	case kube.IsUnknownKind(err):
		return fmt.Errorf("%s: the kind is %w by this cluster; install external-dns's DNSEndpoint CRD: %w", what, expose.ErrUnsupported, err)
	case kube.IsRefusal(err):
		kind = expose.ErrPermission
	case apierrors.IsInvalid(err), apierrors.IsBadRequest(err):
		kind = expose.ErrInvalid
	case apierrors.IsConflict(err), apierrors.IsAlreadyExists(err), ctx.Err() == nil && kube.IsTransient(err):
		kind = expose.ErrTransient
	default:
		return fmt.Errorf("%s: %w", what, err)
	}
	return fmt.Errorf("%s: %w: %w", what, kind, err)
}
