package expose

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/lbkit/lbkit/healthprobe"
)

// This file renders for a Service that something else installs, and finds it again.

// keyExposure is on an installed Service that has not its exposure's name: "owner/name".
const keyExposure = storedPrefix + "exposure"

// maxInfrastructure is how many annotations a Gateway's spec.infrastructure takes.
const maxInfrastructure = 16

// PodTemplate makes [Client.Render] take the health checks from the pods that are
// about to be installed, and not from those that run. The result is then the same
// before and after the installation.
func PodTemplate(template *corev1.PodTemplateSpec) CallOption {
	return func(c *call) { c.template = template }
}

func (s Spec) serviceName() string { return cmp.Or(s.InstalledAs, s.Name) }

func (m Mark) link() string { return m.Owner + "/" + m.Name }

func refuseInstalled(spec Spec) error {
	if spec.InstalledAs == "" {
		return nil
	}
	return fmt.Errorf("spec %s is %w here: installedAs says that something else writes the Service; call Prepare, Render and Publish", spec.Key(), ErrInvalid)
}

// checksToRender reads no pod for a Spec with InstalledAs, since there are none
// before the first installation.
func (c *call) checksToRender(ctx context.Context, spec Spec) ([]healthprobe.Result, error) {
	switch {
	case c.template != nil:
		if len(spec.Selector) == 0 {
			spec.Selector = c.template.Labels
		}
		checks, err := resolveChecks(spec, []*corev1.Pod{healthprobe.FromTemplate(spec.Namespace, c.template)})
		if slices.ContainsFunc(checks, unsettled) {
			err = fmt.Errorf("spec %s is %w: the pod template's labels %v do not match the selector %v", spec.Key(), ErrInvalid, c.template.Labels, spec.Selector)
		}
		return checks, err
	case spec.InstalledAs != "":
		return resolveChecks(spec, nil)
	}
	checks, _, err := c.checks(ctx, spec)
	return checks, err
}

// renderInstalled is Render for a live installation, whose values are typically only
// the annotations. A check that the pods have only now revealed is held back until the
// Service has the port that it needs: the controller would fail the whole Service. The
// port itself is rendered, for an installer that passes it on.
func (c *call) renderInstalled(in Input) (Rendered, error) {
	r, err := Render(c.provider.Target, in)
	if live := in.Live; err != nil || live == nil || in.Spec.Adopt || c.template != nil || ours(live, in.Mark()) || live.Annotations[keyMerged] != "" {
		return r, err
	}
	in.Checks = slices.Clone(in.Checks)
	lacking := slices.DeleteFunc(r.closedPorts(), func(port corev1.ServicePort) bool {
		return slices.ContainsFunc(in.Live.Spec.Ports, func(p corev1.ServicePort) bool { return p.Name == port.Name })
	})
	for _, port := range lacking {
		for i := range in.Checks {
			if check := &in.Checks[i]; in.Spec.Ports[i].Check == nil && check.Check.Port == port.TargetPort.IntVal && !check.OnTrafficPort() {
				check.Check, check.Fidelity = healthprobe.Check{Protocol: healthprobe.TCP, Port: check.TargetPort}, healthprobe.Fallback
				check.Notes = []healthprobe.Note{{Code: healthprobe.PortUnreachable, Message: "the Service has no port that leads to the probe's"}}
				in.Notes = union(in.Notes, []Note{noteOf(NoteWarning, "the check stays a TCP connect until the Service has %s", describePort(port))})
			}
		}
	}
	held, err := Render(c.provider.Target, in)
	if err != nil {
		return held, err
	}
	for _, port := range lacking {
		held.offer(port, r.Service)
	}
	return held, nil
}

// offer adds one of whole's closed ports, with the annotations that have its number in
// their key and so keep it closed. Without any it might be opened, and is left out.
func (r *Rendered) offer(port corev1.ServicePort, whole *corev1.Service) {
	closing := maps.Clone(whole.Annotations)
	maps.DeleteFunc(closing, func(key, _ string) bool {
		return !slices.Contains(strings.FieldsFunc(key, func(c rune) bool { return !unicode.IsDigit(c) }), strconv.Itoa(int(port.Port)))
	})
	if key := keyOf(port.Port, port.Protocol); len(closing) > 0 && findPort(r.Service.Spec.Ports, key) < 0 {
		r.Service.Annotations = labels.Merge(r.Service.Annotations, closing)
		r.Service.Spec.Ports, r.healthPorts = append(r.Service.Spec.Ports, port), append(r.healthPorts, key)
		for i, p := range r.Service.Spec.Ports { // One of several must have a name.
			r.Service.Spec.Ports[i].Name = cmp.Or(p.Name, portName(p.Port, p.Protocol))
		}
	}
}

// closedPorts returns the ports that exist only to be checked.
func (r Rendered) closedPorts() []corev1.ServicePort {
	return slices.DeleteFunc(slices.Clone(r.Service.Spec.Ports), func(p corev1.ServicePort) bool {
		return !slices.Contains(r.healthPorts, keyOf(p.Port, p.Protocol))
	})
}

func describePort(p corev1.ServicePort) string {
	return fmt.Sprintf("the port {name: %s, port: %d, targetPort: %s}", p.Name, p.Port, p.TargetPort.String())
}

// forInstaller adds what only someone who installs the objects needs to know.
func (r Rendered) forInstaller(target Target, in Input, needs Needs) Rendered {
	r.Notes = slices.Clone(in.Notes)
	for _, port := range r.closedPorts() {
		r.Notes = append(r.Notes, noteOf(NoteWarning, "the annotations need the Service to have %s, which the load balancer checks and does not open", describePort(port)))
	}
	for i, check := range r.Checks {
		if in.Spec.Ports[i].Check == nil && in.Checks[i].HasNote(healthprobe.NoPods) && check.Fidelity != healthprobe.Delegated {
			then := "will follow the readiness probe once pods run"
			if in.Spec.InstalledAs != "" {
				then = "stays so"
			}
			r.Notes = union(r.Notes, []Note{noteOf(NoteWarning, "no pod is known, so the health check is not the probe's, and %s; give the pods' template, or each port a check", then)})
		}
	}
	if len(r.Service.Annotations) > maxInfrastructure {
		r.timings = timingFields(target, in, needs, frontKey(KindService, in.Spec.Namespace, in.Spec.Name))
	}
	return r
}

// Infrastructure returns the Service's annotations for a Gateway's
// spec.infrastructure.annotations, which takes 16. If there are more, the health
// checks' timing is left to the controller; if that is not enough, it fails with
// [ErrUnsupported]. The notes say so, and what else the Gateway's Service must be given.
func (r Rendered) Infrastructure() (map[string]string, []Note, error) {
	annotations, notes := maps.Clone(r.Service.Annotations), slices.Clone(r.Notes)
	if len(annotations) > maxInfrastructure {
		delete(annotations, keyOwnChecks) // Only lint reads it.
	}
	if before := len(annotations); before > maxInfrastructure {
		maps.DeleteFunc(annotations, func(key, _ string) bool { return slices.Contains(r.timings, "metadata.annotations["+key+"]") })
		notes = append(notes, noteOf(NoteWarning, "%d annotations do not fit a Gateway, so the health checks have the controller's own intervals and thresholds", before))
	}
	if len(annotations) > maxInfrastructure {
		return nil, nil, fmt.Errorf("%d annotations are %w by a Gateway, which takes %d; put them into its controller's own template for the Service",
			len(annotations), ErrUnsupported, maxInfrastructure)
	}
	spec := r.Service.Spec
	for _, field := range []struct {
		name  string
		set   bool
		value any
	}{
		{"loadBalancerClass", spec.LoadBalancerClass != nil, *cmp.Or(spec.LoadBalancerClass, new(""))},
		{"loadBalancerIP", spec.LoadBalancerIP != "", spec.LoadBalancerIP},
		{"loadBalancerSourceRanges", len(spec.LoadBalancerSourceRanges) > 0, spec.LoadBalancerSourceRanges},
		{"externalTrafficPolicy", spec.ExternalTrafficPolicy == corev1.ServiceExternalTrafficPolicyLocal, spec.ExternalTrafficPolicy},
		{"ipFamilies", len(spec.IPFamilies) > 0, spec.IPFamilies},
		{"sessionAffinity", spec.SessionAffinity == corev1.ServiceAffinityClientIP, spec.SessionAffinity},
		{"publishNotReadyAddresses", spec.PublishNotReadyAddresses, true},
		{"allocateLoadBalancerNodePorts", !*cmp.Or(spec.AllocateLoadBalancerNodePorts, new(true)), false},
	} {
		if field.set {
			notes = append(notes, noteOf(NoteWarning, "annotations cannot carry spec.%s: %v; have the Gateway's controller set it on the Service", field.name, field.value))
		}
	}
	return annotations, notes, nil
}

// installedFor returns the Service that was installed for the exposure under another
// name, or nil. A caller that may not list Services is taken to have none.
func (c *Client) installedFor(ctx context.Context, mark Mark) (*corev1.Service, error) {
	found, err := list(ctx, nil, CacheQuery{Namespace: mark.Namespace}, c.kube.Typed.CoreV1().Services(mark.Namespace).List)
	if errors.Is(err, ErrPermission) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("list Services in %s: %w", mark.Namespace, err)
	}
	if i := slices.IndexFunc(found.Items, func(svc corev1.Service) bool { return svc.Annotations[keyExposure] == mark.link() }); i >= 0 {
		return &found.Items[i], nil
	}
	return nil, nil
}

// seeInstalled looks for such a Service if the exposure has none of lbkit's.
func (d *remover) seeInstalled(ctx context.Context) (*corev1.Service, error) {
	if d.inventoryListed {
		return nil, nil
	}
	svc, err := d.installedFor(ctx, d.mark)
	if svc != nil {
		d.see(svc)
	}
	return svc, err
}

// missingParts lists what the annotations of an installed Service rely on, and it lacks.
func missingParts(s snapshot) (missing []string) {
	svc, ok := s.front().(*corev1.Service)
	if !ok {
		return nil
	}
	if got, want := svc.Annotations[keyExposure], s.mark().link(); got != want && (got != "" || svc.Name != s.mark().Name) {
		missing = append(missing, fmt.Sprintf("%s is %q, not %q", keyExposure, got, want))
	}
	for _, key := range slices.Sorted(maps.Keys(svc.Annotations)) {
		name := svc.Annotations[key]
		if slices.ContainsFunc(s.traits().HealthPortPrefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) }) &&
			!slices.ContainsFunc(svc.Spec.Ports, func(p corev1.ServicePort) bool { return p.Name == name }) {
			missing = append(missing, fmt.Sprintf("%s names the port %s, which the Service lacks", key, name))
		}
	}
	return missing
}
