#pragma once

#include <weft/stack.hpp>

#include "present/text/output.hpp"

namespace weft::present {

/// A line for each frame of the event's stacks, each after a newline.
void put_text_stacks(Output& output, Symbolizer& symbolizer, const Event& event);

/// `[{"ip":…,"symbol":…,"module":…},…]`
void put_json_frames(Output& output, std::span<const Frame> frames);
/// The frames, then `,"NAME_cut":true` and `,"NAME_guessed":true` where they apply.
void put_json_stack(Output& output, std::string_view name, const Stack& stack);

/// Whether a context field is one that a Stack stands for.
inline bool is_stack_flags(const Field& field) {
  return field.name == "callstack_user_flags" || field.name == "callstack_kernel_flags";
}

}  // namespace weft::present
