# HTTP worked. Then came port 443 and a Secret, and HTTPS did not.
apiVersion: v1
kind: Service
metadata:
  name: web
  namespace: shop
spec:
  type: LoadBalancer
  loadBalancerIP: 203.0.113.10
  selector: {app: web}
  ports:
  - name: https
    port: 80
    targetPort: 3000
    port: 443
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  namespace: shop
spec:
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      containers:
      - name: web
        image: web
        ports:
        - containerPort: 3000
        readinessProbe:
          httpGet: {path: /ready, port: 3000}
      volumes:
      - name: tls
        secret: {secretName: web-tls}
