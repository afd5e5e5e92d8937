# The way to a Machine's serial console.
uses: [bare_metal]

types:
  ConsoleSession::Spec:
    description: It cannot be changed.
    rules:
      - rule: self == oldSelf
        message: cannot be changed; create another ConsoleSession
    fields:
      machine: {type: MachineName, required: true, description: "One that this namespace holds; or in nimbus-system, any."}
      secretDigest: {type: string, required: true, pattern: '^[0-9a-f]{64}$', description: The SHA-256 of what the caller will say to the console server.}
      log: {type: boolean, member: is_for_log, description: "Asks for what the console has shown, and not for the live one."}

  ConsoleSession::Status:
    description: What has been observed.
    fields:
      conditions: {type: Conditions}
      server: {type: string, description: The HOST:PORT to call.}
      certificate: {type: string, description: "That server's, in PEM."}

  ConsoleSession:
    description: Made by `nimbus console`. It admits one connection, and is deleted when that is made, or after a minute.
    resource:
      kind: ConsoleSession
      plural: consolesessions
      scope: Namespaced
      maxNameLength: 253
      columns:
        - {name: Machine, type: string, jsonPath: .spec.machine}
        - Ready
        - Reason
        - Age
    fields:
      spec: {type: ConsoleSession::Spec, required: true}
      status: {type: ConsoleSession::Status}
