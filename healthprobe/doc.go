// Package healthprobe translates a Kubernetes readiness probe into a load
// balancer's health check, and says how faithful the translation is.
//
// [Resolve] follows a Service port through its targetPort to the container
// that serves it and returns that container's readiness probe as a [Check].
// [Fit] reduces such results to what one load balancer can do, given its
// [Limits]. [Run] performs a check as that load balancer would. An [Index]
// resolves many Services against one list of pods.
//
// The package needs no client and no cloud SDK, and never changes the objects
// that it is given.
package healthprobe
