#include "agent/erasing.h"

#include <fcntl.h>

#include <thread>

#include "base/crypto.h"
#include "base/fd.h"
#include "base/field.h"
#include "base/time.h"

namespace nimbus::agent {
namespace {

// Marks blocks all over a device before it is erased, so that reading them back proves something
// even where the device was blank.
class Samples {
 public:
  explicit Samples(Path device) : device_(std::move(device)) {
    const Fd file = open_device();
    const off_t blocks =
        checked(lseek(file.get(), 0, SEEK_END), "measure {}", device_.native()) / block_size;
    if (blocks == 0) fail("{} has no blocks to check", device_.native());
    for (off_t nth = 0; nth < count; ++nth)
      offsets_.insert((blocks - 1) * nth / (count - 1) * block_size);
    for (const off_t offset : offsets_)
      checked(pwrite(file.get(), mark_.data(), mark_.size(), offset), "write to {}",
              device_.native());
    checked(fsync(file.get()), "write to {}", device_.native());
  }

  void check_gone() const {
    const Fd file = open_device();
    posix_fadvise(file.get(), 0, 0, POSIX_FADV_DONTNEED);  // Or we would read the kernel's copies.
    std::string block(block_size, '\0');
    for (const off_t offset : offsets_) {
      if (pread(file.get(), block.data(), block.size(), offset) != block_size)
        fail("cannot read {} back at byte {}", device_.native(), offset);
      if (block.starts_with(mark_.substr(0, 16)))
        fail("{} still has its data at byte {}", device_.native(), offset);
    }
  }

 private:
  static constexpr off_t block_size = 4096;
  static constexpr off_t count = 256;

  Fd open_device() const {
    return Fd(checked(open(device_.c_str(), O_RDWR | O_CLOEXEC), "open {}", device_.native()));
  }

  Path device_;
  std::string mark_ = random_word(block_size);
  std::set<off_t> offsets_;
};

// The third byte of the Sanitize Status log has the state (NVMe Base Specification, §5.16.1.25).
void await_sanitize(const std::string& device, const Runner& run) {
  enum State : uint8_t { completed = 1, in_progress = 2, completed_without_deallocation = 4 };
  while (true) {
    const int state = run({"nvme", "sanitize-log", device, "--raw-binary"}).at(2) & 7;
    if (state == completed || state == completed_without_deallocation) return;
    if (state != in_progress) fail("the drive says that its sanitize failed");
    std::this_thread::sleep_for(1s);
  }
}

// These return the method, or nothing if the drive offers none.
std::string erase_nvme(const Drive& drive, const Runner& run) {
  constexpr unsigned can_erase_keys = 1;
  constexpr unsigned can_erase_blocks = 2;
  constexpr unsigned can_format = 2;
  const std::string first = drive.devices.front();
  const Field controller =
      Field::parse_json(run({"nvme", "id-ctrl", first, "--output-format=json"}));
  if (const auto sanitizes = controller["sanicap"].value_or(0U);
      (sanitizes & (can_erase_blocks | can_erase_keys)) != 0) {
    run({"nvme", "sanitize", first,
         (sanitizes & can_erase_blocks) != 0 ? "--sanact=2" : "--sanact=4"});
    await_sanitize(first, run);
    return "NVMeSanitize";
  }
  if ((controller["oacs"].value_or(0U) & can_format) == 0) return {};
  for (const Path& device : drive.devices) run({"nvme", "format", device, "--ses=1", "--force"});
  return "NVMeFormat";
}

// Most firmware freezes a drive's security as it boots. The erasure removes the password again.
std::string erase_ata(const Drive& drive, const Runner& run) {
  const std::string device = drive.devices.front();
  const std::string about = run({"hdparm", "-I", device});
  const auto says = [&, security = about.find("Security:")](const char* text) {
    return about.find(text, security) != std::string::npos;
  };
  if (!says("\t\tsupported\n") || !says("not\tfrozen")) return {};
  run({"hdparm", "--security-set-pass", "nimbus", device});
  run({"hdparm",
       says("\t\tsupported: enhanced erase") ? "--security-erase-enhanced" : "--security-erase",
       "nimbus", device});
  return "ATASecureErase";
}

std::string overwrite(const Drive& drive, const Runner& run) {
  for (const Path& device : drive.devices)
    run({"shred", "--iterations=0", "--zero", "--exact", device});
  return "Overwrite";
}

}  // namespace

std::string erase(const Drive& drive, const Runner& run) {
  const std::vector<Samples> samples(drive.devices.begin(), drive.devices.end());
  std::string method;
  if (drive.kind == Drive::Kind::nvme) method = erase_nvme(drive, run);
  if (drive.kind == Drive::Kind::ata) method = erase_ata(drive, run);
  if (method.empty()) method = overwrite(drive, run);
  for (const Samples& of_device : samples) of_device.check_gone();
  return method;
}

}  // namespace nimbus::agent
