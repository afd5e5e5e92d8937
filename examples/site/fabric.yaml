# An InfiniBand network that OpenSM manages. The URL is that of nimbus-fabric-agent, beside it.
apiVersion: nimbus.dev/v1alpha1
kind: Fabric
metadata: {name: east}
spec:
  manager: {type: OpenSM, url: "https://10.255.0.20:8147", secret: fabric-east}
