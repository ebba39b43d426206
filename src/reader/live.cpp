// Reads a trace while it is being recorded.

#include <algorithm>
#include <chrono>
#include <thread>

#include "base/error.hpp"
#include "reader/open.hpp"
#include "reader/state.hpp"

namespace weft {
namespace {

constexpr int64_t poll_interval_ns = 25'000'000;

}  // namespace

bool Reader::State::refresh() {
  model::Trace& trace = *traces[0];
  const size_t known_types = types.size();
  std::optional<int64_t> until_ns = trace.refresh();
  if (until_ns) until_ns = reader::shift_time(*until_ns - 1, infos[0].offset_ns);
  const bool has_advanced = until_ns != written_until_ns;
  written_until_ns = until_ns;
  infos[0].complete = !until_ns && trace.info.complete &&
                      std::none_of(warnings.begin(), warnings.end(),
                                   [](const Warning& warning) { return warning.is_damage; });
  infos[0].overwritten = trace.info.overwritten;
  has_changed = has_grown = true;
  import_new(0);
  if (types.size() != known_types) {
    for (NamedField& field : named_fields) bind(field);
    for (Condition& condition : conditions)
      condition.filter = compile(condition.events, condition.expression);
  }
  return has_advanced;
}

Reader Reader::open_live(const std::string& path) {
  std::vector<std::unique_ptr<model::Trace>> traces;
  traces.push_back(reader::open_growing(path));
  auto state = std::make_unique<State>(std::move(traces), true);
  state->paths = {path};
  state->refresh();
  return Reader(std::move(state));
}

bool Reader::wait_for_more(int64_t timeout_ns) {
  State& state = *state_;
  if (state.is_running) throw Error(EBUSY, "a reader cannot wait in one of its own callbacks");
  if (!state.is_finished || state.must_restart || state.has_grown) return true;
  if (!state.written_until_ns || *state.written_until_ns >= state.range_end_ns) return false;
  for (; !state.refresh() && timeout_ns > 0; timeout_ns -= poll_interval_ns) {
    std::this_thread::sleep_for(std::chrono::nanoseconds(std::min(timeout_ns, poll_interval_ns)));
  }
  return true;
}

}  // namespace weft
