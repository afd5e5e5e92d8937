add_library(simulation EXCLUDE_FROM_ALL
  agent.cpp api_server.cpp bmc.cpp cloud.cpp link.cpp rules.cpp server.cpp subnet.cpp)
target_link_libraries(simulation PUBLIC nimbus_controller nimbus_operator_plans)
target_include_directories(simulation INTERFACE ${PROJECT_SOURCE_DIR}/tests)

add_executable(controller-histories EXCLUDE_FROM_ALL histories.cpp)
target_link_libraries(controller-histories PRIVATE simulation)
if(NOT NIMBUS_SANITIZE)
  target_link_libraries(controller-histories PRIVATE ${MIMALLOC})
endif()
# It brings the names of the TPM's code into scope.
set_source_files_properties(agent.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
