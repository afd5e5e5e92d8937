# acme's second host serves the Internet on one port, and nothing else comes in from anywhere.
# Apply it after two-tenants.yaml. `kubectl get publicips -n acme` gives the address.
apiVersion: nimbus.dev/v1alpha1
kind: PublicIP
metadata: {name: web, namespace: acme}
spec: {attachment: machine-2}
---
apiVersion: nimbus.dev/v1alpha1
kind: FirewallPolicy
metadata: {name: web, namespace: acme}
spec:
  vpc: training
  attachmentSelector: {matchLabels: {app: web-server}}
  ingress:
    - {action: Allow, protocol: TCP, ports: [8080]}
    - {action: Deny, protocol: TCP, ports: [22]}
    - {action: Allow, from: [10.10.0.0/24, "fd00:10::/56"], protocol: ICMP}
