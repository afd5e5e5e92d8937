# Everything that decides a packet's fate. It needs no DPDK, no ports and no root.
add_library(nimbus_forwarding
  gateway/dhcp4.cpp gateway/dhcp6.cpp gateway/discovery.cpp gateway/gateway.cpp gateway/icmp.cpp
  gateway/neighbours.cpp stages/pipeline.cpp tables/router.cpp tables/vpc_table.cpp
  control/saved_state.cpp)
target_link_libraries(nimbus_forwarding PUBLIC nimbus_config nimbus_evpn)

add_executable(nimbus-dataplane
  main.cpp
  control/bgp_connection.cpp control/dataplane.cpp control/kernel_underlay.cpp control/reports.cpp
  ports/af_packet.cpp ports/engine.cpp ports/host_links.cpp ports/kernel_interface.cpp
  ports/worker.cpp)
target_link_libraries(nimbus-dataplane
  PRIVATE nimbus_forwarding nimbus_ethdev PkgConfig::MNL PkgConfig::NFTABLES)
# The af_packet driver must find our setsockopt: see ports/af_packet.cpp.
target_link_options(nimbus-dataplane PRIVATE LINKER:--export-dynamic-symbol=setsockopt)

add_library(nimbus_ethdev ports/ethdev.cpp)
target_link_libraries(nimbus_ethdev PUBLIC nimbus_net dpdk)
