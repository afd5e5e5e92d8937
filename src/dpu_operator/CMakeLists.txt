add_library(nimbus_operator_plans
  boot_files.cpp frr_config.cpp image_cache.cpp nat_demand.cpp plan.cpp)
embed(nimbus_operator_plans host_vlans.py)
target_link_libraries(nimbus_operator_plans PUBLIC nimbus_api)

add_library(nimbus_operator_link management_link.cpp)
target_link_libraries(nimbus_operator_link PUBLIC nimbus_operator_plans)

add_executable(nimbus-operator
  fabric.cpp identity.cpp main.cpp operator.cpp rule_sets.cpp)
target_link_libraries(nimbus-operator PRIVATE nimbus_operator_link nimbus_metrics ${MIMALLOC})
