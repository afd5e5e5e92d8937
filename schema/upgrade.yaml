# The upgrade of a running data plane.
library: config
includes: [base/field.h, config/limits.h, net/address.h]

types:
  config::Upgrade::State:
    values: {Running: running, Done: done, Failed: failed}

  config::Upgrade:
    description: How a data plane's last upgrade has gone.
    fields:
      id: {type: string, required: true, maxLength: @max_upgrade_id@, description: From the annotation nimbus.dev/upgrade.}
      state: {type: config::Upgrade::State, required: true, description: How it stands.}
      problem: {type: string, maxLength: @max_problem_bytes@, description: Why the old one has carried on.}
      pauseMicroseconds: {type: int64, cpp: uint32_t, minimum: 0, maximum: @max_pause_microseconds@, description: How long neither was forwarding.}

  config::HandoverTerms:
    description: What the old data plane tells the new one first. Releases must agree on it.
    fields:
      format: {type: integer, required: true, initial: 1, afterRead: check_format, description: "It covers the handover's messages, the flow file and the state directory."}
      id: {type: string, required: true}
      run: {type: string, required: true}
      version: {type: string, required: true, description: Of the network that it must find.}
      spareSource: {type: boolean, required: true, description: Whether it is to peer from the address after `evpn.source`.}
      awaitsBgp: {type: boolean, required: true}
      lastRevision: {type: int64, cpp: uint32_t, required: true, description: "Of its firewalls, which the flow records bear."}
      macs: {type: list<Mac>, always: true, description: "By port: it cannot ask a device until its turn."}
