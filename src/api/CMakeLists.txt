add_library(nimbus_api
  bmc_secrets.cpp boot_script.cpp cluster.cpp codecs.cpp dpu.cpp fabric.cpp firewall.cpp
  machine.cpp machine_status.cpp members.cpp node_pool.cpp public_ip.cpp reports.cpp transitions.cpp
  hosted_keys.cpp usage.cpp vpc.cpp zone.cpp)
add_schema_source(api)
target_link_libraries(nimbus_api PUBLIC nimbus_config nimbus_kube)
