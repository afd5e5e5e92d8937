add_library(nimbus_api dpu.cpp inventory.cpp vpc.cpp)
target_link_libraries(nimbus_api PUBLIC nimbus_config nimbus_kube)
