add_library(nimbus_streams stream.cpp tls_proxy.cpp)
target_link_libraries(nimbus_streams PUBLIC nimbus_net OpenSSL::SSL)

add_executable(nimbus-tunnel agent.cpp main.cpp server.cpp)
target_link_libraries(nimbus-tunnel PRIVATE nimbus_streams)
