add_executable(nimbus-bench
  churn.cpp contenders.cpp enforcement.cpp lab.cpp main.cpp ovs.cpp plot.cpp tcp.cpp
  connect.cpp esp.cpp forwarding.cpp latency.cpp memory.cpp race.cpp targets.cpp workload.cpp
  generator.cpp fleet.cpp management_cluster.cpp evpn.cpp recovery.cpp wiring.cpp hostile_tenant.cpp site.cpp
  tenants.cpp bad_neighbours.cpp fabric.cpp offload.cpp vpp.cpp workers.cpp bandwidth.cpp
  flow_logs.cpp)
target_link_libraries(nimbus-bench PRIVATE nimbus_ethdev nimbus_forwarding nimbus_lab nimbus_streams)
target_compile_options(nimbus-bench PRIVATE ${PREFETCH_FOR_WRITING})

add_executable(nimbus-bench-dpus simulated_dpus.cpp)
target_link_libraries(nimbus-bench-dpus PRIVATE nimbus_operator_link ${MIMALLOC})
add_dependencies(nimbus-bench nimbus-bench-dpus nimbus-eswitch)
