# A Zone, with its firmware and its onboarding cluster. docs/first-zone.md has the steps.
apiVersion: nimbus.dev/v1alpha1
kind: Zone
metadata: {name: us-east-04a}
spec:
  dpuAsns: {first: 4210000001, last: 4210004000}
  routeTargetAsn: 65000
  vnis: {first: 200000, last: 299999}
  vtepPrefix: 100.72.0.0/20
  mtu: 9000
  internet:
    vni: 199999
    publicPool: [192.0.2.0/25]
    natPool: [192.0.2.128/25]
    ipv6Pool: ["2001:db8:8000::/40"]
    borders:
      - {name: border-1, vtep: 100.73.0.1}   # Any EVPN router.
      - name: edge-1                         # A Nimbus data plane.
        vtep: 100.73.0.2
        edge:
          asn: 4220000002
          link:
            port: wan
            mac: "02:00:00:ff:00:01"
            addresses: [{address: 198.51.100.3, subnet: 198.51.100.2/31, gateway: 198.51.100.2}]
  serviceEndpoints:
    - {name: dns, to: [192.168.53.53/32], protocol: UDP, ports: [53]}   # Hosts' resolver, by TCP too.
  instanceTypes:
    - {name: gd-8xh100ib-i128, resources: {cpu: 127, memory: 2000Gi, nvidia.com/gpu: 8, pods: 110}}
  hosting:
    endpointPool: 100.127.1.0/24
    versions: [v1.34.3]
    images:
      kubernetes: registry.example/kubernetes
      etcd: registry.example/etcd:3.5.21-0
      nimbus: registry.example/nimbus-controller:0.1.0
      coreDNS: registry.example/coredns:v1.12.1
    oidc: {issuerUrl: "https://login.example", clientId: nimbus}
  lifecycle:
    onboardingCluster: us-east-04a
    image: debian-12
    tests:
      - name: gpus
        job:
          template:
            spec:
              containers:
                - name: diagnose
                  image: registry.example/dcgm:4
                  command: [dcgmi, diag, -r, "3"]
                  resources: {limits: {nvidia.com/gpu: 8}}   # It waits until the Node offers these.
    verifications:
      - name: gpus
        job:
          activeDeadlineSeconds: 1800
          template:
            spec:
              containers:
                - name: diagnose
                  image: registry.example/dcgm:4
                  command: [dcgmi, diag, -r, "2"]
                  resources: {limits: {nvidia.com/gpu: 8}}
---
apiVersion: nimbus.dev/v1alpha1
kind: FirmwareBaseline
metadata: {name: h100}
spec:
  maxUnavailable: 10
  components:
    - target: DPU
      id: DPU_OS
      version: bf-bundle-2.9.0-nimbus
      image:
        url: https://images.example/bf-bundle-2.9.0-nimbus.bfb
        sha256: "0000000000000000000000000000000000000000000000000000000000000000"
---
apiVersion: nimbus.dev/v1alpha1
kind: Cluster
metadata: {name: us-east-04a, namespace: nimbus-system}
spec: {zone: US-EAST-04A, kubernetesVersion: "1.34"}
