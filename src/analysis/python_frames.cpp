#include "analysis/python_frames.hpp"

#include <algorithm>

#include "analysis/stack_table.hpp"

namespace weft::analysis {
namespace {

enum class PythonOwner : uint8_t { none, launcher, standard_library, package, generated, user };

PythonOwner owner_of(const Frame& frame) {
  if (!is_python(frame) || frame.symbol.empty() || frame.file.empty()) return PythonOwner::none;
  const std::string_view file = frame.file;
  const auto has = [&](std::string_view part) { return file.find(part) != std::string_view::npos; };
  if (has("/site-packages/") || has("/dist-packages/")) return PythonOwner::package;
  if (has("/lib/python3") || has("/lib64/python3") || file.starts_with("<frozen "))
    return PythonOwner::standard_library;
  // An installer's script, such as bin/gunicorn, only calls a package.
  const std::string_view folder = file.substr(0, file.rfind('/') + 1);
  if (frame.symbol == "<module>" && (folder.ends_with("/bin/") || folder == "bin/"))
    return PythonOwner::launcher;
  return file.starts_with('<') ? PythonOwner::generated : PythonOwner::user;
}

/// The standard library builds all of these from locks.
struct PythonWait {
  std::string_view file, function;
  Cause cause;
};
constexpr PythonWait python_waits[] = {
    {"/threading.py", "wait", Cause::condition},          {"/threading.py", "acquire", Cause::semaphore},
    {"/threading.py", "_wait", Cause::barrier},           {"/threading.py", "join", Cause::join},
    {"/threading.py", "_shutdown", Cause::join},          {"/futures/_base.py", "result", Cause::future},
    {"/futures/_base.py", "exception", Cause::future},    {"/futures/_base.py", "wait", Cause::future},
    {"/futures/_base.py", "as_completed", Cause::future},
};

constexpr PythonWait asyncio_waits[] = {
    {"/asyncio/tasks.py", "sleep", Cause::sleep},
    {"/asyncio/locks.py", "Lock.acquire", Cause::lock},
    {"/asyncio/locks.py", "Semaphore.acquire", Cause::semaphore},
    {"/asyncio/locks.py", "Event.wait", Cause::condition},
    {"/asyncio/locks.py", "Condition.wait", Cause::condition},
    {"/asyncio/locks.py", "Barrier.wait", Cause::barrier},
    {"/asyncio/queues.py", "Queue.get", Cause::condition},
    {"/asyncio/queues.py", "Queue.put", Cause::condition},
    {"/asyncio/subprocess.py", "wait", Cause::child},
    {"/asyncio/subprocess.py", "communicate", Cause::child},
};

}  // namespace

bool has_python_mark(std::span<const Frame> frames, std::string_view mark) {
  const auto innermost = std::ranges::find_if(frames, is_python);
  return innermost != frames.end() && innermost->symbol == mark;
}

bool is_python_function(const Frame& frame, std::string_view function) {
  const size_t colon = function.rfind(':');
  return colon != std::string_view::npos && frame.symbol == function.substr(colon + 1) &&
         frame.file.ends_with(function.substr(0, colon));
}

const Frame* own_python_frame(std::span<const Frame> frames) {
  const auto best = std::ranges::max_element(frames, {}, owner_of);
  return best != frames.end() && owner_of(*best) != PythonOwner::none ? &*best : nullptr;
}

bool is_of_python_library(const Frame& frame) { return owner_of(frame) < PythonOwner::generated; }

std::optional<Cause> cause_of_await(std::span<const Frame> frames) {
  // Starlette has another task make a streamed reply, while this one watches for the client to go.
  if (std::ranges::any_of(frames, [](const Frame& frame) {
        return is_python_function(frame, "/starlette/responses.py:listen_for_disconnect");
      }))
    return std::nullopt;
  Cause cause = Cause::future;
  for (const Frame& frame : frames) {
    if (is_python_mark(frame)) continue;
    if (frame.file.find("/asyncio/") == std::string_view::npos) break;
    for (const PythonWait& wait : asyncio_waits) {
      // A barrier is made of a condition, and a condition's wait ends by taking a lock.
      const bool fits = cause == Cause::future || wait.cause == Cause::barrier;
      if (fits && frame.symbol == wait.function && frame.file.ends_with(wait.file)) cause = wait.cause;
    }
  }
  return cause;
}

bool is_in_asyncio_loop(std::span<const Frame> frames) {
  const auto innermost = std::ranges::find_if(
      frames, [](const Frame& frame) { return is_python(frame) && !frame.file.ends_with("/selectors.py"); });
  // uvloop has no frames of Python's.
  return std::any_of(frames.begin(), innermost,
                     [](const Frame& frame) {
                       return frame.module_path.find("/uvloop/") != std::string_view::npos;
                     }) ||
         (innermost != frames.end() && innermost->file.ends_with("/asyncio/base_events.py"));
}

bool is_python_wait_for_child(std::span<const Frame> frames) {
  for (const Frame& frame : frames) {
    if (!is_python(frame)) continue;
    if (owner_of(frame) != PythonOwner::standard_library) break;
    if (frame.file.ends_with("/subprocess.py") && (frame.symbol == "wait" || frame.symbol == "communicate"))
      return true;
  }
  return false;
}

std::optional<Cause> cause_of_python_futex(std::span<const Frame> frames) {
  if (has_python_mark(frames, model::python_gil_frame)) return Cause::gil;
  // SimpleQueue is written in C, and has a lock or a semaphore by the version.
  if (std::any_of(frames.begin(), std::ranges::find_if(frames, is_python), [](const Frame& frame) {
        return frame.module.starts_with("_queue.") || frame.symbol.starts_with("_queue_SimpleQueue_get");
      }))
    return Cause::condition;
  const auto caller = std::ranges::find_if_not(frames, is_of_runtime);
  if (caller == frames.end() || !is_python(*caller)) return std::nullopt;
  // A stripped extension waits in its own ways.
  if (std::any_of(frames.begin(), caller, is_nameless_program_code)) return std::nullopt;
  // A semaphore or a future is made of a condition, so the outermost that says more than that decides.
  Cause cause = Cause::lock;
  for (auto frame = caller; frame != frames.end() && owner_of(*frame) == PythonOwner::standard_library;
       ++frame) {
    for (const PythonWait& wait : python_waits) {
      // Each of them also takes a plain lock, in its __enter__.
      const bool fits = wait.cause == Cause::condition ? frame == caller
                                                       : wait.cause == Cause::join || cause != Cause::lock;
      if (fits && frame->symbol == wait.function && frame->file.ends_with(wait.file)) cause = wait.cause;
    }
  }
  return cause;
}

}  // namespace weft::analysis
