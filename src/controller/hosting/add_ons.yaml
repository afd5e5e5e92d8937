# What the controller keeps installed in a hosted cluster. manifests.h explains the blanks.

always:
  - kind: ClusterRoleBinding
    metadata: {name: "nimbus:admins"}
    roleRef: {apiGroup: &rbac rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
    subjects: "{{admins}}"
  - kind: ClusterRoleBinding
    metadata: {name: "nimbus:viewers"}
    roleRef: {apiGroup: *rbac, kind: ClusterRole, name: view}
    subjects: "{{viewers}}"
  - kind: ClusterRole
    metadata: {name: "nimbus:node-viewer"}
    rules:
      - {apiGroups: [""], resources: [nodes], verbs: [get, list, watch]}
      - {apiGroups: [compute.coreweave.com], resources: [nodepools], verbs: [get, list, watch]}
  - kind: ClusterRoleBinding
    metadata: {name: "nimbus:node-viewers"}
    roleRef: {apiGroup: *rbac, kind: ClusterRole, name: "nimbus:node-viewer"}
    subjects: "{{viewers}}"
  - kind: ClusterRoleBinding
    metadata: {name: "nimbus:kubelet-api"}
    roleRef: {apiGroup: *rbac, kind: ClusterRole, name: "system:kubelet-api-admin"}
    subjects: [{apiGroup: *rbac, kind: User, name: kube-apiserver-kubelet-client}]
  # Where the Service `kubernetes` leads.
  - kind: Endpoints
    metadata:
      name: kubernetes
      namespace: default
      labels: {endpointslice.kubernetes.io/skip-mirror: "true"}
    subsets: [{addresses: [{ip: "{{address}}"}], ports: &https [{name: https, port: 6443, protocol: TCP}]}]
  - kind: EndpointSlice
    metadata:
      name: kubernetes
      namespace: default
      labels: {kubernetes.io/service-name: kubernetes}
    addressType: IPv4
    endpoints: [{addresses: ["{{address}}"], conditions: {ready: true}}]
    ports: *https

kubeProxy:
  - kind: ServiceAccount
    metadata: &kube_proxy {name: kube-proxy, namespace: kube-system}
  - kind: ClusterRoleBinding
    metadata: {name: "nimbus:kube-proxy"}
    roleRef: {apiGroup: *rbac, kind: ClusterRole, name: "system:node-proxier"}
    subjects: [{kind: ServiceAccount, name: kube-proxy, namespace: kube-system}]
  - kind: DaemonSet
    metadata: *kube_proxy
    spec:
      selector: {matchLabels: {k8s-app: kube-proxy}}
      template:
        metadata: {labels: {k8s-app: kube-proxy}}
        spec:
          serviceAccountName: kube-proxy
          priorityClassName: system-node-critical
          hostNetwork: true
          tolerations: [{operator: Exists}]
          containers:
            - name: kube-proxy
              image: "{{images}}/kube-proxy:{{release}}"
              command:
                - kube-proxy
                - --proxy-mode=nftables
                - "--cluster-cidr={{pods}}"
                - --hostname-override=$(NODE_NAME)
                - --conntrack-max-per-core=0  # The size of that table is left to the Node's image.
              env:
                - &node_name {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
                # It is what makes the Service `kubernetes` work, so it cannot use that.
                - &api_host {name: KUBERNETES_SERVICE_HOST, value: "{{address}}"}
                - &api_port {name: KUBERNETES_SERVICE_PORT, value: "6443"}
              securityContext: {privileged: true}

coreDNS:
  - kind: ServiceAccount
    metadata: &core_dns {name: coredns, namespace: kube-system}
  - kind: ClusterRole
    metadata: {name: "nimbus:coredns"}
    rules:
      - {apiGroups: [""], resources: [endpoints, namespaces, pods, services], verbs: [list, watch]}
      - {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list, watch]}
  - kind: ClusterRoleBinding
    metadata: {name: "nimbus:coredns"}
    roleRef: {apiGroup: *rbac, kind: ClusterRole, name: "nimbus:coredns"}
    subjects: [{kind: ServiceAccount, name: coredns, namespace: kube-system}]
  - kind: ConfigMap
    metadata: *core_dns
    data:
      Corefile: |
        .:5353 {
          errors
          ready
          kubernetes cluster.local in-addr.arpa ip6.arpa {
            pods insecure
            fallthrough in-addr.arpa ip6.arpa
          }
          forward . /etc/resolv.conf
          cache 30
          reload
        }
  - kind: Service
    metadata: {name: kube-dns, namespace: kube-system, labels: &dns {k8s-app: kube-dns}}
    spec:
      clusterIP: "{{dnsAddress}}"
      selector: *dns
      ports:
        - {name: dns, port: 53, targetPort: 5353, protocol: UDP}
        - {name: dns-tcp, port: 53, targetPort: 5353, protocol: TCP}
  - kind: Deployment
    metadata: *core_dns
    spec:
      replicas: 2
      selector: {matchLabels: *dns}
      template:
        metadata: {labels: *dns}
        spec:
          serviceAccountName: coredns
          priorityClassName: system-cluster-critical
          dnsPolicy: Default
          topologySpreadConstraints:
            - {topologyKey: kubernetes.io/hostname, maxSkew: 1, whenUnsatisfiable: ScheduleAnyway, labelSelector: {matchLabels: *dns}}
          volumes: [{name: config, configMap: {name: coredns}}]
          containers:
            - name: coredns
              image: "{{dnsImage}}"
              args: [-conf, /etc/coredns/Corefile]
              env: [*api_host, *api_port]
              volumeMounts: [{name: config, mountPath: /etc/coredns}]
              readinessProbe: {httpGet: {path: /ready, port: 8181}, periodSeconds: 5, timeoutSeconds: 10}

# With the rules in examples/node-problem-detector.yaml.
problemDetector:
  - kind: ServiceAccount
    metadata: &detector {name: node-problem-detector, namespace: kube-system}
  - kind: ClusterRoleBinding
    metadata: {name: "nimbus:node-problem-detector"}
    roleRef: {apiGroup: *rbac, kind: ClusterRole, name: "system:node-problem-detector"}
    subjects: [{kind: ServiceAccount, name: node-problem-detector, namespace: kube-system}]
  - kind: DaemonSet
    metadata: *detector
    spec:
      selector: {matchLabels: {k8s-app: node-problem-detector}}
      template:
        metadata: {labels: {k8s-app: node-problem-detector}}
        spec:
          serviceAccountName: node-problem-detector
          priorityClassName: system-node-critical
          tolerations: [{operator: Exists}]
          volumes:
            - {name: rules, configMap: {name: nimbus-problem-rules, defaultMode: 493}}  # 0755
            - {name: kmsg, hostPath: {path: /dev/kmsg}}
          containers:
            - name: detector
              image: "{{detectorImage}}"
              command:
                - /node-problem-detector
                - --config.system-log-monitor=/config/kernel.json
                - --config.custom-plugin-monitor=/config/links.json
              env: [*node_name, *api_host, *api_port]
              securityContext: {privileged: true}
              volumeMounts:
                - {name: rules, mountPath: /config}
                - {name: kmsg, mountPath: /dev/kmsg, readOnly: true}
