# What people who run or use the cloud ask and are told: traces, restores and problems.
uses: [common]

types:
  # All but `attachment` are also the keys of the data plane's `trace` call.
  Trace::Spec:
    description: The packet. It cannot be changed.
    rules:
      - rule: self == oldSelf
        message: cannot be changed; create another Trace
      - rule: has(self.destinationPort) == (self.protocol != 'ICMP')
        fieldPath: .destinationPort
        message: TCP and UDP need one, and ICMP takes none
      - rule: has(self.to) != has(self.report)
        fieldPath: .to
        message: give either to or report
      - rule: has(self.from) || !self.fromInternet
        fieldPath: .from
        message: is required with fromInternet
    fields:
      attachment: {type: string, required: true, maxLength: 253, description: A VPCAttachment in the same namespace.}
      from: {type: Address, optional: true, description: The source address; the attachment's own if absent.}
      to: {type: Address, optional: true, description: The destination address.}
      fromInternet: {type: boolean, default: false, description: "The packet comes from the border, to a public address of the attachment."}
      protocol: {type: string, enum: [TCP, UDP, ICMP], default: ICMP, description: "A TCP SYN, a UDP datagram or an echo request."}
      sourcePort: {type: Port, optional: true, description: 49152 if absent.}
      destinationPort: {type: Port, optional: true, description: For TCP and UDP.}
      report: {type: string, enum: [flows, rules], description: "Asks for a page of the attachment's flows or rules, and traces no packet."}
      cursor: {type: int64, minimum: 0, description: "From the report before, for the next page."}

  Trace::Status:
    description: What has been observed.
    fields:
      conditions: {type: Conditions}
      verdict: {type: string, description: "`delivered`, or the reason for which it is dropped."}
      steps: {type: list<JsonText>, always: true, description: What each stage decided.}
      report: {type: JsonText, description: The page that was asked for.}

  Trace:
    description: Internal; made by `nimbus trace`, `flows` and `rules`. Asks what would become of one packet, or for a report. It is deleted after two minutes.
    resource:
      kind: Trace
      plural: traces
      scope: Namespaced
      maxNameLength: 253
      columns:
        - {name: Attachment, type: string, jsonPath: .spec.attachment}
        - {name: To, type: string, jsonPath: .spec.to}
        - {name: Verdict, type: string, jsonPath: .status.verdict}
        - Ready
        - Reason
        - Age
    fields:
      spec: {type: Trace::Spec, required: true}
      status: {type: Trace::Status}
    declarations: |
      bool is_finished() const { return !status.ready.reason.empty(); }

  Recovery::Spec:
    description: What the platform team decides.
    fields:
      proceed:
        description: >-
          Once no DPU is silent, take the doubtful Machines out of service and have every DPU go back
          to what the cluster says. First switch off any DPU that was registered after the backup.
        type: boolean
        default: false
      holders:
        description: >-
          By doubtful Machine, who holds it: TENANT for bare metal, or TENANT/CLUSTER. With proceed,
          it then stays in that tenant's service.
        type: map<string>
        maxProperties: 20000
        items: {maxLength: 127, pattern: '^[a-z0-9][-a-z0-9]*(/[a-z0-9][-.a-z0-9]*)?$'}

  Recovery::Status:
    description: What has been observed.
    dense: true
    fields:
      conditions: {type: Conditions}
      silentDpus: {type: list<string>, description: Those that have not said what they enforce.}
      doubtfulMachines: {type: map<string>, description: "By Machine, why it may have a tenant that the cluster does not know of."}

  Recovery:
    description: >-
      While this exists, the controller changes nothing, since the management cluster may have been
      restored from a backup that is older than what its DPUs enforce. The controller makes it, and
      deletes it when the DPUs and the cluster agree.
    resource:
      kind: Recovery
      plural: recoveries
      scope: Cluster
      maxNameLength: 63
      columns:
        - {name: Proceed, type: boolean, jsonPath: .spec.proceed}
        - Reason
        - {name: Message, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].message'}
        - Age
    rules:
      - rule: self.metadata.name == 'restore'
        message: "metadata.name: there is only one Recovery; name it restore"
    fields:
      spec: {type: Recovery::Spec, required: true}
      status: {type: Recovery::Status}
    declarations: |
      static constexpr const char* only_name = "restore";

  Problem:
    description: An object that the controller cannot read or write. It is stored in a ConfigMap; see api/reports.h.
    dense: true
    fields:
      kind: {type: string}
      name: {type: string}
      reason: {type: string}
      message: {type: string}
    declarations: |
      static constexpr const char* unreadable = "Unreadable";
      static constexpr const char* write_failed = "WriteFailed";
