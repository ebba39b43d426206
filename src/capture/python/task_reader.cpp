#include "capture/python/task_reader.hpp"

#include <algorithm>

#include "capture/kernel_clock.hpp"

namespace weft::capture {
namespace {

/// A look at so many takes some tens of milliseconds, in which the recorder drains nothing.
constexpr size_t max_tasks = 2048;
constexpr size_t max_awaiting_frames = 64;

// These are the same in every version.
constexpr uint64_t py_thread_next = 8, py_frame_stack_top = 64, py_wrapped_generator = 16, py_int_digits = 24;
constexpr int8_t py_frame_awaits = -1;

/// Whether awaiting an object of this type just runs another object.
bool wraps_generator(std::string_view type) {
  return type == "coroutine_wrapper" || type == "async_generator_asend" || type == "async_generator_athrow" ||
         type == "anext_awaitable";
}

}  // namespace

void TaskReader::refresh() { memory_.set_event_time(kernel_clock_ns()); }

bool TaskReader::find_asyncio() {
  interpreter_ = memory_.get(process_.runtime + layout_.runtime_interpreter);
  const uint64_t module =
      objects_.dict_item(memory_.get(interpreter_ + layout_.interpreter_modules), "_asyncio");
  if (layout_.thread_tasks != 0) return module != 0;
  for (const std::string_view name : {"_all_tasks", "_scheduled_tasks"}) {
    if (const uint64_t weak_set = objects_.module_variable(module, name))
      task_set_ = attribute_of_type(weak_set, "set");
  }
  return task_set_ != 0;
}

/// For the attribute that the object's class sets first. 3.11 and 3.12 have a pointer to the attributes
/// before the object, which 3.12 tags. Later versions have them after it, with their number, and may sort
/// them.
uint64_t TaskReader::attribute_of_type(uint64_t object, std::string_view type) {
  const uint64_t first = layout_.minor_version == 11   ? memory_.get(object - 32)
                         : layout_.minor_version == 12 ? memory_.get(object - 24) + 1
                                                       : object + 24;
  const uint64_t count = layout_.minor_version < 13 ? 1 : memory_.get<uint8_t>(object + 16);
  for (uint64_t index = 0; index < count; ++index) {
    if (const uint64_t value = memory_.get(first + 8 * index); objects_.type_name(value) == type)
      return value;
  }
  return 0;
}

/// uvicorn's task runs a method of an object that has the request's ASGI scope.
std::string TaskReader::peer_of(uint64_t frame) {
  const uint64_t self = memory_.get(frame + layout_.frame_values) & ~uint64_t{PY_REFERENCE_TAGS};
  if (objects_.type_name(self) != "RequestResponseCycle") return {};
  const uint64_t client = objects_.dict_item(attribute_of_type(self, "dict"), "client");
  if (objects_.type_name(client) != "tuple") return {};
  const uint64_t items = client + objects_.size_of(client);
  const std::string host = objects_.text(memory_.get(items));
  const auto port = memory_.get<uint32_t>(memory_.get(items + 8) + py_int_digits);
  return (host.find(':') == std::string::npos ? host : "[" + host + "]") + ":" + std::to_string(port);
}

/// From 3.14, each thread has a circular list of its tasks.
std::vector<uint64_t> TaskReader::list_nodes() {
  std::vector<uint64_t> nodes;
  uint64_t thread = memory_.get(interpreter_ + layout_.interpreter_threads);
  for (size_t count = 0; thread != 0 && count < max_tasks; ++count) {
    const uint64_t head = thread + layout_.thread_tasks;
    for (uint64_t node = memory_.get(head); node != 0 && node != head && nodes.size() < max_tasks;
         node = memory_.get(node))
      nodes.push_back(node);
    thread = memory_.get(thread + py_thread_next);
  }
  return nodes;
}

/// No header has the structure of a task, which changes within a version. Its last coroutine is its own.
uint64_t TaskReader::coroutine_in(uint64_t task) {
  constexpr uint64_t max_task_bytes = 256;
  for (uint64_t offset = coroutine_offset_ == 0 ? std::min(objects_.size_of(task), max_task_bytes) : 0;
       offset >= 8 && coroutine_offset_ == 0; offset -= 8) {
    if (objects_.type_name(memory_.get(task + offset - 8)) == "coroutine") coroutine_offset_ = offset - 8;
  }
  return memory_.get(task + coroutine_offset_);
}

std::vector<uint64_t> TaskReader::list_coroutines() {
  // A task's coroutine is followed by its name, its context and its node.
  constexpr uint64_t coroutine_to_node_bytes = 24;
  const bool has_lists = layout_.thread_tasks != 0;
  std::vector<uint64_t> found = has_lists ? list_nodes() : objects_.referents(task_set_, max_tasks);
  for (uint64_t& each : found)
    each = has_lists ? memory_.get(each - coroutine_to_node_bytes) : coroutine_in(each);
  return found;
}

/// What a suspended frame awaits is on top of its stack of values. 3.14 points there, where others count.
uint64_t TaskReader::awaited_by(uint64_t frame) {
  const uint64_t top =
      layout_.minor_version < 14
          ? frame + layout_.frame_values + 8 * uint64_t{memory_.get<uint32_t>(frame + py_frame_stack_top)}
          : memory_.get(frame + py_frame_stack_top);
  uint64_t awaited = memory_.get(top - 8) & ~uint64_t{PY_REFERENCE_TAGS};
  // anext() with a default wraps twice.
  for (int wrappers = 0; wrappers < 2 && wraps_generator(objects_.type_name(awaited)); ++wrappers)
    awaited = memory_.get(awaited + py_wrapped_generator);
  return awaited;
}

TaskReader::Task TaskReader::read(uint64_t coroutine) {
  Task task;
  while (task.frames.size() < max_awaiting_frames) {
    const std::string_view type = objects_.type_name(coroutine);
    if (type != "coroutine" && type != "async_generator") break;
    const uint64_t frame = coroutine + layout_.generator_frame;
    const uint64_t code = memory_.get(frame + process_.layout.frame_code) & ~uint64_t{PY_REFERENCE_TAGS};
    if (task.id == 0) task = {.id = python_task_id(frame, code), .peer = peer_of(frame)};
    if (memory_.get<int8_t>(coroutine + layout_.generator_state) != py_frame_awaits)
      return {.id = task.id, .peer = task.peer};
    const uint64_t instruction = memory_.get(frame + PY_FRAME_INSTRUCTION);
    task.frames.push_back(
        {code, static_cast<uint32_t>(instruction - code - process_.layout.code_instructions)});
    coroutine = awaited_by(frame);
  }
  return task;
}

}  // namespace weft::capture
