#include "analysis/probed_calls.hpp"

#include <algorithm>

#include "analysis/x86/calls.hpp"

namespace weft::analysis {

/// Whether the frame's return address follows a direct call of the function.
bool ProbedCalls::calls(const Frame& frame, std::string_view function) {
  if (frame.is_inlined || frame.module_address == 0 || is_of_runtime(frame)) return false;
  const auto [place, is_new] = binaries_.try_emplace(std::string(frame.module_path));
  if (is_new) place->second = symbols::Binary::open(place->first);
  symbols::Binary* const binary = place->second.get();
  const auto target =
      binary != nullptr ? x86::call_target(binary->file(), frame.module_address) : std::nullopt;
  const symbols::Function* const callee = target ? binary->function_at(*target) : nullptr;
  if (callee == nullptr) return false;
  const std::string_view name = binary->name_of(*callee);
  const Frame called = {.symbol = name.substr(0, name.rfind("@plt"))};
  return frame_of_function({&called, 1}, function) != nullptr;
}

void ProbedCalls::mark(NamedStack& stack, std::string_view function) {
  std::vector<Frame>& frames = stack.user;
  if (const Frame* const own = frame_of_function(frames, function)) {
    frames[own - frames.data()].has_span = true;
    return;
  }
  const auto caller =
      std::ranges::find_if(frames, [&](const Frame& frame) { return calls(frame, function); });
  auto inside = frames.end();
  if (caller != frames.end()) {
    // Functions that were inlined into the caller have frames with the same address.
    const auto first_outside = std::ranges::find(frames, caller->address, &Frame::address);
    if (first_outside != frames.begin()) inside = first_outside - 1;
  } else if (!stack.is_user_cut) {
    // A probe follows a tail call only within the function's own file.
    inside = std::ranges::find_if_not(frames, is_of_runtime);
  }
  if (inside != frames.end()) inside->has_span = true;
}

}  // namespace weft::analysis
