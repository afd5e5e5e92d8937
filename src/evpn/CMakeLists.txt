add_library(nimbus_evpn attributes.cpp message.cpp state_machine.cpp rib.cpp session.cpp update.cpp)
target_link_libraries(nimbus_evpn PUBLIC nimbus_net)
