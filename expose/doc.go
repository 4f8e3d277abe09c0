// Package expose puts a Kubernetes Service behind a cloud load balancer in one
// pass: a stable address, DNS names, a health check taken from the readiness
// probe, and TLS.
//
// The cloud's own Kubernetes controller runs the load balancer. This package
// prepares what that controller cannot, writes the objects that it reads, and
// reports what came of them.
//
// Describe what you want in a [Spec] and hand it to [Client.Ensure], or to
// [Client.Reconcile] in an operator. For a Service that something else
// installs, take the steps one by one: [Client.Prepare], [Render],
// [Client.Wait], [Client.Publish]. Every call is safe to repeat, also after one
// that died half way.
//
// A cloud plugs in as a [Provider]: a [Target] that knows what its controller
// reads, and small adapters over its API.
package expose
