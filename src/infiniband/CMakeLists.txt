add_library(nimbus_infiniband agent_client.cpp hazards.cpp manager.cpp tables.cpp ufm.cpp)
target_link_libraries(nimbus_infiniband PUBLIC nimbus_api)
