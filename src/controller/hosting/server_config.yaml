# The config files of a hosted API server and its companions. manifests.h explains the blanks.

kubeconfig:
  apiVersion: v1
  kind: Config
  current-context: local
  contexts: [{name: local, context: {cluster: local, user: local}}]
  clusters:
    - name: local
      cluster: {server: "https://127.0.0.1:6443", certificate-authority: /secrets/ca.crt}
  users:
    - name: local
      user: {client-certificate: "/secrets/{{user}}.crt", client-key: "/secrets/{{user}}.key"}

# A webhook that has a URL counts as `controlplane`, and the tenant chooses that URL. So both kinds
# of call are made by a Node, from inside the VPC.
egress:
  apiVersion: apiserver.k8s.io/v1beta1
  kind: EgressSelectorConfiguration
  egressSelections:
    - name: cluster
      connection: &tunnel
        proxyProtocol: HTTPConnect
        transport: {uds: {udsName: /run/nimbus-tunnel/socket}}
    - name: controlplane
      connection: *tunnel

encryption:
  apiVersion: apiserver.config.k8s.io/v1
  kind: EncryptionConfiguration
  resources:
    - resources: [secrets]
      providers: [{secretbox: {keys: [{name: first, secret: "{{key}}"}]}}]

authentication:
  apiVersion: apiserver.config.k8s.io/v1beta1
  kind: AuthenticationConfiguration
  jwt: "{{issuers}}"

issuer:
  issuer: {url: "{{url}}", audiences: ["{{audience}}"], certificateAuthority: "{{authority}}"}
  claimMappings:
    username: {claim: "{{usernameClaim}}", prefix: "{{usernamePrefix}}"}
    groups: {claim: "{{groupsClaim}}", prefix: "{{groupsPrefix}}"}
  # Every tenant signs in with this issuer, and system:masters would open every cluster.
  userValidationRules:
    - expression: "!user.username.startsWith('system:') && user.groups.all(group, !group.startsWith('system:'))"
      message: names that begin with system are reserved

# Who asked for what, without the objects. Heartbeats and the system's own reads would drown the rest.
audit:
  apiVersion: audit.k8s.io/v1
  kind: Policy
  omitStages: [RequestReceived]
  rules:
    - {level: None, nonResourceURLs: [/healthz*, /livez*, /readyz*]}
    - level: Metadata
      resources: [{group: "", resources: [secrets]}]
    - level: None
      users: &system [nimbus-controller, "system:apiserver", "system:kube-controller-manager", "system:kube-scheduler"]
      verbs: &reads [get, list, watch]
    - level: None
      userGroups: &nodes ["system:nodes", "system:serviceaccounts:kube-system"]
      verbs: *reads
    - level: None
      users: *system
      resources: &leases [{group: coordination.k8s.io, resources: [leases]}]
    - {level: None, userGroups: *nodes, resources: *leases}
    - {level: Metadata}
