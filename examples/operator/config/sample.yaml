apiVersion: lbkit.example.com/v1alpha1
kind: Exposure
metadata: {namespace: shop, name: api-public}
spec:
  from: api
  scope: Public
  staticIP: {reserve: shop-api}
  dns: {names: [api.example.com]}
  release: true
