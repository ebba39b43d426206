#include "analysis/schedule/interval.hpp"

#include <sys/syscall.h>
#include <sys/utsname.h>

#include "model/environment.hpp"

namespace weft::analysis {

const char* name_of(State state) {
  constexpr const char* names[state_count] = {"running", "runnable", "blocked", "unknown"};
  return names[static_cast<size_t>(state)];
}

bool is_of_other_architecture(const TraceInfo& trace) {
  const std::string_view machine = model::environment_entry(trace.environment, "machine");
  utsname own{};
  return !machine.empty() && ::uname(&own) == 0 && machine != own.machine;
}

std::string syscall_name(int32_t number) {
  static constexpr struct {
    int32_t number;
    const char* name;
  } calls[] = {
#include <syscall_names.inc>
  };
  if (number == no_syscall) return {};
  for (const auto& call : calls) {
    if (call.number == number) return call.name;
  }
  return "syscall_" + std::to_string(number & ~foreign_syscall);
}

}  // namespace weft::analysis
