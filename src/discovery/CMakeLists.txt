add_library(nimbus_discovery addresses.cpp manifests.cpp probe.cpp spreadsheet.cpp)
target_link_libraries(nimbus_discovery PUBLIC nimbus_api nimbus_redfish PRIVATE ${LIBCSV} yaml-cpp)
