add_executable(nimbus dataplane_command.cpp lab_command.cpp main.cpp status_command.cpp)
target_link_libraries(nimbus PRIVATE nimbus_lab)
