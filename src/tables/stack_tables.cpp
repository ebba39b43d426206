// The tables `stacks` and `frames`.

#include "tables/derived_table.hpp"
#include "tables/stack_ids.hpp"

namespace weft::tables {
namespace {

/// Gives each frame of each distinct stack.
class StackPass : public Pass {
 public:
  explicit StackPass(const PassInput& input)
      : reader_(input.reader()), stacks_(input.lent.symbolizer()), seen_(input.seen) {
    for (const EventType* type : reader_.event_types()) {
      if (!type->roles.user_stack.type && !type->roles.kernel_stack.type) continue;
      reader_.select_events(type->name);
      has_events_ = true;
    }
  }

  bool next() override {
    if (++depth < frames_.size()) return true;
    depth = 0;
    while (next_stack()) {
      id = stacks_.id(number_, side);
      if (!id.has_value() || !seen_.insert(id.bits()).second) continue;
      frames_ = stacks_.frames(number_, side);
      return true;
    }
    return false;
  }

  const Frame& frame() const { return frames_[depth]; }
  Value function() {
    if (frame().symbol.empty()) return {};
    function_ = analysis::short_name(frame());
    return text_cell(function_);
  }

  Value id;
  size_t depth = 0;
  Side side = Side::kernel;

 private:
  bool next_stack() {
    side = side == Side::user ? Side::kernel : Side::user;
    if (side == Side::kernel) return true;
    const Event* const event = has_events_ ? reader_.next() : nullptr;
    if (event == nullptr) return false;
    number_ = stacks_.add(*event);
    trace = event->trace();
    return true;
  }

  Reader& reader_;
  StackIds stacks_;
  std::unordered_set<uint64_t>& seen_;
  bool has_events_ = false;
  StackId number_ = no_stack;
  std::span<const Frame> frames_;
  std::string function_;
};

/// Gives each distinct frame.
class FramePass final : public StackPass {
 public:
  explicit FramePass(const PassInput& input) : StackPass(input), seen_(input.seen) {}

  bool next() override {
    while (StackPass::next()) {
      // The top bit tells it from a stack's id.
      if (seen_.insert(~static_cast<uint64_t>(frame_id(frame()))).second) return true;
    }
    return false;
  }

 private:
  std::unordered_set<uint64_t>& seen_;
};

constexpr Getter<StackPass> stack_getters[] = {
    {"id", Form::integer, [](StackPass& row) { return row.id; }},
    {"depth", Form::integer, [](StackPass& row) { return integer_cell(static_cast<int64_t>(row.depth)); }},
    {"frame_id", Form::integer, [](StackPass& row) { return integer_cell(frame_id(row.frame())); }},
};

constexpr Getter<FramePass> frame_getters[] = {
    {"id", Form::integer, [](FramePass& row) { return integer_cell(frame_id(row.frame())); }},
    {"function", Form::text, [](FramePass& row) { return row.function(); }},
    {"symbol", Form::text, [](FramePass& row) { return text_cell(row.frame().symbol); }},
    {"module", Form::text, [](FramePass& row) { return text_cell(row.frame().module); }},
    {"address", Form::natural, [](FramePass& row) { return natural_cell(lasting_address(row.frame())); }},
    {"file", Form::text, [](FramePass& row) { return text_cell(row.frame().file); }},
    {"line", Form::integer,
     [](FramePass& row) { return integer_if(row.frame().line != 0, row.frame().line); }},
    {"inlined", Form::boolean, [](FramePass& row) { return boolean_cell(row.frame().is_inlined); }},
    {"kernel", Form::boolean, [](FramePass& row) { return boolean_cell(row.side == Side::kernel); }},
};

}  // namespace

std::unique_ptr<Table> make_stack_table(Source& source) {
  return make_derived_table<StackPass>(source, stack_getters, Sharing::by_all_traces);
}

std::unique_ptr<Table> make_frame_table(Source& source) {
  return make_derived_table<FramePass>(source, frame_getters, Sharing::by_all_traces);
}

}  // namespace weft::tables
