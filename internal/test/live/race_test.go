package live

import (
	"context"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/lbkit/lbkit/expose"
)

func TestDeleteEndsJustBeforeARecordIsWritten(t *testing.T) {
	each(t, append([]string{"aws-alb"}, clouds...), func(w *world) {
		spec := w.spec("api")
		slow := w.beforeRecord(func() { must(w.client.Delete(w.ctx, spec.Key(), release)) })
		must(slow.Ensure(w.ctx, spec))
		w.nothingDangles()
		w.serves("http://api.example.com")
	})
}

// The record is written after Delete has looked for names, while the Service still stands.
func TestRecordIsWrittenDuringADelete(t *testing.T) {
	each(t, clouds, func(w *world) {
		spec, p := w.spec("api"), w.Provider
		w.ensure(spec)
		p.Records = afterChange{p.Records, sync.OnceFunc(func() { must(w.client.Reconcile(w.ctx, spec)) })}
		must(w.newClient("prod", p, 0).Delete(w.ctx, spec.Key(), release))
		w.nothingDangles()
	})
}

type afterChange struct {
	expose.Records
	hook func()
}

func (a afterChange) ChangeName(ctx context.Context, c expose.NameChange) error {
	defer a.hook()
	return a.Records.ChangeName(ctx, c)
}

func TestNewerSpecDropsANameAsItIsWritten(t *testing.T) {
	each(t, append([]string{"aws-alb"}, clouds...), func(w *world) {
		_, err := w.beforeRecord(func() { w.ensure(w.spec("new"), anything) }).Ensure(w.ctx, w.spec("old"), anything)
		if w.hasRecord("old.example.com") {
			w.t.Error("the dropped name is published")
		}
		w.refused(err, expose.ErrConflict, "another caller")
		w.serves("http://new.example.com")
	})
}

func TestOlderEnsureDoesNotUndoANewerSpec(t *testing.T) {
	each(t, []string{"azure", "aws-alb"}, func(w *world) {
		open, closed := w.spec(), w.spec()
		closed.SourceRanges = []netip.Prefix{netip.MustParsePrefix("198.51.100.0/24")}
		overtake := sync.OnceFunc(func() { must(w.client.Reconcile(w.ctx, closed, anything)) })
		_, err := w.client.Ensure(w.ctx, open, expose.OnProgress(func(p expose.Progress) {
			if p.Status != nil {
				overtake()
			}
		}))
		if plan := must(w.client.Plan(w.ctx, closed)); len(plan.Changes) > 0 {
			w.t.Errorf("the newer Spec was undone:\n%s", plan)
		}
		w.refused(err, expose.ErrConflict, "another caller")
	})
}

// Reconcile ends before the load balancer is assigned, so a later call must finish the job.
func TestCertificateUploadedTwiceIsRemoved(t *testing.T) {
	each(t, []string{"aws-nlb-ip"}, func(w *world) {
		w.issue()
		spec, p := withTLS(w.spec("api"), expose.TLS{Secret: "tls"}), w.Provider
		p.Certificates = beforeUpload{p.Certificates, sync.OnceFunc(func() { must(w.client.Reconcile(w.ctx, spec)) })}
		loser := w.newClient("prod", p, 0)
		for ready := false; !ready; w.settle() {
			ready = must(loser.Reconcile(w.ctx, spec)).Ready
		}
		if certs := must(w.Provider.Certificates.FindCertificates(w.ctx, expose.Query{Mark: expose.Mark{Owner: "prod"}})); len(certs) != 1 {
			w.t.Errorf("the cloud holds %v; want one certificate", certs)
		}
	})
}

type beforeUpload struct {
	expose.Certificates
	hook func()
}

func (b beforeUpload) UploadCertificate(ctx context.Context, r expose.CertificateRequest) (expose.Certificate, error) {
	b.hook()
	return b.Certificates.UploadCertificate(ctx, r)
}

// lagging misses the first addresses that it is asked for.
type lagging struct {
	expose.Addresses
	misses *atomic.Int32
}

func (l lagging) FindAddresses(ctx context.Context, q expose.Query) ([]expose.Address, error) {
	if l.misses.Add(-1) >= 0 {
		return nil, nil
	}
	return l.Addresses.FindAddresses(ctx, q)
}

// Another caller has made the address and the load balancer, and is yet to write the Service.
func TestALoadBalancerShowsThatItsAddressIsOnlyLate(t *testing.T) {
	each(t, []string{"hetzner"}, func(w *world) {
		spec, p, misses := w.spec(), w.Provider, new(atomic.Int32)
		want := must(w.client.Prepare(w.ctx, spec)).Addrs()
		misses.Store(2)
		p.Addresses = lagging{p.Addresses, misses}
		if status, err := w.newClient("prod", p, 0).Ensure(w.ctx, spec); err != nil || !slices.Equal(status.Addrs, want) {
			w.t.Errorf("Ensure = %v, %v; want it ready on %v", status, err, want)
		}
	})
}
