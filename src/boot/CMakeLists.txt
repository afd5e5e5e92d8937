add_library(nimbus_tftp tftp.cpp)
target_link_libraries(nimbus_tftp PUBLIC nimbus_net)

add_executable(nimbus-boot main.cpp sandbox.cpp)
target_link_libraries(nimbus-boot PRIVATE nimbus_config nimbus_http_server nimbus_tftp)
