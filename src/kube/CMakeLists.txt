add_library(nimbus_kube
  client.cpp condition.cpp credentials.cpp exec_plugin.cpp https.cpp lease.cpp object.cpp
  reflector.cpp resource_quota.cpp retry_after.cpp salvage.cpp scheduling.cpp secret.cpp service.cpp
  applied.cpp workloads.cpp)
add_schema_source(kube)
target_link_libraries(nimbus_kube PUBLIC nimbus_http_client)
