add_library(nimbus_agent drives.cpp erasing.cpp parts.cpp rdma_ports.cpp tasks.cpp)
target_link_libraries(nimbus_agent PUBLIC nimbus_api nimbus_tpm)

add_executable(nimbus-agent main.cpp)
target_link_libraries(nimbus-agent PRIVATE nimbus_agent)
