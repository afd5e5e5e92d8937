add_library(nimbus_api
  cluster.cpp codecs.cpp dpu.cpp firewall.cpp machine.cpp machine_status.cpp machine_summary.cpp
  member_lines.cpp node_pool.cpp operations.cpp profile.cpp public_ip.cpp transitions.cpp vpc.cpp
  zone.cpp ${NIMBUS_GENERATED}/schema/api.cpp)
set_source_files_properties(${NIMBUS_GENERATED}/schema/api.cpp PROPERTIES
  SKIP_UNITY_BUILD_INCLUSION ON)
target_include_directories(nimbus_api PUBLIC ${NIMBUS_GENERATED})
target_link_libraries(nimbus_api PUBLIC nimbus_config nimbus_kube)
