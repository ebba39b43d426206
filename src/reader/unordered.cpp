#include "reader/unordered.hpp"

#include <algorithm>

#include "reader/batch_hook.hpp"
#include "reader/state.hpp"
#include "reader/traces.hpp"

namespace weft::reader {
namespace {

/// A stream's warnings wait for its end, so those after this many are dropped.
constexpr size_t max_waiting_warnings = 10'000;

std::vector<Warning> read_stream(const auto& state, const Merger::Input& input, size_t worker,
                                 const UnorderedCallbacks& callbacks) {
  std::vector<Warning> warnings;
  model::Batch batch;
  for (bool has_more = true; has_more; batch.clear()) {
    BatchHook::call();
    has_more = input.stream->read(batch);
    for (Warning& warning : batch.warnings) {
      if (warnings.size() < max_waiting_warnings) {
        warnings.push_back(std::move(warning));
      } else if (warning.is_damage) {
        warnings.back() = std::move(warning);
      }
    }
    auto kept = batch.records.begin();
    for (Record& record : batch.records) {
      if (input.offset_ns != 0) record.time_ns = shift_time(record.time_ns, input.offset_ns);
      if (record.type == nullptr) {
        if (const std::optional<Loss> loss = state.selected_loss(record, input))
          callbacks.on_loss(worker, *loss);
      } else if (state.routes[record.type->index].is_selected && record.time_ns >= state.request.begin_ns &&
                 record.time_ns <= state.request.end_ns) {
        if (&*kept != &record) *kept = record;
        ++kept;
      }
    }
    callbacks.on_events(worker, *input.stream, {batch.records.begin(), kept});
  }
  return warnings;
}

}  // namespace

void read_unordered(Reader& reader, WorkerPool& workers, const UnorderedCallbacks& callbacks) {
  auto& state = detail::ReaderAccess::state(reader);
  reader.rewind();
  // Conditions can look up threads' names, and those lookups are cached.
  if (!state.conditions.empty() || !state.cpus.empty() || !state.pids.empty() ||
      !std::ranges::all_of(state.traces, &model::Trace::has_independent_streams)) {
    reader.follow_losses([&](const Loss& loss) { callbacks.on_loss(0, loss); });
    reader.iterate([&](const Event& event) {
      callbacks.on_events(0, *state.merger.input().stream, {&event.record(), 1});
    });
    state.loss_followers.pop_back();
    return;
  }
  state.plan_reading(true, true, false);
  std::vector<Merger::Input> inputs = state.inputs;
  std::erase_if(inputs, [](const Merger::Input& input) { return !input.is_enabled; });
  for (const Merger::Input& input : inputs) input.stream->start(input.own_request(state.request));
  std::vector<std::vector<Warning>> warnings(inputs.size());
  workers.run(inputs.size(), [&](size_t index, size_t worker) {
    warnings[index] = read_stream(state, inputs[index], worker, callbacks);
  });
  for (size_t index = 0; index < inputs.size(); ++index) {
    for (const Warning& warning : warnings[index]) state.warn(warning, inputs[index].trace);
  }
}

}  // namespace weft::reader
