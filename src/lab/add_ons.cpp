#include "lab/add_ons.h"

#include "base/text.h"

namespace nimbus::lab {
namespace {

// A namespace host runs kube-proxy beside its kubelet, with that one's certificate.
constexpr const char* rights = R"(
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: "lab:kube-proxy"}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:node-proxier"}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:nodes"}
  - {kind: ServiceAccount, name: kube-proxy, namespace: kube-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: "lab:kubelet-api"}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:kubelet-api-admin"}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: User, name: kube-apiserver}]
)";

constexpr const char* core_dns = R"(---
apiVersion: v1
kind: ServiceAccount
metadata: {{name: coredns, namespace: kube-system}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {{name: "lab:coredns"}}
rules:
  - {{apiGroups: [""], resources: [endpoints, namespaces, pods, services], verbs: [list, watch]}}
  - {{apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list, watch]}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {{name: "lab:coredns"}}
roleRef: {{apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "lab:coredns"}}
subjects: [{{kind: ServiceAccount, name: coredns, namespace: kube-system}}]
---
apiVersion: v1
kind: ConfigMap
metadata: {{name: coredns, namespace: kube-system}}
data:
  Corefile: |
    . {{
      errors
      ready
      kubernetes cluster.local in-addr.arpa ip6.arpa
      forward . /etc/resolv.conf
    }}
---
apiVersion: v1
kind: Service
metadata: {{name: kube-dns, namespace: kube-system}}
spec:
  clusterIP: {}
  selector: {{k8s-app: kube-dns}}
  ports: [{{name: dns, port: 53, protocol: UDP}}, {{name: dns-tcp, port: 53, protocol: TCP}}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {{name: coredns, namespace: kube-system}}
spec:
  selector: {{matchLabels: {{k8s-app: kube-dns}}}}
  template:
    metadata: {{labels: {{k8s-app: kube-dns}}}}
    spec:
      serviceAccountName: coredns
      priorityClassName: system-cluster-critical
      dnsPolicy: Default
      terminationGracePeriodSeconds: 1
      volumes: [{{name: config, configMap: {{name: coredns}}}}]
      containers:
        - name: coredns
          image: registry.test/coredns
          args: [-conf, /etc/coredns/Corefile]
          volumeMounts: [{{name: config, mountPath: /etc/coredns}}]
          readinessProbe: {{httpGet: {{path: /ready, port: 8181}}, periodSeconds: 5, timeoutSeconds: 10}}
)";

constexpr const char* kube_proxy = R"(---
apiVersion: v1
kind: ServiceAccount
metadata: {{name: kube-proxy, namespace: kube-system}}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {{name: kube-proxy, namespace: kube-system}}
spec:
  selector: {{matchLabels: {{k8s-app: kube-proxy}}}}
  template:
    metadata: {{labels: {{k8s-app: kube-proxy}}}}
    spec:
      serviceAccountName: kube-proxy
      priorityClassName: system-node-critical
      hostNetwork: true
      tolerations: [{{operator: Exists}}]
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions: [{{key: kubernetes.io/hostname, operator: In, values: [{}]}}]
      containers:
        - name: kube-proxy
          image: registry.test/kube-proxy
          args: [--proxy-mode=nftables, --cluster-cidr={}]
          env:
            - {{name: KUBERNETES_SERVICE_HOST, value: "{}"}}
            - {{name: KUBERNETES_SERVICE_PORT, value: "{}"}}
          securityContext: {{privileged: true}}
)";

}  // namespace

std::string add_ons(const ControlPlane& plane, const Size& size) {
  std::string yaml = rights + fmt::format(core_dns, cluster_dns_address);
  std::vector<std::string> vms;
  for (int n = 1; n <= size.vms; ++n) vms.push_back(fmt::format("machine-{}", n));
  if (!vms.empty())
    yaml += fmt::format(kube_proxy, join(vms), pod_prefix, plane.overlay_address(), api_port);
  return yaml;
}

}  // namespace nimbus::lab
