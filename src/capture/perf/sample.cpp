#include "capture/perf/sample.hpp"

#include <algorithm>

#include "base/bytes.hpp"
#include "capture/perf/x86/registers.hpp"

namespace weft::capture {
namespace {

class Parts {
 public:
  explicit Parts(std::span<const std::byte> bytes) : rest_(bytes) {}

  std::span<const std::byte> take_bytes(size_t size) {
    const auto part = rest_.first(std::min(size, rest_.size()));
    rest_ = rest_.subspan(part.size());
    return part;
  }
  template <class Value>
  Value take() {
    const auto bytes = take_bytes(sizeof(Value));
    return bytes.size() == sizeof(Value) ? load<Value>(bytes.data()) : Value{};
  }
  /// The kernel aligns every part.
  std::span<const uint64_t> take_words(size_t count) {
    const auto bytes = take_bytes(count * sizeof(uint64_t));
    return {reinterpret_cast<const uint64_t*>(bytes.data()), bytes.size() / sizeof(uint64_t)};
  }

 private:
  std::span<const std::byte> rest_;
};

}  // namespace

void parse_sample(std::span<const std::byte> record, const perf_event_attr& attributes, Sample& sample) {
  const auto has = [&](uint64_t part) { return (attributes.sample_type & part) != 0; };
  Parts parts(record);
  sample.head = parts.take<SampleHead>();
  sample.period = has(PERF_SAMPLE_PERIOD) ? parts.take<uint64_t>() : attributes.sample_period;
  sample.group =
      parts.take_words(has(PERF_SAMPLE_READ) ? parts.take<uint64_t>() * words_per_member(attributes) : 0);
  const auto chain = parts.take_words(has(PERF_SAMPLE_CALLCHAIN) ? parts.take<uint64_t>() : 0);
  const auto user_mark = std::ranges::find(chain, uint64_t{PERF_CONTEXT_USER});
  sample.kernel_chain = {chain.begin(), user_mark};
  sample.user_chain = {user_mark == chain.end() ? user_mark : user_mark + 1, chain.end()};
  sample.raw = parts.take_bytes(has(PERF_SAMPLE_RAW) ? parts.take<uint32_t>() : 0);
  const uint64_t abi = has(PERF_SAMPLE_REGS_USER) ? parts.take<uint64_t>() : 0;
  sample.user = abi == PERF_SAMPLE_REGS_ABI_64   ? Sample::user_64
                : abi == PERF_SAMPLE_REGS_ABI_32 ? Sample::user_32
                                                 : Sample::no_user;
  if (sample.user == Sample::no_user) return;

  for (const unwind::Register number : x86::sampled_registers)
    sample.registers.values[number] = parts.take<uint64_t>();
  // All of the room is there, and then how much of it was filled.
  const auto room = parts.take_bytes(parts.take<uint64_t>());
  sample.stack = room.first(std::min(room.size(), parts.take<uint64_t>()));
}

}  // namespace weft::capture
