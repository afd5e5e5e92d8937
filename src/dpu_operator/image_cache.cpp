#include "dpu_operator/image_cache.h"

#include <filesystem>

#include "base/files.h"
#include "config/boot.h"

namespace nimbus::dpu_operator {
namespace {

struct ImageFile {
  const char* field;
  const char* served_as;
  http::Artifact artifact;
};

std::vector<ImageFile> files_of(const api::Bootable& image) {
  namespace file = config::boot::file;
  std::vector<ImageFile> files{{"kernel", file::kernel, image.kernel},
                               {"image", file::initrd, image.image}};
  if (image.shim) files.push_back({"shim", file::shim, *image.shim});
  if (image.grub) files.push_back({"grub", file::grub, *image.grub});
  if (image.root) files.push_back({"root", file::root, *image.root});
  return files;
}

// Removes the files of other images, if that frees at least `bytes`.
bool evict_others(const std::vector<ImageFile>& kept, const std::string& cache, uint64_t bytes) {
  std::vector<std::string> others;
  uint64_t size = 0;
  for (const auto& entry : std::filesystem::directory_iterator(cache)) {
    const std::string name = entry.path().filename();
    const auto has_it = [&](const ImageFile& file) { return file.artifact.sha256 == name; };
    if (name.size() != kept.front().artifact.sha256.size() || std::ranges::any_of(kept, has_it))
      continue;
    others.push_back(entry.path());
    size += entry.file_size();
  }
  if (size < bytes) return false;
  for (const std::string& path : others) remove_tree(path);
  return true;
}

std::string fetch(const ImageFile& file, const std::vector<ImageFile>& all,
                  const std::string& cache, const std::stop_token& stop) {
  return std::filesystem::absolute(
      http::download({.artifact = file.artifact,
                      .directory = cache,
                      .name = fmt::format("spec.{}", file.field),
                      .place = "the DPU",
                      .make_room = [&](uint64_t bytes) { return evict_others(all, cache, bytes); },
                      .stop = stop}));
}

}  // namespace

std::map<std::string, std::string> fetch_image(const api::Bootable& image, const std::string& cache,
                                               const std::stop_token& stop) {
  const std::vector<ImageFile> files = files_of(image);
  std::map<std::string, std::string> paths;
  for (const ImageFile& file : files) paths[file.served_as] = fetch(file, files, cache, stop);
  evict_others(files, cache, 0);
  return paths;
}

}  // namespace nimbus::dpu_operator
