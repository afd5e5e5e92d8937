add_library(nimbus_http_client client.cpp download.cpp event_loop.cpp transfer.cpp certificate.cpp)
target_link_libraries(nimbus_http_client PUBLIC nimbus_base PRIVATE CURL::libcurl)

add_library(nimbus_http_server server.cpp)
target_link_libraries(nimbus_http_server PUBLIC nimbus_net PRIVATE ${CIVETWEB})
