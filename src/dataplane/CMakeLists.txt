# One at a time, so that what is inlined on the fast path does not depend on a file's neighbours.
set_source_files_properties(
  flows/flows.cpp ports/worker.cpp stages/esp.cpp stages/pipeline.cpp stages/track.cpp
  PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON COMPILE_OPTIONS "$<$<CONFIG:Release>:-O3>;${PREFETCH_FOR_WRITING}")

# Everything that decides a packet's fate. It needs no DPDK, no ports and no root.
add_library(nimbus_forwarding
  gateway/boot.cpp gateway/dhcp4.cpp gateway/dhcp6.cpp gateway/discovery.cpp gateway/gateway.cpp
  gateway/epoch_exchange.cpp gateway/icmp.cpp gateway/neighbours.cpp gateway/relay.cpp
  gateway/resolver.cpp
  esp/associations.cpp esp/crypto.cpp esp/gcm_ipsec_mb.cpp
  esp/gcm_openssl.cpp esp/key_file.cpp esp/keyring.cpp esp/replay_store.cpp
  flows/flow_log.cpp flows/flow_store.cpp flows/flow_table.cpp flows/flows.cpp flows/ipfix.cpp
  flows/nat_ports.cpp flows/tcp_state.cpp
  stages/balance.cpp stages/dissect.cpp stages/esp.cpp stages/pipeline.cpp stages/track.cpp
  stages/fragments.cpp stages/offload.cpp stages/translate.cpp
  offload/rule_table.cpp
  tables/classifier.cpp tables/firewall.cpp tables/public_table.cpp tables/router.cpp
  tables/local_routes.cpp tables/names.cpp tables/port_ids.cpp tables/rate_limits.cpp
  tables/route_book.cpp
  control/flow_reports.cpp control/trace_formatter.cpp control/saved_state.cpp control/trace.cpp)
target_link_libraries(nimbus_forwarding PUBLIC nimbus_config nimbus_evpn PRIVATE OpenSSL::Crypto)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  find_library(IPSEC_MB IPSec_MB REQUIRED)  # DPDK's own package brings it.
  target_link_libraries(nimbus_forwarding PRIVATE ${IPSEC_MB})
endif()

# It calls rte_flow, which is DPDK's in the data plane and the lab's model's in tests.
add_library(nimbus_offload
  offload/embedded_switch.cpp offload/rule_installer.cpp offload/transfer_rule.cpp)
target_link_libraries(nimbus_offload PUBLIC nimbus_forwarding dpdk_headers)

add_executable(nimbus-dataplane
  control/main.cpp
  control/bgp_connection.cpp control/capture.cpp control/dataplane.cpp control/flow_export.cpp
  control/sandbox_link.cpp control/speaker_link.cpp
  control/kernel_underlay.cpp control/observe.cpp control/reports.cpp control/upgrading.cpp
  ports/cryptodev.cpp ports/engine.cpp ports/host_links.cpp ports/interface_port.cpp
  ports/kernel_interface.cpp ports/packet_socket.cpp ports/tap.cpp ports/worker.cpp
  upgrade/handover.cpp upgrade/signal_pipe.cpp upgrade/predecessor.cpp upgrade/successor.cpp)
target_link_libraries(nimbus-dataplane
  PRIVATE nimbus_offload nimbus_ethdev nimbus_metrics rte_cryptodev PkgConfig::MNL PkgConfig::NFTABLES)
# With libc's allocator, reading a large config takes half as long again.
target_link_libraries(nimbus-dataplane PRIVATE ${MIMALLOC})

add_library(nimbus_ethdev ports/ethdev.cpp ports/isolation.cpp)
target_link_libraries(nimbus_ethdev PUBLIC nimbus_net dpdk)
