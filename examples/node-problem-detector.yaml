# Rules that make node-problem-detector set the Node conditions that Nimbus acts on. Mount this at
# /config with mode 0755, give it the host's /dev/kmsg and /sys, and run it with
#   --config.system-log-monitor=/config/kernel.json --config.custom-plugin-monitor=/config/links.json
#
# It resets each condition that is listed here, so list none that a person or Nimbus sets, such as
# NeedsTriage.
#
# They are a starting point, and have not run beside a GPU or an InfiniBand adapter.
apiVersion: v1
kind: ConfigMap
metadata: {name: nimbus-problem-rules, namespace: kube-system}
data:
  # What the kernel has logged holds until the next boot. The numbers are NVIDIA's Xid codes.
  kernel.json: |
    {
      "plugin": "kmsg",
      "logPath": "/dev/kmsg",
      "lookback": "24h",
      "bufferSize": 10,
      "source": "nimbus-kernel-rules",
      "conditions": [
        {"type": "GPUFallenOffBus", "reason": "GPUsPresent", "message": "every GPU is on its bus"},
        {"type": "GPUECCUncorrectableError", "reason": "MemorySound", "message": "no uncorrectable error"},
        {"type": "GPUWantsReset", "reason": "NoResetWanted", "message": "no row remapping is pending"},
        {"type": "GPUFault", "reason": "GPUsAnswer", "message": "no NVLink or GSP error"},
        {"type": "GPURowRemapFailure", "reason": "RowsRemappable", "message": "no row remapping has failed"},
        {"type": "KernelDeadlock", "reason": "NoHungTask", "message": "the container runtime is not hung"}
      ],
      "rules": [
        {"type": "permanent", "condition": "GPUFallenOffBus", "reason": "Xid79", "pattern": "NVRM: Xid \\(PCI:[^)]+\\): 79,.*"},
        {"type": "permanent", "condition": "GPUECCUncorrectableError", "reason": "Xid48Or95", "pattern": "NVRM: Xid \\(PCI:[^)]+\\): (48|95),.*"},
        {"type": "permanent", "condition": "GPUWantsReset", "reason": "Xid63", "pattern": "NVRM: Xid \\(PCI:[^)]+\\): 63,.*"},
        {"type": "permanent", "condition": "GPUFault", "reason": "Xid74Or119Or120", "pattern": "NVRM: Xid \\(PCI:[^)]+\\): (74|119|120),.*"},
        {"type": "permanent", "condition": "GPURowRemapFailure", "reason": "Xid64", "pattern": "NVRM: Xid \\(PCI:[^)]+\\): 64,.*"},
        {"type": "permanent", "condition": "KernelDeadlock", "reason": "RuntimeHung", "pattern": "task (containerd|runc)[^ ]* blocked for more than \\d+ seconds\\."}
      ]
    }
  # This one clears by itself, which lifts the cordon.
  links.json: |
    {
      "plugin": "custom",
      "pluginConfig": {"invoke_interval": "10s", "timeout": "5s", "max_output_length": 200, "concurrency": 1},
      "source": "nimbus-link-rules",
      "conditions": [{"type": "InfiniBandLinkFault", "reason": "LinksActive", "message": "every InfiniBand port is active"}],
      "rules": [{"type": "permanent", "condition": "InfiniBandLinkFault", "reason": "PortNotActive", "path": "/config/infiniband.sh"}]
    }
  infiniband.sh: |
    #!/bin/sh
    for port in "${1:-/sys/class/infiniband}"/*/ports/*; do
      grep -qs InfiniBand "$port/link_layer" || continue
      grep -q ACTIVE "$port/state" || { echo "$port is not active"; exit 1; }
    done
