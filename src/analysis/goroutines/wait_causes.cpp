#include "analysis/goroutines/wait_causes.hpp"

#include <algorithm>

#include "analysis/runtime_work.hpp"
#include "analysis/stack_table.hpp"

namespace weft::analysis {
namespace {

struct ParkingFunction {
  std::string_view prefix;
  GoroutineWait wait;
};

constexpr ParkingFunction parking_functions[] = {
    {"time.Sleep", {Cause::sleep}},
    {"runtime.chanrecv", {Cause::condition, "chan receive"}},
    {"runtime.chansend", {Cause::condition, "chan send"}},
    {"runtime.selectgo", {Cause::condition, "select"}},
    {"runtime.block", {Cause::condition, "select"}},
    {"sync.(*Cond).", {Cause::condition}},
    {"sync.(*WaitGroup).", {Cause::barrier}},
    {"sync.(*Mutex).", {Cause::lock}},
    {"internal/sync.(*Mutex).", {Cause::lock}},
    {"sync.(*RWMutex).", {Cause::lock}},
    {"internal/poll.(*fdMutex).", {Cause::lock}},
    // Both wait in the poller.
    {"net.(*netFD).", {Cause::socket}},
    {"net.(*rawConn).", {Cause::socket}},
    {"os.(*File).", {Cause::pipe}},
};

}  // namespace

GoroutineWait wait_of_goroutine(std::span<const Frame> frames) {
  if (is_in_collector(frames)) return {Cause::gc};
  bool is_in_poller = false;
  for (const Frame& frame : std::span(frames.begin(), std::ranges::find_if_not(frames, is_of_runtime))) {
    const auto* const known = std::ranges::find_if(parking_functions, [&](const ParkingFunction& function) {
      return frame.symbol.starts_with(function.prefix);
    });
    if (known != std::end(parking_functions)) return known->wait;
    is_in_poller |= frame.symbol == "runtime.netpollblock";
  }
  return {is_in_poller ? Cause::poll : Cause::blocked};
}

bool is_context_timer(std::span<const Frame> frames) {
  return frames.size() >= 2 && frames.back().symbol.starts_with("runtime.goexit") &&
         frames[frames.size() - 2].symbol.starts_with("context.WithDeadline");
}

}  // namespace weft::analysis
