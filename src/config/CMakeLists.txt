add_library(nimbus_config check.cpp control.cpp file.cpp network.cpp platform.cpp)
target_link_libraries(nimbus_config PUBLIC nimbus_net)
