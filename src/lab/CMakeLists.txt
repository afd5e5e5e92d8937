add_library(nimbus_lab
  add_ons.cpp blueprint.cpp boxes.cpp control_plane.cpp fabric_boxes.cpp guest_shell.cpp
  host_boxes.cpp infiniband.cpp internet_box.cpp inventory.cpp lab.cpp management_boxes.cpp
  node_image.cpp place.cpp relay.cpp start.cpp supervisor.cpp issuer.cpp worker_box.cpp)
target_link_libraries(nimbus_lab PUBLIC nimbus_inspect)

add_executable(nimbus-emulator
  emulator/bmc.cpp emulator/boot_order.cpp emulator/cloud_init.cpp emulator/firmware.cpp
  emulator/hardware.cpp emulator/host.cpp emulator/host_parts.cpp emulator/loaders.cpp
  emulator/locks.cpp emulator/main.cpp emulator/measured_boot.cpp emulator/problem_detector.cpp
  emulator/ibsim.cpp emulator/resources.cpp emulator/vm.cpp emulator/volumes.cpp
  emulator/serial.cpp)
target_link_libraries(nimbus-emulator PRIVATE
  nimbus_forwarding nimbus_http_server nimbus_lab nimbus_streams nimbus_tpm)

# The model of a BlueField's embedded switch. The tests link it, and a data plane preloads it.
add_library(nimbus_eswitch
  eswitch/fields.cpp eswitch/flow_operations.cpp eswitch/model.cpp eswitch/pattern.cpp
  eswitch/treatment.cpp)
target_link_libraries(nimbus_eswitch PUBLIC nimbus_net dpdk_headers)
add_library(nimbus-eswitch MODULE eswitch/ports.cpp)
target_link_libraries(nimbus-eswitch PRIVATE $<LINK_LIBRARY:WHOLE_ARCHIVE,nimbus_eswitch> dpdk)
set_target_properties(nimbus-eswitch PROPERTIES
  PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/lib/nimbus)
set_target_properties(nimbus_eswitch nimbus_net nimbus_base PROPERTIES POSITION_INDEPENDENT_CODE ON)
add_dependencies(nimbus-emulator nimbus-eswitch)

# The lab finds these relative to its program, as an installed one would.
set(shared ${CMAKE_BINARY_DIR}/share/nimbus)
file(MAKE_DIRECTORY ${shared})
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/scripts ${shared}/scripts SYMBOLIC)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/packaging/node-image ${shared}/node-image SYMBOLIC)
file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/image ${shared}/lab-image SYMBOLIC)
