package expose

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/lbkit/lbkit/healthprobe"
	"github.com/lbkit/lbkit/internal/fielddiff"
)

// createOnly is a resource version that no object has. An apply that carries it
// creates an absent object and conflicts with an existing one, which keeps lbkit
// from capturing what someone created since it looked.
const createOnly = "1"

// desired is one object as lbkit would apply it.
type desired struct {
	key    objectKey
	config *unstructured.Unstructured
	// change is nil if the live object needs none.
	change *Change
}

// late reports whether the object must wait for the DNS records. A certificate
// asked for sooner fails its HTTP-01 challenge and is retried only slowly.
func (d desired) late() bool { return d.key.Kind == kindCertificate }

// ours reports whether an object bears the mark, or has lost it to someone's edit.
func (c *Client) ours(obj Object, mark Mark) bool {
	if found := MarkFromTags(obj.GetLabels()); found != (Mark{}) {
		return found == mark
	}
	return obj.GetName() == mark.Name && obj.GetNamespace() == mark.Namespace &&
		slices.ContainsFunc(obj.GetManagedFields(), func(e metav1.ManagedFieldsEntry) bool { return e.Manager == c.manager() })
}

// adopted reports whether a Service that is ours was made by someone else. In
// doubt it says yes, so that the Service is not deleted.
func (c *Client) adopted(svc *corev1.Service, inv inventory) bool {
	if inv.Version != 0 {
		return inv.Adopted != nil
	}
	return !fielddiff.Owns(svc.ManagedFields, c.manager(), "spec.type")
}

// readLive reads the exposure's Service and front object, and checks whose they are.
func (p *pass) readLive(ctx context.Context) (err error) {
	spec := p.in.Spec
	if spec.From == spec.Name {
		return fmt.Errorf("spec %s is %w: from names the Service itself; choose another name, or adopt it", spec.Key(), ErrInvalid)
	}
	svc, err := p.service(ctx, spec.Namespace, spec.Name, p.cached)
	if err != nil {
		return err
	}
	key := frontKey(KindService, spec.Namespace, spec.Name)
	p.in.Live, p.live[key] = svc, nil
	p.cached = p.cached && svc != nil // It will be created, so plan from the server at once.
	if svc != nil {
		p.live[key] = svc
		if p.inv, err = readInventory(svc); err != nil {
			return err
		}
		ours, mark := p.ours(svc, p.mark), MarkFromTags(svc.Labels)
		switch {
		case !ours && mark != (Mark{}):
			return notOwned(key.String(), mark, "choose another name")
		case !ours && !spec.Adopt:
			return notOwned(key.String(), mark, "adopt it, or expose it under another name with from")
		case ours && p.adopted(svc, p.inv) != spec.Adopt:
			return fmt.Errorf("spec %s is %w: adopt cannot be switched on a live exposure; delete it first", spec.Key(), ErrInvalid)
		}
	}
	p.front, err = p.readObject(ctx, frontKey(p.traits().Front, spec.Namespace, spec.Name))
	return err
}

// readObject returns a live object of ours, or nil, reading it once in a pass.
func (p *pass) readObject(ctx context.Context, key objectKey) (Object, error) {
	if obj, read := p.live[key]; read {
		return obj, nil
	}
	obj, err := p.get(ctx, key, p.cached)
	if err != nil {
		return nil, err
	}
	if obj != nil && !p.ours(obj, p.mark) {
		return nil, notOwned(key.String(), MarkFromTags(obj.GetLabels()), "delete it, or expose under another name")
	}
	p.live[key] = obj
	return obj, nil
}

// planObjects renders the objects and compares each with the live one.
func (p *pass) planObjects(ctx context.Context) (err error) {
	if p.rendered, err = render(p.provider.Target, p.in, p.needs); err != nil {
		return err
	}
	svc, inv := p.rendered.Service, p.inventory()
	if p.in.Spec.Adopt {
		svc, inv.Adopted = p.adoptedPart()
	}
	config, err := serviceConfig(svc)
	if err != nil {
		return err
	}
	annotate(config, keyInventory, encode(inv))
	p.desired = nil
	for _, config := range append([]*unstructured.Unstructured{config}, p.rendered.Others...) {
		d := desired{key: keyOfObject(config), config: config.DeepCopy()}
		if err := p.stamp(d); err != nil {
			return err
		}
		live, err := p.readObject(ctx, d.key)
		if err != nil {
			return err
		}
		if d.change, err = p.compare(d, live); err != nil {
			return err
		}
		p.desired = append(p.desired, d)
	}
	return nil
}

func keyOfObject(u *unstructured.Unstructured) objectKey {
	return keyFor(u.GroupVersionKind(), u.GetNamespace(), u.GetName())
}

// adoptedPart returns what to apply to someone else's Service: nothing that the
// Spec leaves open.
func (p *pass) adoptedPart() (*corev1.Service, *addition) {
	want := p.rendered.Service.DeepCopy()
	if p.in.Spec.TrafficPolicy == "" {
		want.Spec.ExternalTrafficPolicy = ""
	}
	if len(p.in.Spec.IPFamilies) == 0 {
		want.Spec.IPFamilies, want.Spec.IPFamilyPolicy = nil, nil
	}
	part, added := contribute(want, withoutOurs(p.in.Live))
	return part, &added
}

func (p *pass) inventory() inventory {
	spec := p.in.Spec
	inv := inventory{Version: storedVersion, Scope: spec.Scope, Names: spec.names(), Certificates: p.certificateIDs(), HealthPorts: p.rendered.healthPorts}
	if spec.StaticIP != nil && spec.StaticIP.Reserve != "" {
		for _, need := range p.needs.Addresses {
			inv.Addresses = append(inv.Addresses, need.Name)
		}
	}
	// What was dropped stays listed until it is gone.
	inv.Objects = union(p.renderedKeys(), p.inv.Objects)
	for i, r := range p.in.Checks {
		if port := spec.Ports[i]; port.Check == nil && (!r.HasNote(healthprobe.NoPods) || r.Check.Protocol != healthprobe.TCP) {
			inv.Checks = append(inv.Checks, storedCheck{port.key(), port.TargetPort, r.TargetPort, r.Fidelity, r.Check})
		}
	}
	return inv
}

func (p *pass) renderedKeys() []objectKey {
	var keys []objectKey
	for _, obj := range p.rendered.Others {
		keys = append(keys, keyOfObject(obj))
	}
	return keys
}

func (p *pass) isFront(key objectKey) bool {
	return key == frontKey(p.traits().Front, p.in.Spec.Namespace, p.in.Spec.Name)
}

// stamp adds the mark and lbkit's own annotations.
func (p *pass) stamp(d desired) error {
	labels := p.mark.Tags()
	maps.Copy(labels, d.config.GetLabels())
	d.config.SetLabels(labels)
	r := request{Version: storedVersion, Addrs: p.in.wantedAddrs(), Name: p.in.requestedName()}
	if len(p.in.Spec.IPFamilies) > 1 {
		r.Families = p.in.Spec.IPFamilies
	}
	if p.isFront(d.key) && (len(r.Addrs)+len(r.Families) > 0 || r.Name.IsValid()) {
		annotate(d.config, keyRequest, encode(r))
	}
	data, err := json.Marshal(d.config.Object)
	annotate(d.config, keyDigest, digest(data))
	return err
}

// apply writes one object if it needs it, provided that it is still as it was read.
func (p *pass) apply(ctx context.Context, d desired) error {
	if d.change == nil {
		return nil
	}
	config, live := d.config.DeepCopy(), p.live[d.key]
	config.SetResourceVersion(createOnly)
	if live != nil {
		config.SetUID(live.GetUID())
		config.SetResourceVersion(live.GetResourceVersion())
		if leaving := p.leaving(d, live); leaving != "" {
			annotate(config, keyLeaving, leaving)
			p.status.State = StateStale // So that a further apply in this pass keeps it.
		}
	}
	return p.write(ctx, *d.change, func() error {
		applied, err := p.applyConfig(ctx, d.key, config)
		if live == nil && errors.Is(err, ErrConflict) {
			return errRace // Someone created it meanwhile. The server looks at fields before versions.
		}
		if err != nil {
			return err
		}
		if p.live[d.key] = applied; p.isFront(d.key) {
			p.front = applied
		}
		return nil
	})
}

// leaving returns the endpoints that the status must lose before it can be
// believed, where no known address says what it must show instead.
func (p *pass) leaving(d desired, live Object) string {
	if !p.isFront(d.key) || len(p.in.wantedAddrs()) > 0 {
		return ""
	}
	if !slices.ContainsFunc(d.change.Edits, func(e Edit) bool { return e.Impact == ChangesAddress && !p.editsLabel(e) }) {
		if p.status.State == StateAssigned {
			return ""
		}
		return live.GetAnnotations()[keyLeaving]
	}
	var words []string
	for _, e := range readReport(live).endpoints.Endpoints() {
		words = append(words, e.String())
	}
	return strings.Join(words, ",")
}

func (c *Client) applyConfig(ctx context.Context, key objectKey, config *unstructured.Unstructured) (Object, error) {
	data, err := json.Marshal(config.Object)
	if err != nil {
		return nil, err
	}
	applied, err := c.kube.Resource(key.gvk(), key.Namespace).Apply(ctx, key.Name, c.manager(), data)
	return applied, kubeError(err)
}

// droppedObjects returns our live objects that the Spec no longer renders.
func (p *pass) droppedObjects(ctx context.Context) (map[objectKey]Object, error) {
	return p.objectsOf(ctx, p.mark, without(p.inv.Objects, p.renderedKeys()))
}

// objectsOf returns those of the objects that exist and bear the mark.
func (c *Client) objectsOf(ctx context.Context, mark Mark, keys []objectKey) (map[objectKey]Object, error) {
	objects := map[objectKey]Object{}
	for _, key := range keys {
		obj, err := c.get(ctx, key, false)
		if err != nil && !errors.Is(err, ErrUnsupported) { // Objects go with their CRD.
			return nil, err
		}
		if obj != nil && c.ours(obj, mark) {
			objects[key] = obj
		}
	}
	return objects, nil
}

func sortedKeys(objects map[objectKey]Object) []objectKey {
	return slices.SortedFunc(maps.Keys(objects), func(a, b objectKey) int { return strings.Compare(a.String(), b.String()) })
}

func deletion(key objectKey) Change {
	return Change{Action: ActionDelete, Kind: Kind(key.Kind), Name: key.path()}
}

// deleteObject deletes exactly the object that was read, unless that is under way.
func (c *call) deleteObject(ctx context.Context, key objectKey, obj Object) error {
	if obj.GetDeletionTimestamp() != nil {
		return nil
	}
	return c.write(ctx, deletion(key), func() error {
		opts := metav1.DeleteOptions{Preconditions: metav1.NewUIDPreconditions(string(obj.GetUID()))}
		if err := c.kube.Resource(key.gvk(), key.Namespace).Delete(ctx, key.Name, opts); !apierrors.IsNotFound(err) {
			return kubeError(err)
		}
		return nil
	})
}
