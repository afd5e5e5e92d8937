# Judges facts, and does no I/O.
add_library(nimbus_diagnosis
  judge_card.cpp judge_dpu.cpp judge_lab.cpp judge_offload.cpp judge_ports.cpp)
target_link_libraries(nimbus_diagnosis PUBLIC nimbus_config)

add_library(nimbus_bmc_doctor bmc.cpp)
target_link_libraries(nimbus_bmc_doctor PUBLIC nimbus_redfish)

add_library(nimbus_doctor examine_dpu.cpp examine_lab.cpp examine_ports.cpp)
target_link_libraries(nimbus_doctor PUBLIC nimbus_bmc_doctor nimbus_diagnosis
  PRIVATE nimbus_http_client nimbus_lab)
