#include "capture/commands/command_log.hpp"

#include <unistd.h>

#include "base/bytes.hpp"
#include "capture/kernel_clock.hpp"

namespace weft::capture {
namespace {

constexpr size_t max_argument_bytes = 4096;

ctf_writer::FieldLayout pid_field(const char* name) {
  return {.name = name, .number = ctf_writer::Number::signed_integer, .size = 4};
}

}  // namespace

CommandLog::CommandLog(Output& output, const ChannelSettings& channel, std::string launched)
    : sink_(output.open_sink("processes", channel)),
      start_id_(
          sink_.declare({.name = "process:start", .fields = {pid_field("process"), pid_field("parent")}})),
      exec_id_(sink_.declare({.name = "process:exec",
                              .fields = {pid_field("process"), {"command", ctf_writer::Shape::string}}})),
      exit_id_(sink_.declare({.name = "process:exit", .fields = {pid_field("process")}})),
      masker_(environ),
      launched_(std::move(launched)) {}

/// They come in the order of their causes, which their CPUs' clocks may contradict by a little.
std::byte* CommandLog::add_event(uint64_t time_ns, uint32_t pid, ctf_writer::EventId id, size_t size) {
  latest_ns_ = std::max(latest_ns_, time_ns);
  return store(sink_.add_event({}, latest_ns_ + time_namespace_shift_ns(), id, sizeof pid + size), pid);
}

void CommandLog::start(uint64_t time_ns, uint32_t pid, uint32_t parent_pid) {
  store(add_event(time_ns, pid, start_id_, sizeof parent_pid), parent_pid);
}

void CommandLog::exec(uint64_t time_ns, uint32_t pid, std::string_view arguments) {
  const std::string command =
      masker_.command_line((launched_.empty() ? arguments : launched_).substr(0, max_argument_bytes));
  launched_.clear();
  std::memcpy(add_event(time_ns, pid, exec_id_, command.size() + 1), command.c_str(), command.size() + 1);
}

void CommandLog::exit(uint64_t time_ns, uint32_t pid) { add_event(time_ns, pid, exit_id_, 0); }

}  // namespace weft::capture
