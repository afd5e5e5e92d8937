# The layers, lowest first. All of them are pure.
add_library(nimbus_planners
  model/backend.cpp model/frozen.cpp model/tenant_index.cpp model/world.cpp
  addresses/allocations.cpp addresses/allocator.cpp addresses/host_addresses.cpp
  addresses/nat_blocks.cpp addresses/nat_holders.cpp addresses/public_prefixes.cpp
  addresses/quotas.cpp addresses/records.cpp
  networks/balancer_endpoints.cpp networks/balancer_filters.cpp networks/balancer_holders.cpp
  networks/bindings.cpp networks/cluster_network.cpp networks/dpus.cpp networks/encryption.cpp
  networks/firewalls.cpp networks/internet.cpp networks/load_balancers.cpp networks/memberships.cpp
  networks/public_ips.cpp networks/service_status.cpp networks/status.cpp networks/traces.cpp
  networks/address_sets.cpp networks/direct_connects.cpp networks/host_services.cpp
  networks/peerings.cpp networks/reserved_prefixes.cpp networks/triggers.cpp
  clusters/attachments.cpp clusters/clusters.cpp clusters/pods.cpp clusters/pool_metadata.cpp
  clusters/signals.cpp
  fabrics/cabling.cpp fabrics/fabrics.cpp fabrics/links.cpp fabrics/partitions.cpp
  fabrics/topology.cpp
  machines/agent_steps.cpp machines/boot.cpp machines/boot_failures.cpp machines/boot_steps.cpp
  machines/checks.cpp machines/drain_steps.cpp machines/enrolment.cpp machines/firmware_steps.cpp
  machines/hardware_steps.cpp machines/held_machines.cpp machines/lifecycle.cpp
  machines/lockdown_steps.cpp machines/machine_context.cpp machines/measurements.cpp
  machines/network_steps.cpp machines/node_conditions.cpp machines/node_config.cpp
  machines/nodes.cpp machines/programs.cpp machines/recovery.cpp machines/remedies.cpp
  machines/rollouts.cpp machines/status.cpp machines/steps.cpp machines/test_steps.cpp
  machines/tracking.cpp machines/fabric_checks.cpp machines/verification.cpp
  pools/autoscaler.cpp pools/capacity.cpp pools/grow.cpp pools/health.cpp pools/placement.cpp
  pools/pools.cpp pools/prefill.cpp pools/profiles.cpp pools/progress.cpp pools/shrink.cpp
  pools/usage.cpp pools/validation.cpp
  hosting/add_ons.cpp hosting/control_plane.cpp hosting/manifests.cpp hosting/progress.cpp
  hosting/secrets.cpp hosting/workloads.cpp tenants/tenants.cpp
  machines/dataplane_rollouts.cpp machines/maintenances.cpp machines/power.cpp pools/orders.cpp)
embed(nimbus_planners hosting/add_ons.yaml hosting/server_config.yaml hosting/workloads.yaml
  ${PROJECT_SOURCE_DIR}/examples/node-problem-detector.yaml)
# It brings the name of every Action into scope.
set_source_files_properties(machines/programs.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_link_libraries(nimbus_planners PUBLIC nimbus_attestation nimbus_infiniband nimbus_redfish)

add_library(nimbus_controller
  runtime/access.cpp runtime/batch.cpp runtime/caches.cpp runtime/cluster_link.cpp
  runtime/components.cpp runtime/loop.cpp runtime/manager_link.cpp runtime/writer.cpp
  runtime/jobs/agent_jobs.cpp runtime/jobs/baselines.cpp runtime/jobs/bmc_erasure.cpp
  runtime/jobs/bmc_jobs.cpp runtime/jobs/bundles.cpp runtime/jobs/cluster_jobs.cpp
  runtime/jobs/evictions.cpp runtime/jobs/passwords.cpp runtime/jobs/worker_pool.cpp
  loops/access.cpp loops/clusters.cpp loops/controller.cpp loops/grant_pace.cpp loops/loops.cpp
  loops/fabrics.cpp loops/machines.cpp loops/networks.cpp loops/pools.cpp
  loops/reports.cpp loops/restore_guard.cpp loops/rule_sets.cpp loops/traces.cpp
  loops/hosting.cpp loops/tenants.cpp runtime/applied_caches.cpp
  loops/fleet_work.cpp loops/power.cpp loops/usage.cpp)
embed(nimbus_controller clusters/components.yaml)  # What it installs in clusters.
target_link_libraries(nimbus_controller PUBLIC nimbus_planners nimbus_http_server nimbus_streams)

add_executable(nimbus-controller main.cpp)
target_link_libraries(nimbus-controller PRIVATE nimbus_controller nimbus_metrics)
# With libc's allocator, half of a pass goes on allocation.
target_link_libraries(nimbus-controller PRIVATE ${MIMALLOC})
