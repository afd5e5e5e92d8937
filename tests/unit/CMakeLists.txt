find_package(GTest REQUIRED)

# Optimising the tests themselves would only slow the build.
function(add_tests name)
  add_library(${name} OBJECT EXCLUDE_FROM_ALL ${ARGN})
  target_compile_options(${name} PRIVATE -O0)
  target_compile_definitions(${name} PRIVATE NIMBUS_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
  target_link_libraries(${name} PUBLIC GTest::gmock GTest::gtest_main)
endfunction()

add_tests(dpu_tests
  dhcp_test.cpp encryption_test.cpp firewall_test.cpp flow_preview_test.cpp forwarding_test.cpp
  fragment_test.cpp gateway_test.cpp hostile_input_test.cpp model_test.cpp nat_test.cpp
  samples_test.cpp simulated_dpu.cpp simulated_zone.cpp
  config_test.cpp doctor_test.cpp evpn_test.cpp kube_test.cpp net_test.cpp operator_test.cpp
  boot_server_test.cpp boot_test.cpp stored_test.cpp balance_test.cpp busy_nat_test.cpp
  eswitch_test.cpp offload_history_test.cpp offload_test.cpp offloading_dpu.cpp
  segmentation_test.cpp bandwidth_test.cpp flow_log_test.cpp names_test.cpp peering_test.cpp
  speaker_test.cpp vlan_test.cpp)
target_link_libraries(dpu_tests PUBLIC
  nimbus_diagnosis nimbus_offload nimbus_eswitch nimbus_operator_plans nimbus_boot nimbus_speaker)

add_tests(controller_tests
  boot_failure_test.cpp node_config_test.cpp controller_encryption_test.cpp
  controller_internet_test.cpp controller_test.cpp bmc_jobs_test.cpp nat_blocks_test.cpp
  lifecycle_test.cpp pool_test.cpp recovery_test.cpp redfish_test.cpp limits_test.cpp
  retest_test.cpp sharing_test.cpp simulated_fleet.cpp unreadable_test.cpp workload_test.cpp
  load_balancer_test.cpp status_test.cpp machine_states_test.cpp scope_test.cpp
  event_loop_test.cpp loops_test.cpp discovery_test.cpp vendors_test.cpp agent_test.cpp
  attestation_test.cpp fabric_test.cpp opensm_test.cpp controller_connections_test.cpp
  archive_test.cpp hosting_test.cpp console_test.cpp fleet_work_test.cpp usage_test.cpp)
target_link_libraries(controller_tests PUBLIC
  nimbus_agent nimbus_archive nimbus_bmc_doctor nimbus_console nimbus_discovery nimbus_opensm
  simulated_pools simulation)

add_executable(unit-tests EXCLUDE_FROM_ALL)
target_link_libraries(unit-tests PRIVATE controller_tests dpu_tests)

# Those that are run for arm64.
add_executable(dpu-tests EXCLUDE_FROM_ALL)
target_link_libraries(dpu-tests PRIVATE dpu_tests)

# Thousands of histories do need optimising.
add_library(simulated_pools EXCLUDE_FROM_ALL
  simulated_pools.cpp simulated_pools_hosts.cpp simulated_pools_rules.cpp)
target_link_libraries(simulated_pools PUBLIC nimbus_planners)
add_executable(pool-histories EXCLUDE_FROM_ALL pool_histories.cpp)
target_link_libraries(pool-histories PRIVATE simulated_pools)
add_dependencies(unit-tests controller-histories pool-histories)
