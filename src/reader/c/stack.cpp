#include <weft/stack.hpp>

#include "reader/c/bridge.hpp"

using namespace weft;
using namespace weft::reader;

struct weft_stack {
  Stack stack;
};

struct weft_symbolizer {
  Symbolizer symbolizer;
  weft_stack user, kernel;
};

namespace {

const Frame& frame_of(const weft_frame* frame) { return *reinterpret_cast<const Frame*>(frame); }

}  // namespace

weft_symbolizer* weft_open_symbolizer(weft_reader* reader, const char* const* folders, size_t count,
                                      bool wants_lines) {
  return guarded<weft_symbolizer*>(nullptr, [&] {
    const auto warn = [reader](const Warning& warning) {
      if (reader->warn) reader->warn(warning);
    };
    return new weft_symbolizer{
        Symbolizer(required(reader)->reader, {strings_of(folders, count), wants_lines, warn})};
  });
}

void weft_close_symbolizer(weft_symbolizer* symbolizer) { delete symbolizer; }

const weft_stack* weft_user_stack(weft_symbolizer* symbolizer, const weft_event* event) {
  return guarded<const weft_stack*>(nullptr, [&] {
    const Stack stack = required(symbolizer)->symbolizer.user_stack(unwrap(required(event)));
    return &(symbolizer->user = {stack});
  });
}

const weft_stack* weft_kernel_stack(weft_symbolizer* symbolizer, const weft_event* event) {
  return guarded<const weft_stack*>(nullptr, [&] {
    const Stack stack = required(symbolizer)->symbolizer.kernel_stack(unwrap(required(event)));
    return &(symbolizer->kernel = {stack});
  });
}

size_t weft_stack_size(const weft_stack* stack) { return stack != nullptr ? stack->stack.frames.size() : 0; }
bool weft_stack_is_cut(const weft_stack* stack) { return stack != nullptr && stack->stack.is_cut; }
bool weft_stack_is_guessed(const weft_stack* stack) { return stack != nullptr && stack->stack.is_guessed; }

const weft_frame* weft_stack_at(const weft_stack* stack, size_t index) {
  return index < weft_stack_size(stack) ? reinterpret_cast<const weft_frame*>(&stack->stack.frames[index])
                                        : nullptr;
}

uint64_t weft_frame_address(const weft_frame* frame) { return frame_of(frame).address; }
weft_text weft_frame_symbol(const weft_frame* frame) { return to_text(frame_of(frame).symbol); }
uint64_t weft_frame_offset(const weft_frame* frame) { return frame_of(frame).offset; }
weft_text weft_frame_module(const weft_frame* frame) { return to_text(frame_of(frame).module); }
weft_text weft_frame_file(const weft_frame* frame) { return to_text(frame_of(frame).file); }
uint32_t weft_frame_line(const weft_frame* frame) { return frame_of(frame).line; }
bool weft_frame_is_inlined(const weft_frame* frame) { return frame_of(frame).is_inlined; }
