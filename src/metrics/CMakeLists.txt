add_library(nimbus_metrics server.cpp)
target_link_libraries(nimbus_metrics PUBLIC nimbus_http_server PRIVATE PkgConfig::PROMETHEUS)
