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

/// The libraries' functions that start threads or often wait, and whose names do not give them away.
bool is_plain_libc_function(std::string_view symbol) {
  constexpr std::string_view names =
      " accept accept4 calloc clock_gettime clock_nanosleep clone clone3 close connect epoll_pwait "
      "epoll_wait execute_native_thread_routine fclose fcntl fcntl64 fdatasync fflush fgets flock fread "
      "free fsync fwrite ioctl malloc mmap mmap64 msync munmap nanosleep open open64 pause pclose poll "
      "ppoll pread pread64 pselect pwrite pwrite64 read readv realloc recv recvfrom recvmsg sched_yield "
      "select sem_timedwait sem_wait send sendmsg sendto sigsuspend sleep start_thread syscall usleep wait "
      "wait4 waitid waitpid write writev ";
  return names.find(" " + std::string(symbol) + " ") != std::string_view::npos;
}

/// What templates, inlining and static linking bring into the program's own file.
bool is_runtime_function(const Frame& frame) {
  // Only a template's name begins with its return type.
  const bool is_template = frame.symbol.find('<') != std::string_view::npos;
  return starts_with_any(is_template ? symbols::qualified_name(frame.symbol) : frame.symbol,
                         {"std::", "__", "_IO_", "_int_", "_dl_", "_start", "pthread_", "operator new",
                          "operator delete", "weft_", "weft::detail::"}) ||
         frame.symbol.ends_with("@plt") || (frame.file.empty() && is_plain_libc_function(frame.symbol)) ||
         starts_with_any(frame.file, {"/usr/include/", "/usr/lib/", "/usr/bin/../", "/rustc/"});
}

enum Rank : uint8_t { nameless, runtime, other_code, own_without_lines, own };

Rank rank_of(const Frame& frame) {
  if (frame.symbol.empty()) return is_runtime_module(frame) || frame.module.empty() ? nameless : runtime;
  if (is_runtime_module(frame)) return runtime;
  // A std::thread's function is usually inlined into this.
  if (frame.symbol.starts_with("std::thread::_State_impl<")) return other_code;
  if (is_runtime_function(frame)) return runtime;
  if (starts_with_any(frame.module_path, {"/lib/", "/lib64/", "/usr/lib/", "/usr/lib64/"})) return other_code;
  return frame.file.empty() ? own_without_lines : own;
}

}  // namespace

bool is_of_runtime(const Frame& frame) { return rank_of(frame) <= runtime; }

const Frame* own_frame(std::span<const Frame> frames) {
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
  return stripped != frames.end() ? &*stripped : &*best;
}

const Frame* caller_of_helper(std::span<const Frame> frames, const Frame* own) {
  if (own == nullptr) return nullptr;
  std::string name = short_name(*own);
  name.erase(0, name.rfind(':') + 1);
  std::ranges::transform(name, name.begin(), [](unsigned char letter) { return std::tolower(letter); });
  constexpr size_t longest_plain_verb = 5;
  constexpr const char* words[] = {"sleep", "delay", "pause",    "wait", "lock",  "acquire", "spin",
                                   "burn",  "busy",  "operator", "_all", "_full", "_exact"};
  const auto is_in_name = [&](const char* word) { return name.find(word) != std::string::npos; };
  if (!own->is_inlined && name.size() > longest_plain_verb && std::ranges::none_of(words, is_in_name))
    return nullptr;
  const Frame* const caller = own_frame(frames.subspan(own - frames.data() + 1));
  return caller != nullptr && rank_of(*caller) >= own_without_lines && caller->symbol != own->symbol
             ? caller
             : nullptr;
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
