#pragma once

#include <cstdint>
#include <string>

namespace weft::itrace {

/// Of the process that does the tracing. It lacks "weft", so that `pkill -9 weft` leaves it to let go.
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
