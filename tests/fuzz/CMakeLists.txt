find_package(GTest REQUIRED)

# In every build, so that it is linted. Only the `sanitize` preset can link it.
add_library(fuzz_targets OBJECT EXCLUDE_FROM_ALL
  bgp.cpp config.cpp dhcp.cpp esp.cpp fabric.cpp json_mutator.cpp main.cpp packets.cpp redfish.cpp
  speaker.cpp state.cpp target.cpp tftp.cpp watch.cpp watched_dpu.cpp)
target_compile_definitions(fuzz_targets PRIVATE
  NIMBUS_SOURCE_DIR="${PROJECT_SOURCE_DIR}" NIMBUS_DEPLOY="${NIMBUS_DEPLOY}")
target_link_libraries(fuzz_targets PUBLIC nimbus_api GTest::gmock)

if(NOT NIMBUS_SANITIZE)
  return()
endif()

set(for_packets nimbus_net nimbus_evpn nimbus_forwarding nimbus_boot nimbus_speaker)
set(for_documents nimbus_base nimbus_http_client nimbus_config nimbus_redfish nimbus_kube nimbus_api
  nimbus_infiniband nimbus_opensm)
foreach(library fuzz_targets ${for_packets} ${for_documents})
  target_compile_options(${library} PRIVATE -fsanitize=fuzzer-no-link
    -fsanitize-coverage-ignorelist=${CMAKE_CURRENT_SOURCE_DIR}/libraries.txt)
endforeach()
foreach(library ${for_packets})
  target_compile_options(${library} PRIVATE -O1)
endforeach()
target_sources(fuzz_targets PRIVATE ../unit/simulated_dpu.cpp ../unit/simulated_zone.cpp)

add_executable(fuzzer)
target_link_libraries(fuzzer PRIVATE fuzz_targets nimbus_planners ${for_packets} ${for_documents})
target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
