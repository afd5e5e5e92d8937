add_library(nimbus_planners
  machine/dpus.cpp machine/status.cpp
  vpc/addresses.cpp vpc/bindings.cpp vpc/memberships.cpp vpc/status.cpp)
target_link_libraries(nimbus_planners PUBLIC nimbus_api)

add_executable(nimbus-controller access.cpp main.cpp reconciler.cpp)
target_link_libraries(nimbus-controller PRIVATE nimbus_planners)
