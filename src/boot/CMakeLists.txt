add_library(nimbus_boot host_files.cpp tftp.cpp)
target_link_libraries(nimbus_boot PUBLIC nimbus_config nimbus_http_server)

add_library(nimbus_sandbox sandbox.cpp)
target_link_libraries(nimbus_sandbox PUBLIC nimbus_config)

add_executable(nimbus-boot main.cpp)
target_link_libraries(nimbus-boot PRIVATE nimbus_boot nimbus_sandbox)
