#pragma once

#include <cstdint>
#include <string>

namespace weft::itrace {

/// The name of the worker process, which does the tracing. It does not contain "weft", so that the worker
/// survives `pkill -9 weft` and can detach cleanly.
constexpr const char* worker_name = "itrace";

enum class Engine : uint8_t { translate, step };

struct Options {
  std::string function;
  std::string until;  ///< Empty: until the function returns.
  Engine engine = Engine::translate;
  bool records_registers = false;
  uint64_t skipped_calls = 0;
  uint64_t calls = 1;
  uint64_t max_instructions = UINT64_MAX;  ///< For each call.
};

}  // namespace weft::itrace
