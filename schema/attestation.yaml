# How a host proves what it has booted: the record of that, and the messages that the controller and
# the host's agent exchange to make it.
uses: [machine]

types:
  Measurement:
    dense: true
    fields:
      pcr: {type: integer, description: The TPM's register that it was added to.}
      sha256: {type: string, description: The digest of what was run or read.}
      component: {type: string, description: What the event log says that was.}

  Evidence:
    description: The agent's last signed report. All but the nonce and the report are in base64.
    fields:
      nonce: {type: string, description: The controller's challenge.}
      report: {type: string, description: "The host's parts and erasures, in JSON."}
      quote: {type: string, description: "A TPMS_ATTEST. Its extra data is the SHA-256 of the nonce followed by the report."}
      signature: {type: string, description: "Its TPMT_SIGNATURE, by the attestation key."}
      eventLog: {type: string, description: The firmware's TCG event log.}

  Attestation::Spec:
    description: What the controller has recorded.
    fields:
      endorsementKey: {type: string, description: "The TPM's identity: a TPM2B_PUBLIC, in base64."}
      attestationKey: {type: string, description: "The key that signs its quotes, in the same form."}
      baseline: {type: list<Measurement>, description: What the host measured in the last boot that passed.}
      evidence: {type: Evidence}
      time: {type: Time, description: When the evidence was judged.}
      mismatch: {type: string, description: Why it was refused; absent if it passed.}

  Attestation:
    description: >-
      The evidence of what a Machine's host booted, under the Machine's name. The controller keeps it in
      nimbus-system, and copies it to the Namespace of the tenant that holds the Machine.
    resource:
      kind: Attestation
      plural: attestations
      scope: Namespaced
      maxNameLength: 63
      subresources: {}
      columns:
        - {name: Judged, type: date, jsonPath: .spec.time}
        - {name: Mismatch, type: string, jsonPath: .spec.mismatch}
    fields:
      spec: {type: Attestation::Spec, required: true}

  AgentRequest::Task:
    values: {Identify: identify, Activate: activate, Report: report, Erase: erase}

  AgentRequest:
    description: It is stored in an annotation of the host's Node.
    fields:
      task: {type: AgentRequest::Task, required: true}
      nonce: {type: string, required: true}
      credential: {type: string, description: "For Activate: a TPM2B_ID_OBJECT's content, in base64."}
      seed: {type: string, description: "For Activate: a TPM2B_ENCRYPTED_SECRET's content, in base64."}
    declarations: |
      static constexpr const char* annotation = "nimbus.dev/agent-request";

  AgentReply:
    description: It is stored beside the request.
    fields:
      nonce: {type: string, required: true}
      error: {type: string, description: Why the task could not be done.}
      endorsementKey: {type: string}
      attestationKey: {type: string}
      secret: {type: string, description: What the credential held.}
      evidence: {type: Evidence}
    declarations: |
      static constexpr const char* annotation = "nimbus.dev/agent-reply";

  HostReport:
    description: What an Evidence's report holds.
    fields:
      parts: {type: map<string>, maxProperties: 1024, description: "Models and serial numbers, by where the part sits."}
      drives: {type: map<string>, maxProperties: 256, description: "Serial numbers, by the drive's place on its bus."}
      erasures: {type: map<Erasure>, maxProperties: 256, description: By the same.}
      infinibandPorts: {type: map<Guid>, maxProperties: @max_fabric_ports@, description: By adapter and number.}
      rocePorts: {type: list<Mac>, maxItems: 256}
