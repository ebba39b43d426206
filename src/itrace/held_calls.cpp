#include "itrace/held_calls.hpp"

namespace weft::itrace {

void HeldCalls::add(const TracedCall& call, replay::CallWriter&& writer) {
  if (!options_.last_instructions) return;
  const uint64_t last = *options_.last_instructions;
  if (options_.slower_than_ns != 0) {
    const bool is_kept =
        static_cast<uint64_t>(call.net_ns) > options_.slower_than_ns || call.end == TracedCall::End::crashed;
    return write(writer, is_kept ? last : 0);
  }
  Held& held = threads_[call.tid];
  held.instructions += held.calls.emplace_back(std::move(writer)).instructions();
  while (held.instructions - held.calls.front().instructions() >= last) {
    held.instructions -= held.calls.front().instructions();
    write(held.calls.front(), 0);
    held.calls.pop_front();
  }
}

void HeldCalls::write_thread(int64_t tid) {
  auto thread = threads_.extract(tid);
  if (thread.empty()) return;
  uint64_t later = thread.mapped().instructions;
  for (replay::CallWriter& call : thread.mapped().calls) {
    later -= call.instructions();
    write(call, options_.last_instructions.value_or(0) - later);
  }
}

void HeldCalls::write_all() {
  while (!threads_.empty()) write_thread(threads_.begin()->first);
}

void HeldCalls::write(replay::CallWriter& call, uint64_t count) {
  written_instructions_ += std::min(count, call.instructions());
  call.write(count);
}

}  // namespace weft::itrace
