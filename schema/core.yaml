# Parts of Kubernetes' core/v1 objects that Nimbus both reads and writes.
library: kube
includes: [base/field.h]

types:
  kube::Taint:
    fields:
      key: {type: string, required: true, minLength: 1, maxLength: 317, description: Its key.}
      value: {type: LabelValue, description: Its value.}
      effect: {type: string, required: true, enum: [NoSchedule, PreferNoSchedule, NoExecute], description: Its effect.}
      timeAdded: {type: string, format: date-time, member: added, description: Ignored.}
    declarations: |
      // A Node can have one taint of each.
      std::string id() const { return key + ":" + effect; }

  kube::Port:
    description: Of a Service or an EndpointSlice. Their ports are paired by name and protocol.
    fields:
      name: {type: string}
      protocol: {type: string, default: TCP}
      port: {type: integer, member: number}

  kube::Ingress::PortStatus:
    fields:
      protocol: {type: string, default: TCP}
      port: {type: integer, always: true, member: number}
      error: {type: string}

  kube::Ingress:
    description: An entry of a Service's status.loadBalancer.ingress.
    fields:
      ip: {type: string, always: true, member: address}
      ports: {type: list<kube::Ingress::PortStatus>}
      # An older API server does not store it.
      ipMode: {type: string, default: VIP, member: mode, description: Packets reach a Node with this address as their destination.}
