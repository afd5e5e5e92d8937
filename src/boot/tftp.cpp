#include "boot/tftp.h"

namespace nimbus::boot {
namespace {

enum Opcode : uint16_t { read_request = 1, write_request, data, ack, refusal, option_ack };
enum Cause : uint16_t { not_found = 1, access_violation, illegal_operation = 4 };

constexpr size_t largest_block = 1228;  // Fits the smallest MTU, over IPv6 too.
constexpr Duration timeout = 1s;
constexpr int max_repeats = 5;

Writer& add_word(Writer& out, std::string_view word) {
  return out.bytes(Bytes(word.begin(), word.end())).u8(0);
}

Bytes refuse(Cause cause, std::string_view message) {
  Writer out;
  return add_word(out.u16(refusal).u16(cause), message).take();
}

}  // namespace

Bytes Tftp::next_block(Transfer& transfer, Instant now) {
  const Bytes block =
      transfer.file.read(transfer.block++ * transfer.block_size, transfer.block_size);
  transfer.sent = now;
  transfer.repeats = 0;
  return transfer.unacknowledged = Writer().u16(data).u16(transfer.block).bytes(block).take();
}

Bytes Tftp::begin(const IpAndPort& client, ByteView request, Instant now) {
  const auto words = split(std::string(request.begin(), request.end()), '\0');
  if (words.size() < 3 || lower_case(words[1]) != "octet")
    return refuse(illegal_operation, "only octet mode is served");
  auto file = files_(client.address, words[0]);
  if (!file) return refuse(not_found, "no such file");

  Transfer& transfer = transfers_[client.address] = {client.port, std::move(*file)};
  std::map<std::string, size_t> agreed;
  for (size_t i = 2; i + 2 < words.size(); i += 2) {
    const std::string option = lower_case(words[i]);
    if (option == "tsize") agreed[option] = transfer.file.size;
    if (const size_t size = parse_number<size_t>(words[i + 1]).value_or(0);
        option == "blksize" && size >= 8)
      agreed[option] = transfer.block_size = std::min(size, largest_block);
  }
  if (agreed.empty()) return next_block(transfer, now);
  Writer out;
  out.u16(option_ack);
  for (const auto& [option, value] : agreed) add_word(add_word(out, option), std::to_string(value));
  transfer.sent = now;
  return transfer.unacknowledged = out.take();
}

Bytes Tftp::answer(const IpAndPort& client, ByteView request, Instant now) {
  Reader in(request);
  const uint16_t opcode = in.u16();
  if (opcode == read_request) return begin(client, in.rest(), now);
  if (opcode == write_request) return refuse(access_violation, "this server is read-only");
  const auto found = transfers_.find(client.address);
  if (found == transfers_.end() || found->second.port != client.port) return {};
  Transfer& transfer = found->second;
  // Answering a duplicate would double every later block (RFC 1123 §4.2.3.1).
  if (opcode == ack && (in.u16() != static_cast<uint16_t>(transfer.block) || !in.ok())) return {};
  if (opcode == ack && transfer.block * transfer.block_size <= transfer.file.size)
    return next_block(transfer, now);
  transfers_.erase(found);
  return {};
}

std::vector<std::pair<IpAndPort, Bytes>> Tftp::overdue(Instant now) {
  std::vector<std::pair<IpAndPort, Bytes>> again;
  std::erase_if(transfers_, [](const auto& item) { return item.second.repeats >= max_repeats; });
  for (auto& [address, transfer] : transfers_) {
    if (now < transfer.sent + timeout) continue;
    transfer.sent = now;
    ++transfer.repeats;
    again.emplace_back(IpAndPort{address, transfer.port}, transfer.unacknowledged);
  }
  return again;
}

}  // namespace nimbus::boot
