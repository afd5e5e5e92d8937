// Finds what a host asks for, and notes how far its boot has got.
#pragma once

#include "base/time.h"
#include "boot/tftp.h"
#include "config/boot.h"
#include "http/server.h"

namespace nimbus::boot {

class HostFiles {
 public:
  struct Places {
    std::string directory = config::boot::default_directory;  // Has one for each port.
    std::string loaders = "/usr/lib/ipxe";
  };

  // A request for a seed that is not there yet is held for `seed_wait`.
  HostFiles(Places places, std::vector<std::string> ports, Duration seed_wait)
      : places_(std::move(places)), ports_(std::move(ports)), seed_wait_(seed_wait) {}

  std::optional<Tftp::File> open_for_tftp(const Ip& peer, std::string_view name) const;
  http::Reply answer(const http::Call& call) const;

 private:
  struct Host {
    std::string directory;
    Family family{};

    std::string operator/(std::string_view name) const {
      return fmt::format("{}/{}", directory, name);
    }
    void note(std::string_view event) const;
  };

  std::optional<Host> host_at(const Ip& peer) const;
  // Empty if `name` is not a loader's.
  std::string loader_path(const Host& host, std::string_view name) const;

  // The path of what is asked for, which is noted if it is there. Empty if it is not.
  std::string request(const Host& host, std::string_view name) const;

  Places places_;
  std::vector<std::string> ports_;
  Duration seed_wait_;
};

}  // namespace nimbus::boot
