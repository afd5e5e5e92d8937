# For a tenant's own cluster: two Nodes that are replaced before they go, a web server on them, and
# a public address in front of that.
#
#   kubectl --kubeconfig "$(nimbus lab kubeconfig acme)" apply -f examples/node-pool.yaml
apiVersion: compute.coreweave.com/v1alpha1
kind: NodePool
metadata: {name: h100}
spec:
  instanceType: gd-8xh100ib-i128
  targetNodes: 2
  nodeLabels: {team: research}
  prefill: {timeout: 10s}   # A training job would want hours.
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: site}
spec:
  replicas: 2
  selector: {matchLabels: {app: site}}
  template:
    metadata: {labels: {app: site}}
    spec:
      nodeSelector: {team: research}
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: site}}}
      terminationGracePeriodSeconds: 1
      containers:
        - name: web
          image: registry.test/busybox
          command: [sh, -c, 'echo "$NODE" >/tmp/index.html && exec httpd -f -p 8080 -h /tmp']
          env: [{name: NODE, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}]
          readinessProbe: {tcpSocket: {port: 8080}, periodSeconds: 1}
---
apiVersion: v1
kind: Service
metadata:
  name: site
  annotations: {service.beta.kubernetes.io/coreweave-load-balancer-type: public}
spec:
  type: LoadBalancer
  selector: {app: site}
  ports: [{port: 80, targetPort: 8080}]
