add_library(nimbus_redfish
  bmc.cpp boot_order.cpp identity.cpp inventory.cpp lockdown.cpp session.cpp updates.cpp vendor.cpp
  vendor_dell.cpp vendor_hpe.cpp vendor_lenovo.cpp vendor_nvidia.cpp vendor_supermicro.cpp)
target_link_libraries(nimbus_redfish PUBLIC nimbus_http_client nimbus_net)
