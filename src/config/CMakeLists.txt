add_library(nimbus_config
  check.cpp control.cpp encryption.cpp file.cpp load_balancer.cpp network.cpp platform.cpp policy.cpp
  read_network.cpp upgrade.cpp write_network.cpp)
target_link_libraries(nimbus_config PUBLIC nimbus_net)
