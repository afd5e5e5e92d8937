add_executable(nimbus
  capture_command.cpp dataplane_command.cpp lab_command.cpp machine_command.cpp main.cpp
  rollout_command.cpp rotate_command.cpp status_command.cpp reboot_command.cpp trace_command.cpp
  upgrade_command.cpp dashboard_command.cpp doctor_command.cpp switch_filters_command.cpp
  connection.cpp discover_command.cpp flow_tables.cpp flows_command.cpp
  cluster_command.cpp kubeconfig_command.cpp sign_in.cpp tenant_command.cpp
  console_command.cpp power_command.cpp usage_command.cpp)
target_link_libraries(nimbus PRIVATE
  nimbus_archive nimbus_dashboard nimbus_discovery nimbus_doctor nimbus_lab)
