#include "lab/node_image.h"

#include <filesystem>

#include "base/crypto.h"
#include "base/files.h"
#include "base/json.h"
#include "base/process.h"
#include "base/text.h"
#include "base/yaml.h"
#include "lab/guest_shell.h"
#include "lab/place.h"

namespace nimbus::lab {
namespace {

namespace fs = std::filesystem;

void archive(const std::string& directory, const std::string& file) {
  run_checked({"tar", "--create", "--owner=0", "--group=0", "--file", file, "-C", directory, "."});
}

// In the form that `docker save` writes. It is the sandbox's image too, hence its command.
void build_container_image(const TemporaryDirectory& work, const std::string& file) {
  const std::string busybox = node_tool("bin/busybox");
  for (const char* directory : {"root/bin", "root/tmp", "saved"})
    make_directories(work / directory);
  fs::copy_file(busybox, work / "root/bin/busybox");
  for (const std::string& applet : split(trim(run_checked({busybox, "--list"})), '\n'))
    if (applet != "busybox") fs::create_symlink("busybox", work / ("root/bin/" + applet));
  archive(work / "root", work / "saved/layer.tar");

  const std::string layer = "sha256:" + sha256_hex(read_file(work / "saved/layer.tar"));
  const Json settings{{"Env", Json::array({"PATH=/bin"})}, {"Cmd", {"sleep", "2147483647"}}};
  write_file(work / "saved/config.json",
             serialise({{"architecture", trim(run_checked({"dpkg", "--print-architecture"}))},
                        {"os", "linux"},
                        {"config", settings},
                        {"rootfs", {{"type", "layers"}, {"diff_ids", Json::array({layer})}}}}));
  write_file(work / "saved/manifest.json",
             serialise(Json::array({{{"Config", "config.json"},
                                     {"RepoTags", Json::array({"busybox:lab", "busybox:latest"})},
                                     {"Layers", Json::array({"layer.tar"})}}})));
  archive(work / "saved", file);
}

std::string build_system() try {
  const TemporaryDirectory work;
  fs::copy(shared_path("lab-image"), work / "image", fs::copy_options::recursive);
  const auto link = [&](const std::string& name, const std::string& target) {
    fs::create_symlink(target, work / ("image/" + name));
  };
  for (const std::string name :
       {"kubelet", "kube-proxy", "nimbus-agent", "nimbus-emulator", "nimbus-tunnel"})
    link("bin/" + name, program(name));
  for (const std::string name : {"containerd", "containerd-shim-runc-v2", "ctr"})
    link("bin/" + name, node_tool("usr/bin/" + name));
  link("bin/real-runc", node_tool("usr/sbin/runc"));
  link("cni", node_tool("usr/lib/cni"));
  build_container_image(work, work / "image/busybox.tar");
  archive(work / "image", work / "image.tar");
  return read_file(work / "image.tar");
} catch (const fs::filesystem_error& problem) {
  fail("cannot build the hosts' image: {}", problem.what());
}

}  // namespace

NodeImage NodeImage::make(bool for_vms) {
  NodeImage image{.system = build_system()};
  if (!for_vms) {
    for (const std::string field : {"shim", "grub", "kernel"}) {
      const std::string path = tool("loaders/" + field);
      image.files[field] = {path, sha256_hex(read_file(path))};
    }
    image.files["image"] = {"system.tar", sha256_hex(image.system)};
    return image;
  }
  const std::string manifest = reference_image() + "/nodeimage.yaml";
  read_yaml(manifest, read_file(manifest), [&](const Field& root) {
    for (const std::string field : {"shim", "grub", "kernel", "image", "root"}) {
      const Field file = root["spec"][field];
      image.files[field] = {reference_image() + "/" + split(file["url"].text(), '/').back(),
                            file["sha256"].text()};
    }
  });
  // The CPU is emulated, so it has no side channels to close, and each line of output is dear.
  image.command_line = fmt::format(
      "panic=30 console=ttyS0 quiet mitigations=off systemd.debug_shell=ttyS{}", guest_shell_port);
  return image;
}

}  // namespace nimbus::lab
