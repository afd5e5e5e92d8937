add_library(nimbus_console console.cpp history.cpp serial_over_lan.cpp server.cpp)
target_link_libraries(nimbus_console PUBLIC nimbus_api nimbus_redfish nimbus_streams)

add_executable(nimbus-console main.cpp)
target_link_libraries(nimbus-console PRIVATE nimbus_console)
