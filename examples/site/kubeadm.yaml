# A cluster's control plane. Nodes and Pods call it at 100.127.0.1, through the border. The
# controller calls it at 10.255.0.11, on the out-of-band network.
apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
localAPIEndpoint:
  advertiseAddress: 100.127.0.1   # Where the Service `kubernetes` leads.
---
apiVersion: kubeproxy.config.k8s.io/v1alpha1
kind: KubeProxyConfiguration
clusterCIDR: 10.0.0.0/13          # The VPC's Pod prefix, by which kube-proxy knows a Pod's calls.
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
kubernetesVersion: v1.34.3
controlPlaneEndpoint: 100.127.0.1:6443
networking:
  serviceSubnet: 10.16.0.0/22     # No podSubnet: Nimbus gives each Node its block.
apiServer:
  certSANs: [10.255.0.11]
  extraArgs:
    - {name: egress-selector-config-file, value: /etc/nimbus/egress.yaml}
  extraVolumes:
    - {name: egress, hostPath: /etc/nimbus/egress.yaml, mountPath: /etc/nimbus/egress.yaml, readOnly: true}
    - {name: tunnel, hostPath: /run/nimbus-tunnel, mountPath: /run/nimbus-tunnel, pathType: DirectoryOrCreate}
