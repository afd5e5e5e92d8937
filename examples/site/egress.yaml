# Has an API server call kubelets, webhooks and aggregated APIs through nimbus-tunnel.
apiVersion: apiserver.k8s.io/v1beta1
kind: EgressSelectorConfiguration
egressSelections:
  - name: cluster
    connection:
      proxyProtocol: HTTPConnect
      transport:
        uds: {udsName: /run/nimbus-tunnel/socket}
