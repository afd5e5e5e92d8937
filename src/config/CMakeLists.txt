add_library(nimbus_config
  check.cpp codecs.cpp control.cpp file.cpp network.cpp platform.cpp policy.cpp speaker.cpp)
add_schema_source(config)
target_link_libraries(nimbus_config PUBLIC nimbus_net)
