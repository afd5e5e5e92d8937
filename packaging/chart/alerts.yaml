# A Prometheus rule file. The group nimbus-dpus needs each DPU to be scraped.
groups:
  - name: nimbus-controller
    rules:
      - alert: NimbusNoLeader
        expr: absent(nimbus_controller_leader == 1)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No controller leads, so all changes wait.
          description: Read the logs of the Pods in nimbus-system.
      - alert: NimbusNoStandby
        expr: count(nimbus_controller_leader) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Only one controller is running.
          description: Each replica needs a Node of its own. See the Pods in nimbus-system.
      - alert: NimbusChangesHeld
        expr: nimbus_ready == 0 and nimbus_controller_leader == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The leading controller cannot act.
          description: Its /readyz says why. After a restore, see `kubectl get recovery`.
      - alert: NimbusProblemObjects
        expr: sum by (kind, reason) (nimbus_controller_problem_objects) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} objects of kind {{ $labels.kind }} are {{ $labels.reason }}."
          description: "`nimbus status` names them, and says why."
      - alert: NimbusDpusSilent
        expr: nimbus_controller_objects{kind="Machine", reason="DpuSilent"} > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} Machines have a DPU with no heartbeat."
          description: "`nimbus status` names them."
      - alert: NimbusDpusNotReady
        expr: sum by (reason) (nimbus_controller_objects{kind="DPU", ready="false", reason!~"Applying|"}) > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} DPUs report {{ $labels.reason }}."
          description: "`nimbus status` names them."
      - alert: NimbusUplinksDown
        expr: nimbus_controller_objects{kind="DPU", reason="UplinkDown"} > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} DPUs have lost an uplink."
          description: "`nimbus status` names them."
      - alert: NimbusMachinesFailed
        expr: nimbus_controller_machines{state=~"fail|triage"} > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} Machines are in {{ $labels.state }}, which only a command ends."
          description: "`nimbus status MACHINE` gives the cause."
      - alert: NimbusClustersNotReady
        expr: sum by (reason) (nimbus_controller_objects{kind="Cluster", ready="false"}) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} Clusters report {{ $labels.reason }}, and get no Nodes."
          description: "`kubectl get clusters --all-namespaces` names them."
      - alert: NimbusPoolQueued
        expr: nimbus_controller_pool_nodes{count="queued"} > 0
        for: 1h
        labels: {severity: info}
        annotations:
          summary: "Pool {{ $labels.pool }} of {{ $labels.tenant }}/{{ $labels.cluster }} waits for {{ $value }} Nodes."
          description: The Zone has no spare that it may have.
  - name: nimbus-dpus
    rules:
      - alert: NimbusEvpnDown
        expr: nimbus_dataplane_evpn_up == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The data plane at {{ $labels.instance }} has no session with FRR."
          description: It learns no routes. See whether bgpd runs there.
      - alert: NimbusFlowTableFull
        expr: nimbus_dataplane_flows_full == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.port }} at {{ $labels.instance }} is refused new connections."
          description: "`nimbus dataplane flows` lists those that it has."
      - alert: NimbusNatPortsLow
        expr: nimbus_dataplane_nat_ports_in_use / ignoring (protocol) group_left nimbus_dataplane_nat_ports > 0.9
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.port }} at {{ $labels.instance }} uses {{ $value | humanizePercentage }} of its NAT ports."
          description: It has all the NAT blocks that it can get. Raise its tenant's quota, or give its attachment a PublicIP.
