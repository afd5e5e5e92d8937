add_library(nimbus_planners
  cluster/balancer_endpoints.cpp cluster/balancer_filters.cpp cluster/balancer_holders.cpp cluster/service_status.cpp
  cluster/attachments.cpp cluster/clusters.cpp cluster/load_balancers.cpp cluster/node_conditions.cpp cluster/nodes.cpp
  cluster/pods.cpp cluster/pool_metadata.cpp cluster/signals.cpp
  internet/allocator.cpp internet/connect.cpp internet/ledger.cpp internet/nat_blocks.cpp internet/nat_holders.cpp
  internet/public_ips.cpp internet/public_prefixes.cpp internet/records.cpp
  machine/boot.cpp machine/boot_steps.cpp machine/node_config.cpp machine/checks.cpp machine/dpus.cpp machine/enrolment.cpp machine/lifecycle.cpp
  machine/programs.cpp machine/remedies.cpp machine/rollouts.cpp machine/situation.cpp
  machine/status.cpp machine/steps.cpp
  pool/autoscaler.cpp pool/capacity.cpp pool/grow.cpp pool/health.cpp pool/placement.cpp
  pool/pools.cpp pool/prefill.cpp pool/profiles.cpp pool/progress.cpp pool/shrink.cpp pool/usage.cpp
  pool/validation.cpp
  vpc/addresses.cpp vpc/bindings.cpp vpc/encryption.cpp vpc/firewalls.cpp vpc/memberships.cpp
  vpc/status.cpp
  frozen.cpp grant_pace.cpp quotas.cpp recovery.cpp traces.cpp
  held_machines.cpp)
# It brings the name of every Action into scope.
set_source_files_properties(machine/programs.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_link_libraries(nimbus_planners PUBLIC nimbus_api nimbus_redfish)

add_library(nimbus_errands
  access.cpp fleet/bmc_errands.cpp fleet/bundles.cpp fleet/cluster_errands.cpp
  fleet/evictions.cpp)
target_link_libraries(nimbus_errands PUBLIC nimbus_planners nimbus_http_server nimbus_streams)

add_executable(nimbus-controller
  caches.cpp fleet/cluster_link.cpp fleet/crew.cpp fleet/fleet.cpp main.cpp observe.cpp
  reconciler.cpp restore_guard.cpp writer.cpp fleet/components.cpp)
embed(nimbus-controller cluster/components.yaml)  # What it installs in clusters.
target_link_libraries(nimbus-controller PRIVATE nimbus_errands nimbus_metrics)
# With libc's allocator, half of a pass goes on allocation.
target_link_libraries(nimbus-controller PRIVATE ${MIMALLOC})
