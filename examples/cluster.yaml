# A Kubernetes cluster whose control plane Nimbus hosts. It gets a VPC of the same name.
apiVersion: nimbus.dev/v1alpha1
kind: Cluster
metadata: {name: train, namespace: acme}
spec: {zone: LAB-01A, kubernetesVersion: "1.34"}
