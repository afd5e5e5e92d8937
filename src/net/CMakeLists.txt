add_library(nimbus_net address.cpp dns.cpp frames.cpp segmentation.cpp tcp.cpp)
target_link_libraries(nimbus_net PUBLIC nimbus_base)
