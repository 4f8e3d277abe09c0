package expose

import (
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lbkit/lbkit/healthprobe"
)

// snapshot is all that was read about one exposure. Planners get nothing else,
// and change nothing in it: a write or a further read gives a new snapshot.
type snapshot struct {
	// in is complete, but has nothing Prepared: that is for the planners to say. Its
	// objects stay as the call found them, so that every round renders alike.
	in     Input
	target Target
	needs  Needs
	// labels and inspects say what the provider's adapters can do.
	labels, inspects bool
	// installed says that something else writes the Kubernetes objects.
	installed bool
	// parent is the name of the exposure's parent, if it has or is to have one.
	parent string
	// cached says that the objects may come from a cache that lags.
	cached bool
	now    time.Time
	consents
	// privateOnly is Options.PrivateZonesOnly.
	privateOnly bool
	// newestPod is when the last of the exposure's pods was made, by the server's clock.
	newestPod time.Time
	// checksForAll, if set, are better than the Input's while the pods disagree.
	checksForAll []healthprobe.Result

	inv inventory
	// live has each object that was looked for, and nil for one that is absent.
	live map[objectKey]Object
	// seen is the object that the controller serves, and what became of it.
	seen sighting
	// neighbours are the cluster's Services, or nil if they were not listed.
	neighbours []corev1.Service
	bindings   bindings
	// left has the addresses that are being given up, or is nil if they were not read.
	left []Address

	// addresses has what was found under each name that the target needs, or for
	// each address that the Spec borrows.
	addresses [][]Address
	balancers []Balancer
	secrets   map[types.NamespacedName]keyPair
	// referenced has the certificates that the Spec names. One that cannot be
	// looked up is absent.
	referenced map[string]Certificate
	// certificates are those that bear our mark.
	certificates []Certificate
	// names has each of the Spec's names, and former those of ours that the
	// inventory lists and the Spec may have dropped.
	names, former []Name
	// unseen are listed names whose zone the provider cannot find, and strays are
	// names of ours that neither the Spec nor an inventory has.
	unseen []string
	strays []Name
	// public are those of an internal Spec's names that a public zone holds.
	public []string
	// named is what the Spec's own annotations newly refer to.
	named []loan
	// validation has the names by which a managed certificate is validated.
	validation []Name
	// consulted has what the target asked to see, or is nil if it was not asked.
	consulted map[corev1.ObjectReference]Object
}

func (s snapshot) mark() Mark     { return s.in.Mark() }
func (s snapshot) traits() Traits { return s.target.Traits() }
func (s snapshot) front() Object  { return s.seen.object }
func (s snapshot) assigned() bool { return s.seen.status.State == StateAssigned }

func (s snapshot) serviceKey() objectKey {
	return frontKey(KindService, s.in.Spec.Namespace, s.in.Spec.serviceName())
}

func (s snapshot) frontKey() objectKey {
	return frontKey(s.traits().Front, s.in.Spec.Namespace, s.in.Spec.serviceName())
}

// withObject returns the snapshot with one object replaced. Nil means absent.
func (s snapshot) withObject(key objectKey, obj Object) snapshot {
	live := map[objectKey]Object{}
	maps.Copy(live, s.live)
	live[key], s.live = obj, live
	if key == s.frontKey() {
		s.seen.object = obj
	}
	return s
}

// withCertificates returns the snapshot with those of found that are ours and new.
func (s snapshot) withCertificates(found []Certificate) snapshot {
	s.certificates = slices.Clone(s.certificates)
	for _, cert := range marked(found, s.mark()) {
		if !slices.Contains(idsOf(s.certificates), cert.ID) {
			s.certificates = append(s.certificates, cert)
		}
	}
	return s
}

// after returns the snapshot as a step has left things, without reading them again.
func (s snapshot) after(st step, o outcome) snapshot {
	switch {
	case o.held:
	case st.reserve != nil:
		s.addresses = slices.Clone(s.addresses)
		s.addresses[slices.IndexFunc(s.needs.Addresses, func(r AddressRequest) bool { return r.Name == st.reserve.Name })] = o.addresses
	case st.relabel != nil:
		s.addresses = slices.Clone(s.addresses)
		s.addresses[slices.IndexFunc(s.addresses, func(found []Address) bool { return slices.Contains(idsOf(found), st.relabel.Address.ID) })] = o.addresses
	case st.unlabel != nil:
		s.left = []Address{}
	case st.build != nil:
		s.balancers = []Balancer{o.balancer}
	case st.upload != nil:
		s = s.withCertificates(o.certificates)
	case st.discard != nil:
		s.certificates = slices.DeleteFunc(slices.Clone(s.certificates), func(c Certificate) bool { return c.ID == st.discard.ID })
	case st.records != nil:
		s.former = slices.DeleteFunc(slices.Clone(s.former), st.records.Name.is)
		s.strays = slices.DeleteFunc(slices.Clone(s.strays), st.records.Name.is)
		s = s.withValidation(*st.records)
	case st.remove != nil:
		s = s.withObject(st.remove.key, nil)
	case st.apply != nil:
		s = s.withObject(st.apply.key, o.object)
		if svc, ok := o.object.(*corev1.Service); ok && st.apply.key == s.serviceKey() {
			s.inv, _ = readInventory(svc) // It is the one just written.
		}
	}
	return s
}
