// What the operator puts in a port's directory, and what the boot server makes of it.
#include "api/boot_script.h"
#include "base/crypto.h"
#include "base/files.h"
#include "boot/host_files.h"
#include "dpu_operator/boot_files.h"
#include "literals.h"

namespace nimbus::dpu_operator {
namespace {

using config::boot::Stage;
using testing::HasSubstr;

struct BootServer : testing::Test {
  const TemporaryDirectory cache, served, loaders;
  const kube::Client nowhere{{}, ""};
  Notifier notifier;
  BootFiles files{nowhere, "dpu", {served.path(), cache.path()}, notifier};
  const boot::HostFiles server{{served.path(), loaders.path()}, {"eth0", "eth1"}, 0s};
  api::BootOrder order{.port = "eth0",
                       .files = {cached("a kernel"), cached("an initrd")},
                       .macs = {"02:00:00:00:01:00"_mac, "02:00:00:00:01:01"_mac}};

  http::Artifact cached(const std::string& content) const {
    write_file(cache / sha256_hex(content), content);
    return {"", sha256_hex(content)};
  }

  void serve() {
    files.want(order);
    ASSERT_TRUE(eventually([&] { return files.report({}).id == order.id(); }, 60s, 1ms))
        << files.report({}).problem;
  }

  std::string get(const std::string& path, int port = 0, Family family = Family::v4) const {
    const config::boot::Client client{PortId(port), family};
    const std::string file = server.answer({"GET", path, {}, "", client.address()}).file;
    return file.empty() ? "nothing" : read_file(file);
  }
};

TEST_F(BootServer, H2AHostGetsItsImagesShimAndIpxeOnlyIfThereIsNone) {
  write_file(loaders / "ipxe.efi", "iPXE");
  EXPECT_EQ(get("/bootx64.efi"), "nothing");
  serve();
  EXPECT_EQ(get("/bootx64.efi"), "iPXE");
  order.files.shim = cached("a shim");
  order.files.grub = cached("a GRUB");
  serve();
  EXPECT_EQ(get("/bootx64.efi"), "a shim");
  EXPECT_EQ(get("//grubx64.efi"), "a GRUB");
  EXPECT_EQ(get("/bootx64.efi", 1), "nothing");
  EXPECT_EQ(get("/../eth0/kernel", 1), "nothing");
}

TEST_F(BootServer, EachStageIsReportedUntilTheNextOrder) {
  serve();
  EXPECT_EQ(files.report({{"eth0", 7}}).stage, Stage::no_dhcp);
  EXPECT_EQ(files.report({{"eth0", 8}}).stage, Stage::dhcp_answered);
  for (const auto& [path, stage] : {std::pair("/grub/grub.cfg", Stage::loader_fetched),
                                    {"/root.squashfs", Stage::loader_fetched},
                                    {"/kernel", Stage::kernel_fetched},
                                    {"/report/KernelRefused", Stage::kernel_refused}}) {
    get(path);
    EXPECT_EQ(files.report({}).stage, stage) << path;
  }
  EXPECT_FALSE(files.report({}).awaits_seed);
  EXPECT_EQ(get("/meta-data"), "nothing");
  EXPECT_TRUE(files.report({}).awaits_seed);

  order.files.command_line = "quiet";
  serve();
  EXPECT_EQ(files.report({}), (api::BootReport{.id = order.id(), .stage = Stage::no_dhcp}));
}

TEST_F(BootServer, H18TheSeedsUrlNamesNoInterface) {
  serve();
  for (const char* script : {"/grub/grub.cfg", "/boot6.ipxe"})
    EXPECT_THAT(get(script, 0, Family::v6), HasSubstr(";s=http://[fd6e:696d:6275::80]/"));
}

TEST_F(BootServer, ACommandLineStaysTextAndFitsTheKernel) {
  for (const auto script : {api::ipxe_script, api::grub_config}) {
    for (const char* line : {"a\nshell", "${mac}", "a'b", "a;b", "a && b"}) {
      order.files.command_line = line;
      EXPECT_THAT(failure_of([&] { script(order, Family::v4); }), HasSubstr("would act on"));
    }
    order.files.command_line = std::string(1900, 'a');
    EXPECT_THAT(failure_of([&] { script(order, Family::v4); }), HasSubstr("the limit is 1990"));
  }
}

}  // namespace
}  // namespace nimbus::dpu_operator
