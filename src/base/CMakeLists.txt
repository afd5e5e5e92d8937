add_library(nimbus_base
  command_line.cpp crypto.cpp fibers.cpp field.cpp files.cpp json.cpp log.cpp process.cpp
  scheduler.cpp signals.cpp stream.cpp table.cpp time.cpp unix_socket.cpp x509.cpp yaml.cpp
  yaml_document.cpp)
target_link_libraries(nimbus_base
  PUBLIC fmt::fmt nlohmann_json::nlohmann_json tl::expected Threads::Threads
  PRIVATE CLI11::CLI11 OpenSSL::Crypto spdlog::spdlog yaml-cpp ZLIB::ZLIB)
