add_executable(nimbus-bench
  contenders.cpp enforcement.cpp esp.cpp generator.cpp lab.cpp main.cpp ovs.cpp race.cpp route.cpp
  workload.cpp)
target_link_libraries(nimbus-bench PRIVATE nimbus_ethdev nimbus_forwarding nimbus_lab)
