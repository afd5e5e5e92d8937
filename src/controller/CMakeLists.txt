add_library(nimbus_planners
  internet/connect.cpp internet/ledger.cpp internet/public_ips.cpp internet/public_prefixes.cpp
  machine/dpus.cpp machine/status.cpp traces.cpp
  vpc/addresses.cpp vpc/bindings.cpp vpc/encryption.cpp vpc/firewalls.cpp vpc/memberships.cpp
  vpc/status.cpp)
target_link_libraries(nimbus_planners PUBLIC nimbus_api)

add_executable(nimbus-controller access.cpp main.cpp observe.cpp reconciler.cpp)
target_link_libraries(nimbus-controller PRIVATE nimbus_planners nimbus_metrics)
