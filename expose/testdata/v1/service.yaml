metadata:
  namespace: shop
  name: public
  labels: {lbkitversion: "1", lbkitowner: prod-eu, lbkitnamespace: shop, lbkitname: public}
  annotations:
    lbkit/inventory: '{"v":1,"adopted":{"ports":["443/TCP"],"named":["80/TCP"],"fields":["loadBalancerIP"]},"scope":"Public","addresses":["shop"],"certificates":["cert-2","cert-1"],"names":["api.example.com"],"objects":[{"apiVersion":"networking.k8s.io/v1","kind":"Ingress","namespace":"app","name":"shop-public"}],"healthPorts":["9901/TCP"],"checks":[{"port":"80/TCP","target":"web","targetPort":8080,"fidelity":"exact","check":{"protocol":"HTTP","port":8080,"path":"/ready"}}]}'
    lbkit/request: '{"v":1,"addrs":["203.0.113.7"],"name":"api.example.com","families":["IPv4","IPv6"]}'
    lbkit/merged: '{"v":1,"annotations":["team"],"ports":["81/TCP"]}'
    lbkit/leaving: 203.0.113.9,lb.example.com
