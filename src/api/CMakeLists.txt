add_library(nimbus_api
  address_record.cpp cluster.cpp dpu.cpp duty.cpp firewall.cpp lifecycle.cpp machine.cpp member_lines.cpp node_pool.cpp
  problems.cpp profile.cpp public_ip.cpp recovery.cpp trace.cpp transitions.cpp vpc.cpp zone.cpp
  machine_summary.cpp)
target_link_libraries(nimbus_api PUBLIC nimbus_config nimbus_kube)
