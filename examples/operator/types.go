package main

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/lbkit/lbkit/expose"
)

const group = "lbkit.example.com"

// Exposure asks for a load balancer. Its Service has the same namespace and name.
// The schema is in config/crd.yaml.
type Exposure struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	Spec   ExposureSpec   `json:"spec"`
	Status ExposureStatus `json:"status,omitzero"`
}

// ExposureSpec is an expose.Spec with the options of the calls.
type ExposureSpec struct {
	expose.Spec `json:",inline"`
	// Allow consents to changes of this impact for as long as it is set.
	Allow expose.Impact `json:"allow,omitzero"`
	// Release gives up the reserved addresses when the Exposure is deleted.
	Release bool `json:"release,omitempty"`
}

// ExposureStatus has one condition, Ready.
type ExposureStatus struct {
	Endpoint   string             `json:"endpoint,omitempty"`
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// ExposureList is a list of Exposures.
type ExposureList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`

	Items []Exposure `json:"items"`
}

// DeepCopy returns a copy that shares nothing with e.
func (e *Exposure) DeepCopy() *Exposure {
	out := *e
	out.ObjectMeta = *e.ObjectMeta.DeepCopy()
	e.Spec.DeepCopyInto(&out.Spec.Spec)
	out.Status.Conditions = slices.Clone(e.Status.Conditions)
	return &out
}

// DeepCopyObject implements runtime.Object.
func (e *Exposure) DeepCopyObject() runtime.Object { return e.DeepCopy() }

// DeepCopyObject implements runtime.Object.
func (l *ExposureList) DeepCopyObject() runtime.Object {
	out := &ExposureList{TypeMeta: l.TypeMeta, ListMeta: *l.DeepCopy()}
	for i := range l.Items {
		out.Items = append(out.Items, *l.Items[i].DeepCopy())
	}
	return out
}

func newScheme() *runtime.Scheme {
	s, version := runtime.NewScheme(), schema.GroupVersion{Group: group, Version: "v1alpha1"}
	utilruntime.Must(scheme.AddToScheme(s))
	s.AddKnownTypes(version, &Exposure{}, &ExposureList{})
	metav1.AddToGroupVersion(s, version)
	return s
}
