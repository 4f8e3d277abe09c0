package live

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lbkit/lbkit/expose"
)

func TestDeleteRefusesStrayWhiteSpace(t *testing.T) {
	each(t, []string{"aws-alb", "gce-ingress"}, func(w *world) {
		spec := w.spec("api")
		w.ensure(spec)
		for _, name := range []string{"public\r", " public", "public,x=y", "Public"} {
			key := spec.Key()
			key.Name = name
			w.unwritten(func() {
				_, err := w.deleteSoon(w.client, key)
				w.refused(err, expose.ErrInvalid)
			})
		}
	})
}

func TestNameInAZoneThatCannotBeSeen(t *testing.T) {
	each(t, []string{"aws-nlb-ip", "azure", "hetzner"}, func(w *world) {
		dns, spec, mixed := newWorld(w.t, "gce-l4", "other.test"), w.spec(), w.Provider
		spec.DNS, mixed.Records = &expose.DNS{Names: []string{"api.other.test"}}, dns.Provider.Records
		right := w.newClient("prod", mixed, 0)
		must(right.Ensure(w.ctx, spec))
		w.unwritten(func() {
			_, err := w.deleteSoon(w.client, spec.Key(), release)
			w.refused(err, expose.ErrNotFound, "api.other.test")
		})
		w.noted(w.ensure(w.spec(), anything).Notes, "api.other.test")

		// The error's two ways out.
		if w.target == "azure" {
			w.patch("kubectl-annotate", `{"metadata":{"annotations":{"lbkit/inventory":null}}}`)
			must(w.client.Delete(w.ctx, spec.Key(), release))
		} else if must(right.Ensure(w.ctx, w.spec(), anything)); dns.hasRecord("api.other.test") {
			w.t.Error("the name stays, though the Records that wrote it were used")
		}
	})
}

func TestDeleteSparesWhatServesAnotherCluster(t *testing.T) {
	t.Parallel()
	for _, tt := range []struct {
		target         string
		static, cloned bool
	}{
		{"aws-nlb-ip", true, true}, {"aws-nlb-ip", false, false}, {"aws-alb", false, false}, {"azure", true, true},
		{"azure", false, true}, {"gce-l4", true, false}, {"hetzner", true, true}, {"hetzner", false, false},
	} {
		t.Run(tt.target, func(t *testing.T) {
			w, clone := newWorld(t, tt.target, "example.com"), newWorld(t, tt.target, "example.com")
			spec := w.spec("api")
			if !tt.static {
				spec.StaticIP = nil
			}
			w.ensure(spec)
			if clone.Controllers = nil; tt.cloned {
				clone.restore(w.service())
				_, err := clone.deleteSoon(clone.newClient("staging", w.Provider, 0), spec.Key())
				if w.refused(err, expose.ErrNotOwned); strings.Contains(err.Error(), "as that owner") {
					t.Errorf("the error advises a deletion of production: %v", err)
				}
			}
			w.unwritten(func() {
				removal, err := clone.deleteSoon(clone.newClient("prod", w.Provider, 0), spec.Key(), release)
				if err != nil || !strings.Contains(removal.Waiting, "another cluster") {
					t.Errorf("Delete in the clone = %v, %v; want it to wait, and say why", removal, err)
				}
			})
			w.serves("http://api.example.com")
		})
	}
}

func TestOrphansListDanglingNames(t *testing.T) {
	replace := func(kind corev1.ServiceType) func(*world) {
		return func(w *world) {
			w.deleteByHand()
			for _, name := range []string{"squatter", "public"} { // The first takes the former address, if the cloud reuses it.
				w.install(&corev1.Service{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.ServiceSpec{Type: kind, Ports: []corev1.ServicePort{{Port: 80}}}}, nil)
			}
		}
	}
	t.Parallel()
	for name, damage := range map[string]func(*world){
		"made ClusterIP": func(w *world) {
			w.patch("kubectl-patch", `{"spec":{"type":"ClusterIP","externalTrafficPolicy":null,"allocateLoadBalancerNodePorts":null,"ports":[{"name":"http","port":80}]}}`)
		},
		"replaced":                    replace(corev1.ServiceTypeClusterIP),
		"replaced by a load balancer": replace(corev1.ServiceTypeLoadBalancer),
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, "azure", "example.com")
			spec := w.spec("api")
			spec.StaticIP = nil
			w.ensure(spec)
			damage(w)
			if got := w.orphans(); !slices.Equal(got, []string{"name api.example.com"}) {
				t.Errorf("orphans are %q; want the name", got)
			}
		})
	}
}

func TestLiveExposureHasNoOrphans(t *testing.T) {
	each(t, append([]string{"aws-alb", "gce-gateway"}, clouds...), func(w *world) {
		if w.ensure(w.spec("api")); len(w.orphans()) > 0 {
			w.t.Errorf("orphans are %q; want none", w.orphans())
		}
	})
}

func TestOrphansGoOnPastALaterFormat(t *testing.T) {
	each(t, []string{"azure"}, func(w *world) {
		gone := w.spec()
		gone.Name, gone.StaticIP.Reserve = "gone", "gone"
		must(w.client.Prepare(w.ctx, gone))
		w.ensure(w.spec("api"))
		w.annotate("lbkit/inventory", `{"v":2}`)
		var told []string
		found, err := w.client.Orphans(w.ctx, expose.OnProgress(func(p expose.Progress) { told = append(told, p.String()) }))
		if err != nil || len(found) != 1 || found[0].Name != "gone" || !strings.Contains(strings.Join(told, "\n"), "shop/public") {
			w.t.Errorf("Orphans = %v, %v, and told %q; want the other address, and a note", found, err, told)
		}
	})
}

func TestNameDroppedAfterTheServiceWasLost(t *testing.T) {
	each(t, clouds, func(w *world) {
		w.ensure(w.spec("api", "old", "older"))
		w.deleteByHand()
		w.noted(w.ensure(w.spec("api", "old")).Notes, "older.example.com")
		w.deleteByHand()
		if w.ensure(w.spec("api"), anything); w.hasRecord("old.example.com") || w.hasRecord("older.example.com") {
			w.t.Error("a dropped name stays, though the call had consent")
		}
	})
}

func TestLastCallOfADeletionSaysWhatIsKept(t *testing.T) {
	each(t, clouds, func(w *world) {
		w.ensure(w.spec("api"))
		removal := must(w.deleteSoon(w.client, w.spec().Key()))
		if w.noted(removal.Notes, "shop-public"); !removal.Done {
			w.t.Errorf("%v; want it done", removal)
		}
	})
}

func TestAddressThatAServiceAsksForIsNotReleased(t *testing.T) {
	each(t, []string{"azure", "gce-l4"}, func(w *world) {
		second := w.spec()
		second.Name, second.StaticIP = "second", &expose.StaticIP{Addresses: w.ensure(w.spec()).Addrs}
		must(w.client.Delete(w.ctx, w.spec().Key()))
		must(w.client.Reconcile(w.ctx, second)) // Its controller has yet to attach the address.
		if removal := must(w.client.ReconcileDelete(w.ctx, w.spec().Key(), release)); !strings.Contains(removal.Waiting, "shop/second") {
			w.t.Errorf("%v; want it to wait for shop/second", removal)
		}
	})
}

func TestDeleteAsksOnceAboutWhatManyNamesLeadTo(t *testing.T) {
	t.Parallel()
	lists := func(names int) int {
		w, clone := newWorld(t, "azure", "example.com"), newWorld(t, "azure", "example.com")
		spec := w.spec("api")
		for i := 1; i < names; i++ {
			spec.DNS.Names = append(spec.DNS.Names, fmt.Sprintf("api-%d.example.com", i))
		}
		w.ensure(spec)
		removal, err := clone.newClient("prod", w.Provider, 0).ReconcileDelete(w.ctx, spec.Key())
		if err != nil || !strings.Contains(removal.Waiting, "another cluster") {
			t.Fatalf("ReconcileDelete in the clone = %v, %v; want it to wait", removal, err)
		}
		return clone.Cluster.Requests("list", "services")
	}
	if one, many := lists(1), lists(8); many != one {
		t.Errorf("Services were listed %d times for 8 names, and %d times for one", many, one)
	}
}

func TestOrphansNeedsNoRightToIngresses(t *testing.T) {
	each(t, []string{"aws-alb"}, func(w *world) {
		w.ensure(w.spec("api"))
		w.Cluster.Forbid("get", "ingresses")
		var notes []expose.Note
		got, err := w.client.Orphans(w.ctx, expose.OnProgress(func(p expose.Progress) { notes = append(notes, *p.Note) }))
		if w.noted(notes, "taken to exist"); err != nil || len(got) > 0 {
			w.t.Errorf("the orphans are %v, %v; want none", got, err)
		}
		_, err = w.client.List(w.ctx, types.NamespacedName{})
		w.refused(err, expose.ErrPermission)
	})
}

type unsearchable struct{ expose.Addresses }

func (unsearchable) FindAddresses(context.Context, expose.Query) ([]expose.Address, error) {
	return nil, fmt.Errorf("the resource group is %w", expose.ErrNotFound)
}

func TestDeleteThatReleasesNothingNeedsNoAddresses(t *testing.T) {
	each(t, []string{"azure"}, func(w *world) {
		spec, p := w.spec(), w.Provider
		spec.StaticIP, p.Addresses = nil, unsearchable{}
		w.ensure(spec)
		removal, err := w.deleteSoon(w.newClient("prod", p, 0), spec.Key())
		if w.noted(removal.Notes, "resource group"); err != nil || !removal.Done {
			w.t.Errorf("the deletion is %v, %v; want it done", removal, err)
		}
		_, err = w.newClient("prod", p, 0).ReconcileDelete(w.ctx, spec.Key(), release)
		w.refused(err, expose.ErrNotFound)
	})
}
