add_library(nimbus_speaker bfd.cpp neighbour.cpp unicast_session.cpp)
target_link_libraries(nimbus_speaker PUBLIC nimbus_config nimbus_evpn)

add_executable(nimbus-speaker main.cpp)
target_link_libraries(nimbus-speaker PRIVATE nimbus_speaker nimbus_sandbox)
