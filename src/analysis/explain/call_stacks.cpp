#include "analysis/explain/call_stacks.hpp"

namespace weft::analysis {
namespace {

StackFrame copy_frame_named(const Frame& frame, std::string function) {
  return {.address = frame.address,
          .module_address = frame.module_address,
          .symbol = std::string(frame.symbol),
          .function = std::move(function),
          .module = std::string(frame.module),
          .file = std::string(frame.file),
          .line = frame.line,
          .is_inlined = frame.is_inlined};
}

class StackCopier {
 public:
  StackCopier(StackTable& table, std::map<StackId, CallStack>& copies) : table_(table), copies_(copies) {}

  void add(const std::vector<Part>& parts) {
    for (const Part& part : parts) {
      add(part.stack);
      add(part.other_stack);
      for (const FunctionTime& function : part.functions) add(function.stack);
      add(part.meanwhile);
    }
  }

  void add(StackId id) {
    if (copies_.contains(id)) return;
    const NamedStack& named = table_.named(id);
    CallStack& stack = copies_[id] = {copy(named.user), copy(named.kernel)};
    const Frame* const place = place_frame(named.user);
    if (place != nullptr) stack.place = place - named.user.data();
    if (const Frame* const caller = own_caller(named.user, place)) stack.caller = caller - named.user.data();
  }

 private:
  std::vector<StackFrame> copy(std::span<const Frame> frames) {
    std::vector<StackFrame> copies;
    copies.reserve(frames.size());
    for (const Frame& frame : frames) {
      std::string& name = short_names_[frame.symbol];
      if (name.empty() || frame.symbol.empty()) name = short_name(frame);
      copies.push_back(copy_frame_named(frame, name));
    }
    return copies;
  }

  StackTable& table_;
  std::map<StackId, CallStack>& copies_;
  std::unordered_map<std::string_view, std::string> short_names_;  ///< By symbol, as parsing one is slow.
};

}  // namespace

const Frame* place_frame(std::span<const Frame> frames) {
  const Frame* const own = own_frame(frames);
  const bool is_system = own != nullptr && !own->symbol.empty() && !own->has_span && is_of_runtime(*own);
  return is_system ? nullptr : own;
}

StackFrame copy_frame(const Frame& frame) { return copy_frame_named(frame, short_name(frame)); }

void copy_stacks(Explanation& explanation, StackTable& stacks) {
  StackCopier copier(stacks, explanation.stacks);
  copier.add(no_stack);
  for (const ExplainedSpan& span : explanation.spans) copier.add(span.parts);
}

}  // namespace weft::analysis
