add_library(nimbus_lab
  add_ons.cpp blueprint.cpp boxes.cpp control_plane.cpp fabric_boxes.cpp guest_shell.cpp
  host_boxes.cpp infiniband.cpp internet_box.cpp inventory.cpp lab.cpp management_boxes.cpp
  node_image.cpp place.cpp relay.cpp start.cpp supervisor.cpp)
target_link_libraries(nimbus_lab PUBLIC nimbus_inspect)

add_executable(nimbus-emulator
  emulator/bmc.cpp emulator/boot_order.cpp emulator/cloud_init.cpp emulator/firmware.cpp
  emulator/hardware.cpp emulator/host.cpp emulator/host_parts.cpp emulator/loaders.cpp
  emulator/locks.cpp emulator/main.cpp emulator/measured_boot.cpp emulator/problem_detector.cpp
  emulator/ibsim.cpp emulator/resources.cpp emulator/vm.cpp)
target_link_libraries(nimbus-emulator PRIVATE
  nimbus_forwarding nimbus_http_server nimbus_lab nimbus_tpm)

# The lab finds these relative to its program, as an installed one would.
set(shared ${CMAKE_BINARY_DIR}/share/nimbus)
file(MAKE_DIRECTORY ${shared})
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/scripts ${shared}/scripts SYMBOLIC)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/packaging/node-image ${shared}/node-image SYMBOLIC)
file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/image ${shared}/lab-image SYMBOLIC)
