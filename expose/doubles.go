package expose

import (
	"context"
	"slices"
)

// Where a cloud's names are not unique, a lost reply or a lost race can leave a second
// address or certificate that no inventory lists. This file finds and removes it.

// tried is what a call has tried to create, in any of its passes.
type tried struct {
	reserve, upload bool
	uploaded        []Certificate
	// tidied says that the last pass has seen to the duplicates.
	tidied bool
}

func (t *tried) sending(st step) {
	t.reserve, t.upload = t.reserve || st.reserve != nil, t.upload || st.upload != nil
}

// sent keeps the certificate that an upload has made, since a search may not show it yet.
func (t *tried) sent(o outcome) {
	if n := len(o.certificates); n > 0 {
		t.uploaded = append(t.uploaded, o.certificates[n-1])
	}
}

// inheritUploads takes over the duty of looking for duplicates from earlier calls, and
// reports whether there is one.
func (c *call) inheritUploads() bool {
	var left tried
	c.trace(func(t *trace) { left, t.untidy = t.untidy, tried{} })
	c.tried.tidied, c.tried.upload = false, c.tried.upload || left.upload
	for _, cert := range left.uploaded {
		if !slices.Contains(idsOf(c.tried.uploaded), cert.ID) {
			c.tried.uploaded = append(c.tried.uploaded, cert)
		}
	}
	return left.upload
}

// bequeathUploads leaves that duty to later calls, if this pass has ended before it.
func (c *call) bequeathUploads() {
	if c.tried.upload && !c.tried.tidied {
		c.trace(func(t *trace) {
			t.untidy = tried{upload: true, uploaded: slices.Concat(t.untidy.uploaded, c.tried.uploaded)}
		})
	}
}

// tidied ends that duty.
func (c *call) tidied() {
	if c.tried.tidied = true; c.tried.upload {
		c.trace(func(t *trace) { t.untidy = tried{} })
	}
}

// clearDoubles sees to what a race or a lost reply has made twice. It runs only
// once the chosen addresses are attached, when every caller agrees on them.
func (c *call) clearDoubles(ctx context.Context, p plan) (plan, error) {
	s := p.from
	doubled := s.in.Spec.reserves() && slices.ContainsFunc(s.addresses, func(found []Address) bool { return len(found) > 1 })
	if c.tried.reserve || doubled {
		found, err := mapEach(p.in.Prepared.Addresses, func(a Address) ([]Address, error) { return c.findAddresses(ctx, Query{Name: a.Name}) })
		if err == nil {
			_, err = c.execute(ctx, planDoubles(slices.Concat(found...), p.in)...)
		}
		if err != nil {
			return p, err
		}
	}
	if !c.tried.upload {
		return p, nil
	}
	s, err := c.addCertificates(ctx, s, Query{Mark: s.mark()})
	if err != nil {
		return p, err
	}
	s, c.tried.uploaded = s.withCertificates(c.tried.uploaded), nil
	return c.planFrom(ctx, s)
}

// planDoubles releases those of our addresses that are not the chosen ones.
func planDoubles(found []Address, in Input) (steps []step) {
	for _, a := range marked(found, in.Mark()) {
		if !slices.Contains(idsOf(in.Prepared.Addresses), a.ID) {
			steps = append(steps, releaseStep(a))
		}
	}
	return steps
}
