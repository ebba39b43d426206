// Tells the user's own code from the libraries that every program has.

#include <algorithm>

#include "analysis/stack_table.hpp"
#include "symbols/demangle.hpp"
#include "symbols/lookup.hpp"

namespace weft::analysis {
namespace {

bool starts_with_any(std::string_view text, std::initializer_list<std::string_view> starts) {
  return std::ranges::any_of(starts, [&](std::string_view start) { return text.starts_with(start); });
}

bool is_runtime_module(const Frame& frame) {
  return starts_with_any(frame.module, {"libc.so", "libc-", "libm.so", "libpthread", "librt", "libstdc++",
                                        "libc++", "libgcc_s", "ld-linux", "ld-musl", "[vdso]"});
}

/// Whether a function is library code that templates, inlining or static linking brought into the program's
/// own file. Names that begin with two underscores are reserved for the compiler and its libraries.
bool is_runtime_function(const Frame& frame) {
  // Only a template's name begins with its return type.
  const bool is_template = frame.symbol.find('<') != std::string_view::npos;
  return starts_with_any(is_template
                             ? symbols::without_template_arguments(symbols::qualified_name(frame.symbol))
                             : frame.symbol,
                         {"std::", "__", "operator new", "operator delete", "weft_", "weft::detail::"}) ||
         frame.is_static_libc || frame.symbol == "_start" || frame.symbol.ends_with("@plt") ||
         starts_with_any(frame.file, {"/usr/include/", "/usr/lib/", "/usr/bin/../", "/rustc/"});
}

/// A std::thread's function is usually inlined into this.
bool is_thread_body(const Frame& frame) { return frame.symbol.starts_with("std::thread::_State_impl<"); }

enum Rank : uint8_t { nameless, runtime, other_code, own_without_lines, own };

Rank rank_of(const Frame& frame) {
  if (frame.symbol.empty()) return is_runtime_module(frame) || frame.module.empty() ? nameless : runtime;
  if (is_runtime_module(frame)) return runtime;
  if (is_thread_body(frame)) return other_code;
  if (is_runtime_function(frame)) return runtime;
  if (starts_with_any(frame.module_path, {"/lib/", "/lib64/", "/usr/lib/", "/usr/lib64/"})) return other_code;
  return frame.file.empty() ? own_without_lines : own;
}

/// Leaves out what called the innermost span's function, or started the thread.
std::span<const Frame> inner_frames(std::span<const Frame> frames) {
  const auto last = std::ranges::find_if(
      frames, [](const Frame& frame) { return frame.has_span || is_thread_body(frame); });
  return last == frames.end() ? frames : std::span(frames.begin(), last + 1);
}

}  // namespace

bool is_of_runtime(const Frame& frame) { return rank_of(frame) <= runtime; }

const Frame* own_frame(std::span<const Frame> frames) {
  frames = inner_frames(frames);
  const auto best = std::ranges::max_element(frames, {}, rank_of);
  if (best == frames.end()) return nullptr;
  // In a file that has lines, code without them was linked in from a library. Another file may just lack
  // them.
  const auto inner = std::find_if(frames.begin(), best, [&](const Frame& frame) {
    return frame.module_path != best->module_path && rank_of(frame) == own_without_lines;
  });
  if (rank_of(*best) > runtime) return &*inner;
  // A stripped program's address says more than the name of a function in libc.
  const auto stripped = std::ranges::find_if(
      frames, [](const Frame& frame) { return frame.symbol.empty() && rank_of(frame) == runtime; });
  return stripped != frames.end() ? &*stripped : frames.back().has_span ? &frames.back() : &*best;
}

const Frame* own_caller(std::span<const Frame> frames, const Frame* own) {
  if (own == nullptr) return nullptr;
  const Frame* const caller = own_frame(inner_frames(frames).subspan(own - frames.data() + 1));
  const bool is_telling = caller != nullptr && rank_of(*caller) > runtime && !is_thread_body(*caller);
  return is_telling && caller->symbol != own->symbol ? caller : nullptr;
}

const Frame* frame_of_function(std::span<const Frame> frames, std::string_view function) {
  const std::string wanted = "::" + symbols::without_template_arguments(function);
  const auto found = std::ranges::find_if(frames, [&](const Frame& frame) {
    if (frame.symbol.empty()) return false;
    std::string name = "::" + short_name(frame);
    // A Rust symbol ends in a hash.
    constexpr size_t hash_length = std::string_view("::h0123456789abcdef").size();
    if (name.size() > hash_length && name.rfind("::h") == name.size() - hash_length &&
        !name.ends_with(wanted))
      name.resize(name.size() - hash_length);
    return name.ends_with(wanted) || symbols::qualified_name(frame.symbol) == function;
  });
  return found != frames.end() ? &*found : nullptr;
}

bool has_span_frame(std::span<const Frame> frames, std::string_view probed_function) {
  return probed_function.empty() ? std::ranges::any_of(frames, &Frame::has_span)
                                 : frame_of_function(frames, probed_function) != nullptr;
}

bool has_coroutine_span_frame(std::span<const Frame> frames) {
  return std::ranges::any_of(frames, [](const Frame& frame) {
    const auto has = [&](std::string_view part) { return frame.symbol.find(part) != std::string_view::npos; };
    return frame.has_span && (!frame.file.empty() || has(".resume") || has(".actor"));
  });
}

bool lacks_span_frame(const NamedStack& stack, std::string_view probed_function) {
  if (stack.user.empty() || stack.is_user_cut || has_span_frame(stack.user, probed_function)) return false;
  // A probed function can be recognised by name. A tracepoint cannot be ruled out in a frame whose file is
  // missing.
  return !probed_function.empty() || std::ranges::none_of(stack.user, [](const Frame& frame) {
    return frame.symbol.empty() && !is_runtime_module(frame);
  });
}

std::string short_name(const Frame& frame) {
  if (frame.symbol.empty()) return std::string(frame.module.empty() ? "[unknown]" : frame.module);
  if (frame.module == "[jit]") return std::string(frame.symbol);
  const std::string_view symbol = frame.symbol.substr(0, frame.symbol.find(" [clone "));
  // Go's methods have parentheses in the middle: "main.(*Server).handle".
  const bool is_go = symbol.find(".(") != std::string_view::npos;
  std::string name(is_go ? std::string(symbol)
                         : symbols::without_template_arguments(symbols::qualified_name(symbol)));
  constexpr std::string_view anonymous = "(anonymous namespace)::";
  for (size_t at = 0; (at = name.find(anonymous)) != std::string::npos;) name.erase(at, anonymous.size());
  name.resize(symbols::original_symbol(name).size());
  // The debug information's name for a lambda has no parameters but these.
  return name.ends_with("operator") && frame.symbol.ends_with("operator()") ? name + "()" : name;
}

}  // namespace weft::analysis
