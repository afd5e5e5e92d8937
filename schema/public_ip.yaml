# Public addresses, and the record of who has had them.
uses: [network]

types:
  PublicIp::Spec:
    description: What the tenant asks for.
    fields:
      attachment: {type: ObjectName, maxLength: 253, description: A VPCAttachment in the same namespace. Change it to move the address.}

  PublicIp::Status:
    description: What has been observed.
    fields:
      conditions: {type: Conditions}
      address: {type: Ip4, optional: true, description: The public address.}
      zone: {type: string, description: The Zone whose pool it is from.}

  PublicIp:
    description: >-
      A public IPv4 address that stands, one to one, for an attachment's own. It is kept until this
      object is deleted. Only what a FirewallPolicy allows comes in from the Internet.
    resource:
      kind: PublicIP
      plural: publicips
      scope: Namespaced
      maxNameLength: 253
      columns:
        - {name: Address, type: string, jsonPath: .status.address}
        - {name: Attachment, type: string, jsonPath: .spec.attachment}
        - Ready
        - Reason
        - Age
    fields:
      spec: {type: PublicIp::Spec, required: true}
      status: {type: PublicIp::Status}
    declarations: |
      Name attachment_id() const;

  # The UID tells a Namespace from a later one of the same name.
  TenantId:
    ordered: true
    fields:
      tenant: {type: string, required: true, member: name, description: The Namespace.}
      tenantUid: {type: string, member: uid, description: Its UID.}

  Grant:
    closed: true
    fields:
      tenant: {type: TenantId, embed: true}
      holder: {type: string, required: true, description: "The kind and name of the PublicIP, Service, VPCAttachment or VPC."}
      prefix: {type: Prefix, required: true, description: What it had.}
      ports: {type: PortRange, optional: true, description: "Of a NAT block, its range."}
      from: {type: Time, required: true, description: When it was granted.}
      until: {type: Time, optional: true, description: When it was released; absent while it is held.}
    declarations: |
      bool overlaps(const Grant& other) const;

  AddressRecord::Spec:
    description: What the controller has recorded.
    fields:
      zone: {type: string, required: true, description: The Zone whose pool it is from.}
      prefix: {type: Prefix, required: true, description: The /32 or the /48.}
      grants: {type: list<Grant>, always: true, description: Oldest first.}

  AddressRecord:
    description: >-
      Written by the controller. Who has had one public IPv4 address, or the parts of one public IPv6
      /48, and when. What has lately been released goes to no other tenant.
    resource:
      kind: AddressRecord
      plural: addressrecords
      scope: Cluster
      maxNameLength: 253
      subresources: {}
      fieldOwners: false
      columns:
        - {name: Prefix, type: string, jsonPath: .spec.prefix}
        - {name: Last Tenant, type: string, jsonPath: '.spec.grants[-1:].tenant'}
        - {name: Released, type: string, jsonPath: '.spec.grants[-1:].until'}
        - Ready
        - Reason
        - Age
    fields:
      spec: {type: AddressRecord::Spec, required: true}
      status: {type: ReadyStatus}
    declarations: |
      // The prefix of the record that a grant belongs in.
      static Prefix prefix_for(const Prefix& granted);
      static std::string name_of(const std::string& zone, const Prefix& granted);
