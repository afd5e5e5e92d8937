add_library(nimbus_redfish bmc.cpp session.cpp inventory.cpp)
target_link_libraries(nimbus_redfish PUBLIC nimbus_http_client nimbus_net)
