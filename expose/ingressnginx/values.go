package ingressnginx

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/yaml"

	"github.com/lbkit/lbkit/expose"
)

// Values are values for the ingress-nginx chart, in the form that Helm's own
// packages take.
type Values map[string]any

// YAML returns the values as a file for helm's --values.
func (v Values) YAML() ([]byte, error) { return yaml.Marshal(v) }

// chartValues is the part of the chart's values that is ours to set.
type chartValues struct {
	TCP        map[string]string `json:"tcp,omitempty"`
	UDP        map[string]string `json:"udp,omitempty"`
	Controller struct {
		Config  map[string]string `json:"config"`
		Service serviceValues     `json:"service"`
	} `json:"controller"`
}

type serviceValues struct {
	Annotations    map[string]string                   `json:"annotations,omitempty"`
	TrafficPolicy  corev1.ServiceExternalTrafficPolicy `json:"externalTrafficPolicy"`
	Class          *string                             `json:"loadBalancerClass,omitempty"`
	IP             string                              `json:"loadBalancerIP,omitempty"`
	SourceRanges   []string                            `json:"loadBalancerSourceRanges,omitempty"`
	IPFamilies     []corev1.IPFamily                   `json:"ipFamilies,omitempty"`
	IPFamilyPolicy *corev1.IPFamilyPolicy              `json:"ipFamilyPolicy,omitempty"`
	EnableHTTP     bool                                `json:"enableHttp"`
	EnableHTTPS    bool                                `json:"enableHttps"`
	TargetPorts    map[string]intstr.IntOrString       `json:"targetPorts,omitempty"`
}

// Values returns the chart's values for the target: the top-level tcp and udp
// entries, the Service's annotations with the health check, and PROXY decoding
// on every TCP port exactly if the load balancer sends the header. It is pure.
//
// prepared is what [expose.Client.Prepare] returned for [Controller.Exposure].
// It may be zero if the Spec has no StaticIP and uploads no certificate.
func (c Controller) Values(target expose.Target, prepared expose.Prepared) (Values, error) {
	spec, err := c.Exposure()
	if err == nil {
		err = c.fitsChart()
	}
	if err != nil {
		return nil, err
	}
	svc, err := chartService(target, spec, prepared)
	if err != nil {
		return nil, err
	}
	ports, _ := c.ports(true) // Exposure has checked them
	v := chartValues{TCP: c.entries(ports, corev1.ProtocolTCP), UDP: c.entries(ports, corev1.ProtocolUDP)}
	v.Controller.Config = map[string]string{proxyKey: strconv.FormatBool(spec.ProxyProtocol)}
	v.Controller.Service = serviceValuesOf(svc)
	data, err := json.Marshal(v)
	if err != nil {
		return nil, err
	}
	var values Values
	return values, json.Unmarshal(data, &values)
}

func (c Controller) fitsChart() error {
	if c.Spec.Adopt || c.Spec.From != "" || len(c.Spec.Selector) > 0 {
		return fmt.Errorf("spec %s is %w for Helm: the chart makes the Service and chooses its pods; leave adopt, from and selector out", c.Spec.Key(), expose.ErrInvalid)
	}
	for _, p := range c.Spec.Ports {
		if p.Port != httpPort && p.Port != httpsPort || cmp.Or(p.Protocol, corev1.ProtocolTCP) != corev1.ProtocolTCP {
			return fmt.Errorf("port %d is %w in the spec, which takes TCP ports %d and %d only; declare it in the Controller's ports, with its backend",
				p.Port, expose.ErrInvalid, httpPort, httpsPort)
		}
	}
	return nil
}

// chartService renders the Service that the chart is to make.
func chartService(target expose.Target, spec expose.Spec, prepared expose.Prepared) (*corev1.Service, error) {
	r, err := render(target, spec, prepared)
	if err == nil && len(r.Service.Spec.Ports) > len(spec.Ports) {
		// The target reaches the health port through a Service port of its own,
		// which the chart has no value for.
		checkByConnecting(spec.Ports)
		r, err = render(target, spec, prepared)
	}
	switch {
	case err != nil:
		return nil, err
	case len(r.Others) > 0:
		return nil, fmt.Errorf("spec %s is %w in the chart's values: on %s it also needs a %s; use a target that serves a Service, and leave routes to the applications",
			spec.Key(), expose.ErrUnsupported, target.Traits().Name, r.Others[0].GetKind())
	case len(r.Service.Spec.Ports) > len(spec.Ports):
		return nil, fmt.Errorf("a health check on another port is %w in the chart's values: on %s it needs a Service port of its own; check the traffic port",
			expose.ErrUnsupported, target.Traits().Name)
	}
	return r.Service, nil
}

// render renders the Spec for a pod as the chart makes it.
func render(target expose.Target, spec expose.Spec, prepared expose.Prepared) (expose.Rendered, error) {
	container := corev1.Container{
		Name:  "controller",
		Ports: []corev1.ContainerPort{{Name: "http", ContainerPort: httpPort}, {Name: "https", ContainerPort: httpsPort}},
		ReadinessProbe: &corev1.Probe{ProbeHandler: corev1.ProbeHandler{
			HTTPGet: &corev1.HTTPGetAction{Path: "/healthz", Port: intstr.FromInt32(10254)},
		}},
	}
	spec.Selector = map[string]string{"app.kubernetes.io/component": "controller"}
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: spec.Namespace, Name: spec.Name, Labels: spec.Selector},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{container}},
	}
	in, err := expose.Resolve(spec, nil, []*corev1.Pod{pod})
	if err != nil {
		return expose.Rendered{}, err
	}
	in.Prepared = prepared
	return expose.Render(target, in)
}

func serviceValuesOf(svc *corev1.Service) serviceValues {
	s := svc.Spec
	v := serviceValues{
		Annotations: map[string]string{}, TargetPorts: map[string]intstr.IntOrString{},
		TrafficPolicy: s.ExternalTrafficPolicy, Class: s.LoadBalancerClass, IP: s.LoadBalancerIP,
		SourceRanges: s.LoadBalancerSourceRanges, IPFamilies: s.IPFamilies, IPFamilyPolicy: s.IPFamilyPolicy,
	}
	for key, value := range svc.Annotations {
		// The chart runs each value as a template.
		v.Annotations[key] = strings.ReplaceAll(value, "{{", `{{"{{"}}`)
	}
	enabled := func(name string, number int32) bool {
		i := slices.IndexFunc(s.Ports, func(p corev1.ServicePort) bool { return p.Port == number })
		if i >= 0 && s.Ports[i].TargetPort != intstr.FromInt32(number) {
			v.TargetPorts[name] = s.Ports[i].TargetPort
		}
		return i >= 0
	}
	v.EnableHTTP, v.EnableHTTPS = enabled("http", httpPort), enabled("https", httpsPort)
	return v
}
