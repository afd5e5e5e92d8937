# For a tenant's own cluster: a web server on each of two Nodes, and a Service in front of both.
#
# The platform team gives acme's cluster two Machines first:
#   kubectl patch machine machine-1 machine-2 --type merge \
#     --patch '{"spec": {"tenant": "acme", "cluster": "acme"}}'
#   kubectl --kubeconfig "$(nimbus lab kubeconfig acme)" apply -f examples/pods.yaml
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 2
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: web}}}
      terminationGracePeriodSeconds: 1
      containers:
        - name: web
          image: registry.test/busybox   # The lab's registry.
          command: [sh, -c, 'echo "$NODE" >/tmp/index.html && exec httpd -f -p 8080 -h /tmp']
          env: [{name: NODE, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}]
          readinessProbe: {tcpSocket: {port: 8080}, periodSeconds: 1}
---
apiVersion: v1
kind: Service
metadata: {name: web}
spec:
  selector: {app: web}
  ports: [{port: 80, targetPort: 8080}]
