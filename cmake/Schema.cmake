# Generates the CRDs, the API's C++ types and docs/api.md. It is done while configuring, so that the
# linter finds the headers with no build.
set(NIMBUS_GENERATED ${CMAKE_BINARY_DIR}/generated)
file(GLOB schema_inputs CONFIGURE_DEPENDS schema/*.yaml scripts/generate/*.py)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${schema_inputs})
execute_process(
  COMMAND /usr/bin/python3 -B ${PROJECT_SOURCE_DIR}/scripts/generate ${CMAKE_BINARY_DIR}
  COMMAND_ERROR_IS_FATAL ANY)
include_directories(${NIMBUS_GENERATED})

# Adds the generated readers and writers to the library of that folder of src/.
function(add_schema_source library)
  set(source ${NIMBUS_GENERATED}/${library}/schema.cpp)
  target_sources(nimbus_${library} PRIVATE ${source})
  set_source_files_properties(${source} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
endfunction()
