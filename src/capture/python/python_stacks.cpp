#include "capture/python/python_stacks.hpp"

#include <algorithm>

#include "model/python_frames.hpp"
#include "unwind/stack_record.hpp"

namespace weft::capture {
namespace {

/// Within CPython's lock: the condition variable that threads queue on, and the end of its other futexes.
constexpr uint64_t gil_queue_begin = 32, gil_queue_end = 80, gil_bytes = 208;

bool is_entry(const python_frame& frame) { return frame.kind == PYTHON_ENTRY; }

}  // namespace

PythonStacks::Merged PythonStacks::merge(const stack_record& record, const Native& native, size_t depth) {
  Merged result = {native.stack};
  if (PythonProcess* const process = processes_.find(record.pid, record.exec_id)) {
    std::memcpy(&copy_, reinterpret_cast<const std::byte*>(&record + 1) + record.user.size,
                std::min<size_t>(record.python_size, sizeof copy_));
    const python_thread& thread = copy_.thread;
    process->see(thread, record.tid);
    code_.refresh();

    const uint64_t in_gil = record.wait.futex != 0 ? record.wait.futex - thread.gil : UINT64_MAX;
    const bool is_sample = record.header.kind == RECORD_SAMPLE || record.header.kind == RECORD_PAGE_FAULT;
    mark_ = in_gil < gil_bytes                           ? model::python_gil_frame
            : is_sample && process->is_collector(thread) ? model::python_gc_frame
                                                         : "";
    if (in_gil >= gil_queue_begin && in_gil < gil_queue_end)
      result.gil_holder = process->holder_of_gil(thread, record.tid);
    const std::span frames(copy_.frames, std::min<size_t>(thread.frame_count, WEFT_PYTHON_FRAMES));
    if (!interleave(*process, native, frames)) result.stack.flags |= unwind::stack_cut;
    result.stack.addresses = std::as_bytes(std::span(merged_));
  }
  if (result.stack.addresses.size() > depth * sizeof(uint64_t)) {
    result.stack.addresses = result.stack.addresses.first(depth * sizeof(uint64_t));
    result.stack.flags |= unwind::stack_cut;
  }
  return result;
}

/// Each run of Python's frames ends in an entry, whose address lies in the native frame that runs them.
/// Returns whether the result has all of Python's frames, each in its place.
bool PythonStacks::interleave(const PythonProcess& process, const Native& native,
                              std::span<const python_frame> rest) {
  merged_.clear();
  const bool has_functions = !std::ranges::all_of(rest, is_entry);
  if (!has_functions) rest = {};
  const bool is_cut = has_functions && copy_.thread.is_cut != 0;
  const size_t count = native.stack.addresses.size() / sizeof(uint64_t);
  const auto address_at = [&](size_t index) {
    return load<uint64_t>(&native.stack.addresses[index * sizeof(uint64_t)]);
  };
  const auto is_interpreter = [&](size_t index) { return process.holds(address_at(index), native.space); };
  // Whether only the interpreter's frames have followed a run, and so led up to it.
  bool leads_to_python = false;
  for (size_t index = 0; index < count; ++index) {
    if (!is_interpreter(index)) {
      merged_.push_back(address_at(index));
      leads_to_python = false;
      continue;
    }
    const auto entry = std::ranges::find_if(rest, is_entry);
    // Nothing says where a run without an entry belongs, and what called it is missing.
    if (entry == rest.end() && (is_cut || !rest.empty())) break;
    const bool has_caller = index + 1 < count;
    if (entry != rest.end() && has_caller && entry->value >= native.stack_pointers[index] &&
        entry->value < native.stack_pointers[index + 1]) {
      add_functions({rest.begin(), entry});
      rest = {entry + 1, rest.end()};
      leads_to_python = true;
      if (rest.empty() && is_cut) break;
      // Under -X perf its caller is a trampoline, which would name the same function again.
      const Mapping* const caller = native.space.find(address_at(index + 1));
      if (caller == nullptr || caller->path.empty()) ++index;
      continue;
    }
    if (!has_functions) add_functions({});
    // What an extension asks of the interpreter is worth its one frame, such as PyThread_acquire_lock.
    const bool is_asked = has_caller && !is_interpreter(index + 1) && !leads_to_python;
    // A program that has the interpreter linked in has its own functions in the same file.
    if (!has_functions || is_asked || (process.is_embedded() && (rest.empty() || !leads_to_python)))
      merged_.push_back(address_at(index));
  }
  add_functions(rest);
  return !is_cut && rest.empty();
}

void PythonStacks::add_functions(std::span<const python_frame> frames) {
  if (!mark_.empty()) merged_.push_back(code_.number_of(std::exchange(mark_, {})));
  for (const python_frame& frame : frames) {
    if (!is_entry(frame)) merged_.push_back(code_.number_of(frame));
  }
}

}  // namespace weft::capture
