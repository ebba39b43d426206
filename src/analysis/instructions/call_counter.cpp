#include "analysis/instructions/call_counter.hpp"

namespace weft::analysis {
namespace {

constexpr size_t max_nodes = 500'000;
constexpr unsigned recent_children_bits = 12;

}  // namespace

bool is_stub(std::string_view name) {
  return name.ends_with("@plt") || name.starts_with("_dl_runtime_resolve");
}

CallCounter::CallCounter(const replay::Code& code, InstructionProfile& profile, CallObserver* observer)
    : code_(code),
      profile_(profile),
      observer_(observer),
      recent_children_(size_t{1} << recent_children_bits) {
  for (const replay::Function& function : code.functions)
    starts_.push_back(place_at(function.address, function.whole));
}

CallCounter::Place CallCounter::place_at(uint64_t address, replay::FunctionId function) const {
  const replay::FunctionId whole = code_.functions[function].whole;
  const std::string& name = code_.functions[whole].name;
  return {.address = address,
          .whole = whole,
          .is_start = address == code_.functions[whole].address,
          .is_named = !name.empty(),
          .is_stub = is_stub(name)};
}

void CallCounter::resume(replay::FunctionId function, uint32_t depth) {
  enter(starts_[function], depth, false);
}

bool CallCounter::follow_marker(const replay::Cursor& cursor, bool was_called) {
  const std::span<const uint32_t> operands = cursor.operands();
  if (cursor.marker() == replay::Marker::gap) ++profile_.gaps;
  if (const replay::Block* const block = cursor.block()) {
    Place place = place_at(block->address, block->function);
    move_to(place, cursor.depth(), was_called);
  } else if (cursor.marker() == replay::Marker::gap) {
    leave_all();
  } else if (cursor.marker() == replay::Marker::stack) {
    uint32_t depth = operands[0];
    leave_below(depth);
    for (const replay::FunctionId id : operands.subspan(1)) {
      if (id != replay::next_function) resume(id, ++depth);
    }
  } else if (cursor.marker() == replay::Marker::callers && callers_.empty()) {
    for (size_t index = 2; index < operands.size(); index += 3)
      resume(operands[index] & ~replay::marker_bit,
             cursor.depth() - static_cast<uint32_t>((operands.size() - index + 2) / 3));
  } else {
    return false;
  }
  return true;
}

void CallCounter::arrive(Place& place, uint32_t depth, bool was_called) {
  if (top_.depth != depth) return enter(place, depth, was_called || place.is_start || callers_.empty());

  // Functions that tail-call each other in a cycle must not nest without end.
  for (size_t count = callers_.size(); count > 0 && callers_[count - 1].depth == depth; --count) {
    if (callers_[count - 1].whole != place.whole) continue;
    while (callers_.size() >= count) leave();
    if (place.is_start) count_call();
    return;
  }
  const bool was_stub = top_.is_stub;
  if (was_stub) leave();
  enter(place, depth, place.is_start || !place.is_named);
  top_.is_stub = top_.is_stub || (was_stub && !place.is_named);
}

inline void CallCounter::charge_weight() {
  const uint64_t count = profile_.weight - std::exchange(charged_, profile_.weight);
  if (callers_.empty()) return;
  profile_.functions[top_.function].counts.self += count;
  profile_.tree[top_.node].counts.self += count;
}

inline void CallCounter::count_call() {
  ++profile_.functions[top_.function].counts.count;
  if (top_.node != callers_.back().node) ++profile_.tree[top_.node].counts.count;
}

void CallCounter::enter(Place& place, uint32_t depth, bool is_call) {
  charge_weight();
  if (place.function == none) place.function = function_at(place);
  if (std::exchange(place.parent, top_.node) != top_.node) place.node = child_of(top_.node, place.function);
  callers_.push_back(top_);
  top_ = {depth, place.whole, place.function, place.node, place.is_stub};
  if (activities_[place.function].activations++ == 0) activities_[place.function].since = profile_.weight;
  if (is_call) count_call();
  if (observer_ != nullptr) observer_->enter(profile_, {place.function, place.node, latest_block, is_call});
}

void CallCounter::leave() {
  charge_weight();
  Activity& activity = activities_[top_.function];
  if (--activity.activations == 0)
    profile_.functions[top_.function].counts.total += profile_.weight - activity.since;
  top_ = callers_.back();
  callers_.pop_back();
  if (observer_ != nullptr) observer_->leave(profile_);
}

uint32_t CallCounter::function_at(const Place& place) {
  const replay::Function& function = code_.functions[place.whole];
  const replay::Module& module = code_.modules[function.module];
  const uint64_t offset = (place.is_named ? function.address : place.address) - module.bias;
  const auto [entry, is_new] = functions_.try_emplace({module.path, function.name, offset},
                                                      static_cast<uint32_t>(profile_.functions.size()));
  if (is_new) {
    profile_.functions.push_back(
        {place.is_named ? function.name : describe_place({}, module.path, offset), module.path});
    activities_.emplace_back();
  }
  return entry->second;
}

uint32_t CallCounter::child_of(uint32_t parent, uint32_t function) {
  const uint64_t key = uint64_t{parent} << 32 | function;
  auto& [recent_key, recent_child] =
      recent_children_[(key * 0x9e3779b97f4a7c15) >> (64 - recent_children_bits)];
  if (recent_key == key && recent_child != 0) return recent_child;
  const uint32_t child = index_.child(profile_, parent, function, max_nodes);
  recent_key = key;
  return recent_child = child;
}

}  // namespace weft::analysis
