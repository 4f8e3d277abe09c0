package expose

import (
	"context"
	"fmt"
	"slices"
)

// The cluster and the cloud share no transaction. This file is how a call that has
// been overtaken, by a newer Spec or by a deletion, notices and stands back.

// standing has the digests by which a call knows its own Spec on each object: the one
// that was last seen in place, and those of writes whose outcome is unknown. It is nil
// until the Spec has been in place.
type standing map[objectKey][]string

func digestOf(obj Object) string {
	if obj == nil {
		return ""
	}
	return obj.GetAnnotations()[keyDigest]
}

func standingOf(s snapshot) standing {
	own := standing{}
	for key, obj := range s.live {
		if digest := digestOf(obj); digest != "" {
			own[key] = []string{digest}
		}
	}
	return own
}

// sending adds a write that may take effect though its reply is lost.
func (own standing) sending(st step) {
	if st.apply != nil && own[st.apply.key] != nil {
		own[st.apply.key] = append(own[st.apply.key], digestOf(st.apply.config))
	}
}

// sent leaves only what a write is known to have stored.
func (own standing) sent(st step, o outcome) {
	if st.apply != nil && own != nil {
		own[st.apply.key] = []string{digestOf(o.object)}
	}
}

// checkOvertaken refuses a plan that would undo what another caller wrote after this
// call's own Spec was in place.
func checkOvertaken(p plan, own standing) error {
	for key, obj := range p.from.live {
		if digest := digestOf(obj); digest == "" || own[key] == nil || slices.Contains(own[key], digest) {
			continue
		}
		edits := slices.ContainsFunc(changesOf(p.steps[:roundInventory]...), func(c Change) bool { return len(c.Edits) > 0 || c.Action != ActionUpdate })
		if edits || p.from.inv.Version != 0 && !slices.Equal(p.from.inv.Names, inventoryOf(p).Names) {
			return fmt.Errorf("%s: %w: another caller has applied a different spec since this call began, and that one stands", key, ErrConflict)
		}
	}
	return nil
}

// confirmNames looks at the cluster again after records were written. A deletion or
// a newer Spec that came just before could not see them, so they are taken back here.
func (c *call) confirmNames(ctx context.Context, s snapshot, written []step) error {
	key := s.serviceKey()
	if s.installed {
		key = s.frontKey()
	}
	obj, err := c.get(ctx, key, false)
	if err != nil {
		return err
	}
	var unwanted []string
	for _, st := range written {
		unwanted = append(unwanted, st.Name)
	}
	if obj != nil && obj.GetDeletionTimestamp() == nil && (s.installed || ours(obj, s.mark())) {
		inv, _ := readStored[inventory](obj, keyInventory)
		if s.installed || inv.Version == 0 {
			return nil
		}
		unwanted = without(unwanted, inv.Names)
	}
	if len(unwanted) == 0 {
		return nil
	}
	names, _, err := c.namesOf(ctx, s.mark(), unwanted)
	if err == nil {
		_, err = c.execute(ctx, planNameRemoval(names, s.mark(), InPlace)...)
	}
	if err != nil {
		return err
	}
	return fmt.Errorf("%s: %w", key, errRace)
}
