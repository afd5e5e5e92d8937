# The settings of a data plane's platform that a Zone may give. They take a restart.
library: config
includes: [base/field.h]

types:
  config::Tuning:
    afterRead: check_cpus
    rules:
      - rule: "!has(self.cpus) || self.cpus.size() == self.?workers.orValue(1)"
        fieldPath: .cpus
        message: list one CPU for each worker
    fields:
      workers: {type: integer, cpp: unsigned, optional: true, minimum: 1, maximum: @max_workers@, description: Forwarding threads.}
      cpus: {type: list<integer>, maxItems: @max_workers@, items: {cpp: unsigned, minimum: 0, maximum: @max_cpu@}, description: The CPU of each worker.}
      flows: {type: integer, cpp: uint32_t, optional: true, minimum: @min_flows@, maximum: @max_flows@, description: The size of the flow table.}
      repliesPerSecond:
        description: The gateway's limit for a port.
        type: integer
        cpp: unsigned
        optional: true
        minimum: @min_replies_per_second@
        maximum: @max_replies_per_second@
