#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace weft::itrace {

/// The name of the worker process, which does the tracing. It does not contain "weft", so that the worker
/// survives `pkill -9 weft` and can detach cleanly.
constexpr const char* worker_name = "itrace";

enum class Engine : uint8_t { translate, step };

struct Options {
  std::string function;  ///< Empty: every thread, from its start or from the attach.
  std::string until;     ///< Empty: until the function returns.
  Engine engine = Engine::translate;
  bool records_registers = false;
  bool records_memory = false;
  bool records_times = false;
  uint64_t skipped_calls = 0;
  uint64_t calls = 1;
  uint64_t max_instructions = UINT64_MAX;  ///< For each call.
  /// Only this many of each thread's newest instructions are kept.
  std::optional<uint64_t> last_instructions;
  /// If not 0, `last_instructions` is for each call, and a call that is not this slow keeps none unless it
  /// crashes.
  uint64_t slower_than_ns = 0;

  bool follows_threads() const { return function.empty(); }
};

}  // namespace weft::itrace
