# A tenant's first cluster, which Nimbus hosts. It goes in the tenant's Namespace.
apiVersion: nimbus.dev/v1alpha1
kind: Cluster
metadata: {name: training}
spec: {zone: US-EAST-04A, kubernetesVersion: "1.34"}
