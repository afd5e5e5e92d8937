add_library(nimbus_inspect status.cpp switch_filters.cpp trace.cpp)
target_link_libraries(nimbus_inspect PUBLIC nimbus_api)
