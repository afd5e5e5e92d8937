# What a tenant can do with Machines that are no cluster's Nodes, and with any that it holds.
uses: [common]

types:
  MachineName: {type: ObjectName, maxLength: 63}

  MachineOrder::Spec:
    description: What the tenant asks for.
    rules:
      - rule: self.instanceType == oldSelf.instanceType && self.vpc == oldSelf.vpc
        message: instanceType and vpc cannot be changed; create another MachineOrder
    fields:
      instanceType: {type: LabelValue, required: true, minLength: 1, description: The kind of server.}
      vpc: {type: ObjectName, required: true, maxLength: 30, description: "A VPC in the same namespace, which also decides the Zone."}
      image: {type: string, maxLength: 63, description: "The NodeImage that it boots; the Zone's if absent."}
      sshKeys:
        description: Public keys that may log in as the image's default user. Like image and userData, they take effect at the next boot.
        type: list<string>
        maxItems: 16
        items:
          maxLength: 1024
          rules:
            - rule: self.matches('^(ssh|ecdsa|sk)-[-a-z0-9@.]+ [A-Za-z0-9+/=]+( [^\\r\\n]*)?\\s*$')
              message: not a public key; give the line in a file such as id_ed25519.pub
      userData: {type: string, maxLength: 16384, description: "More data for cloud-init, of up to 16 KiB."}

  MachineOrder::Status:
    description: What has been observed.
    fields:
      conditions: {type: Conditions}
      machine: {type: string, description: The Machine that it has been given.}
      addresses: {type: list<string>, description: That Machine's in the VPC.}

  MachineOrder:
    description: One Machine for a tenant to use as bare metal, within its quota. Deleting this releases the Machine, and erases it.
    resource:
      kind: MachineOrder
      plural: machineorders
      scope: Namespaced
      maxNameLength: 57
      columns:
        - {name: Type, type: string, jsonPath: .spec.instanceType}
        - {name: Machine, type: string, jsonPath: .status.machine}
        - {name: Address, type: string, jsonPath: '.status.addresses[0]'}
        - Ready
        - Reason
        - Age
    fields:
      spec: {type: MachineOrder::Spec, required: true}
      status: {type: MachineOrder::Status}
    declarations: |
      Name attachment_id() const { return {meta.id.namespace_name, "order-" + meta.id.name}; }

  PowerAction:
    values: {"On": "on", "Off": "off", Cycle: cycle}

  PowerRequest::Spec:
    description: It cannot be changed.
    rules:
      - rule: self == oldSelf
        message: cannot be changed; create another PowerRequest
    fields:
      machine: {type: MachineName, required: true, description: "One that this namespace holds; or in nimbus-system, any."}
      action: {type: PowerAction, required: true, description: What is done to its host.}

  PowerRequest:
    description: Made by `nimbus power`. It is Ready once it has been carried out, and is deleted some minutes after it has ended.
    resource:
      kind: PowerRequest
      plural: powerrequests
      scope: Namespaced
      maxNameLength: 253
      columns:
        - {name: Machine, type: string, jsonPath: .spec.machine}
        - {name: Action, type: string, jsonPath: .spec.action}
        - Ready
        - Reason
        - Age
    fields:
      spec: {type: PowerRequest::Spec, required: true}
      status: {type: ReadyStatus}
    declarations: |
      // The reason until it has ended, once it has been accepted.
      static constexpr const char* under_way = "InProgress";
