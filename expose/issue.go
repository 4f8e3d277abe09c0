package expose

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/lbkit/lbkit/internal/fielddiff"
	"github.com/lbkit/lbkit/lbendpoint"
)

// CertificateIssuer is implemented by [Certificates] whose cloud issues and renews
// certificates. It serves [TLS].Managed on a target that sets [Needs].Issue.
//
// FindCertificates must return such a certificate in every state, with Pending,
// Failure and Validation filled in.
type CertificateIssuer interface {
	// IssueCertificate asks for a certificate for the request's DNSNames. It returns
	// once FindCertificates shows it, and does not wait for it to be issued.
	IssueCertificate(context.Context, CertificateRequest) (Certificate, error)
}

// reissueAfter is the age at which a certificate that has failed is asked for anew.
// Authorities count requests, and the cause seldom passes by itself.
const reissueAfter = 24 * time.Hour

// validationMark is the mark of validation records. Such a record serves every
// certificate that the account has for its name, in any region and whoever asked for
// it. So it is no exposure's, and nothing deletes it.
func validationMark() Mark {
	return Mark{Owner: "lbkit-shared", Namespace: "certificates", Name: "validation"}
}

func (p Port) managed() bool { return p.TLS != nil && p.TLS.Managed }

// issues reports whether the Certificates adapter is to issue a certificate.
func (s snapshot) issues() bool {
	return s.needs.Issue && slices.ContainsFunc(s.in.Spec.Ports, Port.managed)
}

// issueRequest names the certificate after its DNS names, so that other names are
// another certificate.
func (s snapshot) issueRequest() CertificateRequest {
	names := s.in.Spec.names()
	name := "lbkit-issued-" + s.mark().digest(slices.Sorted(slices.Values(names))...)
	return CertificateRequest{Name: name, Mark: s.mark(), DNSNames: slices.Clone(names)}
}

// issued returns the best of the certificates that were asked for under the Spec's
// names: one that is issued, else one that may yet be, else one that has failed.
func (s snapshot) issued() (Certificate, bool) {
	name := s.issueRequest().Name
	for _, fit := range []func(Certificate) bool{
		Certificate.usable,
		func(c Certificate) bool { return c.Failure == "" },
		func(c Certificate) bool { return c.Created.IsZero() || s.now.Sub(c.Created) < reissueAfter },
	} {
		if cert, ok := s.bestCertificate(func(c Certificate) bool { return c.Name == name && fit(c) }); ok {
			return cert, true
		}
	}
	return Certificate{}, false
}

func (c Certificate) usable() bool { return !c.Pending && c.Failure == "" }

// issue returns the cloud's certificate for the Spec's names, or a placeholder for it.
func (p *certificatePlan) issue(s snapshot) (Certificate, error) {
	request := s.issueRequest()
	cert, found := s.issued()
	switch {
	case found && cert.Failure != "":
		return cert, fmt.Errorf("the certificate for %s is %w: it was not issued: %s; once that is mended, delete certificate %s, or wait until it is a day old, and lbkit asks again",
			strings.Join(request.DNSNames, ", "), ErrInvalid, cert.Failure, cert.ID)
	case found:
		return cert, nil
	}
	if !slices.ContainsFunc(p.uploads, func(st step) bool { return st.Name == request.Name }) {
		for _, old := range s.certificates {
			if old.Name == request.Name && !old.InUse { // It goes first, since names may be unique.
				p.failed = append(p.failed, discardStep(old))
				p.notes = append(p.notes, noteOf(NoteWarning, "certificate %s is asked for anew, because it failed: %s", old.Name, old.Failure))
			}
		}
		edits := []Edit{{Field: "names", To: strings.Join(request.DNSNames, ",")}}
		p.uploads = append(p.uploads, step{Change: Change{Action: ActionCreate, Kind: KindCertificate, Name: request.Name, Edits: edits}, upload: &request})
	}
	return Certificate{Resource: Resource{ID: PendingID, Name: request.Name, Mark: request.Mark}, Pending: true}, nil
}

// readValidation adds the names by which the Spec's certificate is validated, as
// far as the snapshot lacks them. Before one is asked for, it sees that the world
// can resolve the Spec's names, as the authority must.
func (c *call) readValidation(ctx context.Context, s snapshot) (snapshot, error) {
	if !s.issues() {
		return s, nil
	}
	cert, found := s.issued()
	fqdns := slices.Sorted(maps.Keys(cert.Validation))
	if !found && s.in.Spec.Scope != Public {
		fqdns = s.in.Spec.names()
	}
	fqdns = slices.DeleteFunc(slices.Clone(fqdns), func(fqdn string) bool {
		return slices.ContainsFunc(s.validation, func(n Name) bool { return n.Name == fqdn })
	})
	names, err := mapEach(fqdns, func(fqdn string) (Name, error) { return c.readName(ctx, NameQuery{Name: fqdn, Scope: Public}) })
	if err != nil {
		return s, fmt.Errorf("a managed certificate is validated in public DNS: %w", err)
	}
	s.validation = slices.Concat(s.validation, names)
	return s, nil
}

// planValidation writes the validation records that are missing. It goes on doing so
// after the certificate is issued, because each renewal looks at them.
func planValidation(s snapshot) (steps []step, _ error) {
	if !s.issues() {
		return nil, nil
	}
	cert, _ := s.issued()
	for _, name := range s.validation {
		target, wanted := cert.Validation[name.Name]
		if !wanted || slices.ContainsFunc(name.Sets, func(set RecordSet) bool { return validates(set, target) }) {
			continue
		}
		value, err := lbendpoint.ParseTarget(target)
		if i := slices.IndexFunc(name.Sets, func(set RecordSet) bool { return set.Mark != validationMark() }); i >= 0 {
			err = notOwned("its "+string(name.Sets[i].Type)+" record", name.Sets[i].Mark, "correct or delete it")
		}
		if err != nil {
			return nil, fmt.Errorf("certificate %s needs %s to be a CNAME for %s: %w", cert.Name, name.Name, target, err)
		}
		set := RecordSet{Type: lbendpoint.CNAME, Values: []lbendpoint.Endpoint{value}, TTLSeconds: max(defaultTTL, name.MinTTLSeconds), Mark: validationMark()}
		steps = append(steps, recordSteps(NameChange{Name: name, Mark: validationMark(), Sets: []RecordSet{set}})...)
	}
	return steps, nil
}

// validates reports whether a set is the validation record, whoever wrote it. An
// adapter may leave out a value with an underscore, and some DNS services take the
// value only without it.
func validates(set RecordSet, target string) bool {
	return set.Type == lbendpoint.CNAME && set.Alias == Alias{} &&
		(len(set.Values) == 0 || strings.TrimPrefix(set.Values[0].String(), "_") == strings.TrimPrefix(target, "_"))
}

// withValidation returns the snapshot after a change, if that was of a validation record.
func (s snapshot) withValidation(c NameChange) snapshot {
	if i := slices.IndexFunc(s.validation, c.Name.is); i >= 0 && c.Mark == validationMark() {
		s.validation = slices.Clone(s.validation)
		s.validation[i].Sets = c.Sets
	}
	return s
}

// unissued says which certificate the plan must wait for, or returns "".
func (p plan) unissued() string {
	for _, cert := range p.in.Prepared.Certificates {
		if cert.Pending {
			return fmt.Sprintf("certificate %s for %s is not issued yet", cert.Name, strings.Join(p.in.Spec.names(), ", "))
		}
	}
	return ""
}

// needIssued is how a call that returns no Status reports that wait.
func (p plan) needIssued() error {
	if what := p.unissued(); what != "" {
		return &RetryError{After: requeueSoon, Err: fmt.Errorf("%s; call again", what)}
	}
	return nil
}

// awaitIssuance ends a pass whose certificate is not issued. No load balancer takes
// such a one, so a live exposure stays as it is, with its old certificate and names.
func (c *call) awaitIssuance(ctx context.Context, p plan) (Status, error) {
	c.standing = standingOf(p.from) // A Spec that is applied during the wait is the newer one.
	steps, err := planListing(p)
	if err == nil {
		_, err = c.execute(ctx, steps...)
	}
	status := p.from.seen.status
	if status.Ready {
		status.hold(ReasonCertificatePending, "%s; until then the load balancer stays as it is", p.unissued())
	} else {
		status = Status{Endpoints: status.Endpoints, Notes: status.Notes}.in(StatePending, ReasonCertificatePending, "%s", p.unissued())
	}
	c.tell(Progress{Status: &status})
	return status, err
}

// planListing adds our certificates to a live inventory and changes nothing else, so
// that they are deleted even if the Spec turns back before they are issued.
func planListing(p plan) ([]step, error) {
	key, inv := p.from.serviceKey(), p.from.inv
	live, _ := p.from.live[key].(*corev1.Service)
	if live == nil || inv.Version == 0 || containsAll(inv.Certificates, idsOf(p.from.certificates)) {
		return nil, nil
	}
	if !fielddiff.Owns(live.ManagedFields, p.from.mark().manager(), "metadata.annotations["+keyInventory+"]") {
		return nil, nil // Someone else holds it, as after a restore.
	}
	inv.Certificates = union(inv.Certificates, idsOf(p.from.certificates))
	write, err := amendment(live, p.from.mark(), map[string]string{keyInventory: encode(inv)})
	return []step{{Change: Change{Action: ActionUpdate, Kind: KindService, Name: key.path()}, apply: write}}, err
}

// keptValidation tells of the records that outlive deleted certificates, and that
// none of their successors uses.
func keptValidation(deleted []Certificate, successors ...Certificate) (notes []Note) {
	for _, cert := range deleted {
		for _, fqdn := range slices.Sorted(maps.Keys(cert.Validation)) {
			if !slices.ContainsFunc(successors, func(c Certificate) bool { return c.Pending && c.Validation == nil || c.Validation[fqdn] != "" }) {
				notes = append(notes, noteOf(NoteKept, "the validation record %s is kept, because the account's other certificates for that name renew by it", fqdn))
			}
		}
	}
	return notes
}
