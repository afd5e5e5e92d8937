# What a hosted control plane is, in the Namespace nimbus-hosting. manifests.h explains the blanks,
# and workloads.cpp fills them.

shared:
  - &pod_security
    runAsNonRoot: true
    runAsUser: 65532
    runAsGroup: 65532
    fsGroup: 65532
    fsGroupChangePolicy: OnRootMismatch
    seccompProfile: {type: RuntimeDefault}
  - &confined
    allowPrivilegeEscalation: false
    readOnlyRootFilesystem: true
    capabilities: {drop: [ALL]}
  - &small {requests: {cpu: 5m, memory: 16Mi}, limits: {memory: 512Mi}}
  - &medium {requests: {cpu: 20m, memory: 64Mi}, limits: {memory: 4Gi}}
  - &secrets {name: secrets, mountPath: /secrets, readOnly: true}
  - &archive_client {name: archive-client, mountPath: /secrets, readOnly: true}
  - &archive_client_volume
    name: archive-client
    secret:
      secretName: "{{name}}-archive"
      items: [{key: ca.crt, path: ca.crt}, {key: archive.token, path: archive.token}]
  - &api_port {name: api, port: 6443, targetPort: api}
  - &archive_port {name: archive, port: 8443, targetPort: archive}
  # A named port leads only to the Pods that have one of that name.
  - &served {nimbus.dev/control-plane: "{{name}}", nimbus.dev/serves: "{{incarnation}}"}

network:
  # Nimbus gives it its address, which kube-proxy then serves on every Node.
  - kind: Service
    metadata: {name: "{{name}}"}
    spec:
      type: LoadBalancer
      loadBalancerClass: nimbus.dev/endpoint
      allocateLoadBalancerNodePorts: false
      selector: *served
      ports: [*api_port, *archive_port, {name: tunnel, port: 8132, targetPort: tunnel}]
  - kind: Service
    metadata: {name: "{{name}}-etcd"}
    spec:
      clusterIP: None
      publishNotReadyAddresses: true
      selector: {nimbus.dev/control-plane: "{{name}}", nimbus.dev/part: etcd}
  # A second line of defence, where the management cluster enforces it.
  - kind: NetworkPolicy
    metadata: {name: "{{name}}"}
    spec:
      podSelector: &own {matchLabels: {nimbus.dev/control-plane: "{{name}}"} }
      policyTypes: [Ingress, Egress]
      ingress:
        - from: [{podSelector: *own}]
        - ports: [{port: 6443}, {port: 8132}, {port: 8443}]
      egress:
        - to: [{podSelector: *own}]
        - ports: [{port: 53, protocol: UDP}, {port: 53}, {port: "{{issuerPort}}"}]

public:
  - kind: Service
    metadata: {name: "{{name}}-public"}
    spec:
      type: LoadBalancer
      loadBalancerClass: nimbus.dev/endpoint
      allocateLoadBalancerNodePorts: false
      loadBalancerSourceRanges: "{{sources}}"
      selector: *served
      ports: [*api_port, *archive_port]

volume:
  - kind: PersistentVolumeClaim
    metadata: {name: "{{volume}}"}
    spec:
      accessModes: [ReadWriteOnce]
      storageClassName: "{{storageClass}}"
      resources: {requests: {storage: "{{size}}"} }

etcd:
  - kind: StatefulSet
    metadata: {name: "{{name}}-etcd-{{incarnation}}"}
    spec:
      serviceName: "{{name}}-etcd"
      replicas: "{{replicas}}"
      podManagementPolicy: Parallel
      selector: &members
        matchLabels: &member
          nimbus.dev/control-plane: "{{name}}"
          nimbus.dev/part: etcd
          nimbus.dev/incarnation: "{{incarnation}}"
      # The controller has made the claims by now, since a restore fills them first.
      volumeClaimTemplates:
        - metadata: {name: data}
          spec:
            accessModes: [ReadWriteOnce]
            storageClassName: "{{storageClass}}"
            resources: {requests: {storage: 8Gi}}
      template:
        metadata: {labels: *member}
        spec:
          automountServiceAccountToken: false
          enableServiceLinks: false
          securityContext: *pod_security
          topologySpreadConstraints:
            - {topologyKey: kubernetes.io/hostname, maxSkew: 1, whenUnsatisfiable: DoNotSchedule, nodeTaintsPolicy: Honor, labelSelector: *members}
          volumes: [{name: secrets, secret: {secretName: "{{name}}-etcd"} }]
          containers:
            # It reads its certificate for each connection, so a renewal needs no restart.
            - name: etcd
              image: "{{etcdImage}}"
              env: [{name: MEMBER, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]
              command:
                - etcd
                - --name=$(MEMBER)
                - --data-dir=/data/etcd
                - "--initial-cluster={{peers}}"
                - "--initial-cluster-token={{name}}-{{incarnation}}"
                - "--initial-advertise-peer-urls=https://{{memberHost}}:2380"
                - "--advertise-client-urls=https://{{memberHost}}:2379"
                - --listen-peer-urls=https://0.0.0.0:2380
                - --listen-client-urls=https://0.0.0.0:2379
                - --listen-metrics-urls=http://0.0.0.0:2381
                - --client-cert-auth
                - --trusted-ca-file=/secrets/etcd-ca.crt
                - --cert-file=/secrets/member.crt
                - --key-file=/secrets/member.key
                - --peer-client-cert-auth
                - --peer-trusted-ca-file=/secrets/etcd-ca.crt
                - --peer-cert-file=/secrets/member.crt
                - --peer-key-file=/secrets/member.key
                - --snapshot-count=10000
                - --log-level=warn
              startupProbe: {httpGet: {path: /health, port: 2381}, periodSeconds: 1, failureThreshold: 600}
              readinessProbe: {httpGet: {path: /health, port: 2381}, periodSeconds: 5, timeoutSeconds: 5}
              resources: *medium
              securityContext: *confined
              terminationMessagePolicy: FallbackToLogsOnError
              volumeMounts: [*secrets, {name: data, mountPath: /data}]
  - kind: PodDisruptionBudget
    metadata: {name: "{{name}}-etcd-{{incarnation}}"}
    spec: {maxUnavailable: 1, selector: *members}

server:
  - kind: Deployment
    metadata: {name: "{{name}}-server-{{incarnation}}"}
    spec:
      replicas: "{{replicas}}"
      # An old Pod ends only once a new one is ready, so a version that fails never serves alone.
      strategy: {rollingUpdate: {maxUnavailable: 0, maxSurge: 1}}
      progressDeadlineSeconds: "{{rolloutSeconds}}"
      revisionHistoryLimit: 1
      selector: &servers
        matchLabels: &server
          nimbus.dev/control-plane: "{{name}}"
          nimbus.dev/part: server
          nimbus.dev/serves: "{{incarnation}}"
      template:
        metadata:
          labels: *server
          annotations: {nimbus.dev/secrets: "{{serverSecrets}}"}
        spec:
          automountServiceAccountToken: false
          enableServiceLinks: false
          securityContext: *pod_security
          topologySpreadConstraints:
            - {topologyKey: kubernetes.io/hostname, maxSkew: 1, whenUnsatisfiable: ScheduleAnyway, labelSelector: *servers}
          volumes:
            - {name: secrets, secret: {secretName: "{{name}}-server"} }
            - name: tunnel-secrets
              secret:
                secretName: "{{name}}-server"
                items:
                  - {key: ca.crt, path: ca.crt}
                  - {key: apiserver.crt, path: apiserver.crt}
                  - {key: apiserver.key, path: apiserver.key}
            - *archive_client_volume
            - {name: tunnel, emptyDir: {}}
            - {name: audit, emptyDir: {}}
            - {name: plugins, emptyDir: {}}
          initContainers:
            # A sidecar, so that it ends last and sends what the API server wrote as that ended.
            - name: audit
              image: "{{nimbusImage}}"
              restartPolicy: Always
              command: [nimbus-archive, send, "--archive=https://{{host}}:8443", --directory=/audit]
              resources: *small
              securityContext: *confined
              volumeMounts: [*archive_client, &audit {name: audit, mountPath: /audit}]
          containers:
            - name: tunnel
              image: "{{nimbusImage}}"
              command:
                - nimbus-tunnel
                - server
                - "--servers={{replicas}}"
                - --authority=/secrets/ca.crt
                - --certificate=/secrets/apiserver.crt
                - --key=/secrets/apiserver.key
              ports: [{name: tunnel, containerPort: 8132}]
              resources: *small
              securityContext: *confined
              volumeMounts:
                - {name: tunnel-secrets, mountPath: /secrets, readOnly: true}
                - &tunnel {name: tunnel, mountPath: /run/nimbus-tunnel}
            - name: apiserver
              image: "{{images}}/kube-apiserver:{{release}}"
              command:
                - kube-apiserver
                - "--advertise-address={{address}}"
                - "--service-cluster-ip-range={{services}}"
                # Replicas share one address, so one that ended would take it from all. See add_ons.yaml.
                - --endpoint-reconciler-type=none
                - "--etcd-servers={{etcdUrls}}"
                - --etcd-cafile=/secrets/etcd-ca.crt
                - --etcd-certfile=/secrets/etcd-client.crt
                - --etcd-keyfile=/secrets/etcd-client.key
                - --encryption-provider-config=/secrets/encryption.json
                - --tls-cert-file=/secrets/apiserver.crt
                - --tls-private-key-file=/secrets/apiserver.key
                - --client-ca-file=/secrets/ca.crt
                - --authentication-config=/secrets/authentication.json
                - --enable-bootstrap-token-auth
                - --authorization-mode=Node,RBAC
                - --enable-admission-plugins=NodeRestriction
                - --allow-privileged
                - --service-account-issuer=https://kubernetes.default.svc.cluster.local
                - --service-account-key-file=/secrets/service-accounts.pub
                - --service-account-signing-key-file=/secrets/service-accounts.key
                - --egress-selector-config-file=/secrets/egress.json
                - --kubelet-client-certificate=/secrets/kubelet-client.crt
                - --kubelet-client-key=/secrets/kubelet-client.key
                - --kubelet-preferred-address-types=InternalIP
                - --requestheader-client-ca-file=/secrets/front-proxy-ca.crt
                - --requestheader-allowed-names=front-proxy-client
                - --requestheader-username-headers=X-Remote-User
                - --requestheader-group-headers=X-Remote-Group
                - --requestheader-extra-headers-prefix=X-Remote-Extra-
                - --proxy-client-cert-file=/secrets/front-proxy-client.crt
                - --proxy-client-key-file=/secrets/front-proxy-client.key
                - --audit-policy-file=/secrets/audit.json
                - --audit-log-path=/audit/audit.log
                - --audit-log-maxsize=64
                - --audit-log-maxbackup=8
                - --shutdown-send-retry-after
                - --profiling=false
              ports: [{name: api, containerPort: 6443}]
              startupProbe: {httpGet: &readyz {path: /readyz, port: api, scheme: HTTPS}, periodSeconds: 1, failureThreshold: 600}
              readinessProbe: {httpGet: *readyz, periodSeconds: 2, timeoutSeconds: 10, failureThreshold: 5}
              resources: {requests: {cpu: 50m, memory: 256Mi}, limits: {memory: "{{serverMemory}}"} }
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                # Upstream's file has this capability, and cannot be run where it is dropped.
                capabilities: {drop: [ALL], add: [NET_BIND_SERVICE]}
              terminationMessagePolicy: FallbackToLogsOnError
              volumeMounts: [*secrets, *tunnel, *audit]
            - name: controller-manager
              image: "{{images}}/kube-controller-manager:{{release}}"
              command:
                - kube-controller-manager
                - --kubeconfig=/secrets/controller-manager.conf
                - --controllers=*,tokencleaner
                - --use-service-account-credentials
                - --root-ca-file=/secrets/ca.crt
                - --cluster-signing-cert-file=/secrets/ca.crt
                - --cluster-signing-key-file=/secrets/ca.key
                - --service-account-private-key-file=/secrets/service-accounts.key
                - --flex-volume-plugin-dir=/plugins
                - --kube-api-qps=100
                - --kube-api-burst=200
                - --secure-port=0
              resources: *medium
              securityContext: *confined
              terminationMessagePolicy: FallbackToLogsOnError
              volumeMounts: [*secrets, {name: plugins, mountPath: /plugins}]
            - name: scheduler
              image: "{{images}}/kube-scheduler:{{release}}"
              command: [kube-scheduler, --kubeconfig=/secrets/scheduler.conf, --secure-port=0]
              resources: *medium
              securityContext: *confined
              terminationMessagePolicy: FallbackToLogsOnError
              volumeMounts: [*secrets]
  - kind: PodDisruptionBudget
    metadata: {name: "{{name}}-server-{{incarnation}}"}
    spec: {maxUnavailable: 1, unhealthyPodEvictionPolicy: AlwaysAllow, selector: *servers}

archive:
  - kind: StatefulSet
    metadata: {name: "{{name}}-archive"}
    spec:
      serviceName: "{{name}}"
      replicas: 1
      podManagementPolicy: Parallel
      selector: {matchLabels: {nimbus.dev/control-plane: "{{name}}", nimbus.dev/part: archive} }
      template:
        metadata:
          labels:
            nimbus.dev/control-plane: "{{name}}"
            nimbus.dev/part: archive
            nimbus.dev/serves: "{{incarnation}}"
          annotations: {nimbus.dev/secrets: "{{archiveSecrets}}"}
        spec:
          automountServiceAccountToken: false
          enableServiceLinks: false
          securityContext: *pod_security
          volumes:
            - {name: secrets, secret: {secretName: "{{name}}-archive"} }
            - {name: data, persistentVolumeClaim: {claimName: "{{name}}-archive"} }
          containers:
            - name: archive
              image: "{{nimbusImage}}"
              command:
                - nimbus-archive
                - serve
                - --directory=/data
                - "--etcd={{etcdUrls}}"
                - "--api-server=https://{{host}}:6443"
                - "--snapshot-seconds={{snapshotSeconds}}"
                - "--snapshots={{snapshotsKept}}"
              ports: [{name: archive, containerPort: 8443}]
              resources: *small
              securityContext: *confined
              terminationMessagePolicy: FallbackToLogsOnError
              volumeMounts: [*secrets, {name: data, mountPath: /data}]

# One for each member of the new etcd. They are spread as the members will be, since a volume may
# stay where it is first used.
restore:
  - kind: Job
    metadata: {name: "{{member}}"}
    spec:
      backoffLimit: 2
      template:
        metadata:
          labels: &restore {nimbus.dev/control-plane: "{{name}}", nimbus.dev/part: restore}
        spec:
          restartPolicy: Never
          automountServiceAccountToken: false
          enableServiceLinks: false
          securityContext: *pod_security
          topologySpreadConstraints:
            - {topologyKey: kubernetes.io/hostname, maxSkew: 1, whenUnsatisfiable: DoNotSchedule, nodeTaintsPolicy: Honor, labelSelector: {matchLabels: *restore}}
          volumes:
            - *archive_client_volume
            - {name: data, persistentVolumeClaim: {claimName: "data-{{member}}"} }
            - {name: snapshot, emptyDir: {}}
          initContainers:
            - name: fetch
              image: "{{nimbusImage}}"
              command:
                - nimbus-archive
                - fetch
                - "--archive=https://{{host}}:8443"
                - "--snapshot={{snapshot}}"
                - --to=/snapshot/db
                - --remove=/data/etcd
              resources: *small
              securityContext: *confined
              terminationMessagePolicy: FallbackToLogsOnError
              volumeMounts: [*archive_client, &data {name: data, mountPath: /data}, &snapshot {name: snapshot, mountPath: /snapshot}]
          containers:
            - name: restore
              image: "{{etcdImage}}"
              command:
                - etcdutl
                - snapshot
                - restore
                - /snapshot/db
                - --data-dir=/data/etcd
                - "--name={{member}}"
                - "--initial-cluster={{peers}}"
                - "--initial-cluster-token={{name}}-{{incarnation}}"
                - "--initial-advertise-peer-urls=https://{{memberHost}}:2380"
                # Kubelets would otherwise wait for revisions that they have seen already.
                - "--bump-revision={{revisions}}"
                - --mark-compacted
              resources: *medium
              securityContext: *confined
              terminationMessagePolicy: FallbackToLogsOnError
              volumeMounts: [*data, *snapshot]
