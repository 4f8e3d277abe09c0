namespace: shop
name: public
from: api
selector: {app: api}
adopt: true
scope: Public
trafficPolicy: Local
ipFamilies: [IPv4, IPv6]
proxyProtocol: true
sourceRanges: [192.0.2.0/24]
annotations: {team: shop}
gates: {healthy: true, resolvable: true, reachable: true}
staticIP:
  reserve: shop
  ids: [eipalloc-1]
  addresses: [203.0.113.7]
dns:
  label: ""
  names: [api.example.com]
  ttlSeconds: 60
  alias: true
ports:
- name: https
  port: 443
  targetPort: web
  protocol: TCP
  appProtocol: https
  check:
    protocol: HTTPS
    port: 8443
    path: /ready
    host: api.example.com
    service: cart
    intervalSeconds: 10
    timeoutSeconds: 2
    healthyThreshold: 2
    unhealthyThreshold: 3
    statusCodes: {min: 200, max: 299}
  tls:
    at: Gateway
    secret: api-tls
    certificate: stored
    managed: true
    issuer: {name: acme, kind: ClusterIssuer, group: cert-manager.io}
    route:
      class: edge
      namespace: app
      service: web
      port: 80
      redirectHTTP: true
      annotations: {team: web}
