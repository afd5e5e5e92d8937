add_library(nimbus_opensm opensm.cpp partitions_file.cpp)
target_link_libraries(nimbus_opensm PUBLIC nimbus_infiniband)

add_executable(nimbus-fabric-agent agent.cpp mads.cpp main.cpp scan.cpp)
target_link_libraries(nimbus-fabric-agent PRIVATE
  nimbus_http_server nimbus_opensm nimbus_streams PkgConfig::IBMAD)
