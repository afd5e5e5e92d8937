add_library(nimbus_lab
  blueprint.cpp boxes.cpp fabric_boxes.cpp lab.cpp management_box.cpp place.cpp relay.cpp
  supervisor.cpp)
target_link_libraries(nimbus_lab PUBLIC nimbus_api)

# The lab finds the manifests relative to its program, as an installed one would.
file(MAKE_DIRECTORY ${CMAKE_BINARY_DIR}/share/nimbus)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/deploy ${CMAKE_BINARY_DIR}/share/nimbus/deploy SYMBOLIC)
