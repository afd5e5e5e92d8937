add_library(nimbus_api dpu.cpp firewall.cpp inventory.cpp public_ip.cpp trace.cpp vpc.cpp)
target_link_libraries(nimbus_api PUBLIC nimbus_config nimbus_kube PRIVATE OpenSSL::Crypto)
