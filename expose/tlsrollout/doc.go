// Package tlsrollout turns TLS on in a running workload, in stages.
//
// A plain rolling update fails requests, because for a while some pods speak
// only TLS and others only plain text. A [Rollout] goes from [Plain] to
// [Strict] by way of [Permissive], which can talk to both. You say how the
// application is switched; the rollout owns the order and the gates, and moves
// the probes and the load balancer's check in step.
//
// [Servers] is the plan for one workload. [Mesh] is the plan for servers with
// a client agent on every node.
//
// Progress is kept in the workload's "lbkit/tls-rollout" annotation, so any
// process that builds the same plan can resume it or roll it back, wherever
// the last one stopped.
package tlsrollout
