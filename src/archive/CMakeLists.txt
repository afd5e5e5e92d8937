add_library(nimbus_archive client.cpp sender.cpp server.cpp snapshots.cpp store.cpp)
target_link_libraries(nimbus_archive PUBLIC nimbus_http_server nimbus_kube nimbus_streams)

add_executable(nimbus-archive main.cpp)
target_link_libraries(nimbus-archive PRIVATE nimbus_archive)
