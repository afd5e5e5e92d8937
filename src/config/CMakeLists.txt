add_library(nimbus_config
  check.cpp codecs.cpp control.cpp file.cpp network.cpp platform.cpp policy.cpp
  ${NIMBUS_GENERATED}/schema/config.cpp)
set_source_files_properties(${NIMBUS_GENERATED}/schema/config.cpp PROPERTIES
  SKIP_UNITY_BUILD_INCLUSION ON)
target_link_libraries(nimbus_config PUBLIC nimbus_net)
