#include "capture/tracefs/instance.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>

#include "base/clock.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace weft::capture {
namespace {

/// "weft-PID-TIME-CHECK". The checksum keeps us from mistaking someone else's instance for one of ours.
std::string instance_name(uint64_t pid, uint64_t time_ns) {
  return fmt::format("weft-{}-{:x}-{:04x}", pid, time_ns, ((pid + time_ns + 1) * 0x9e3779b97f4a7c15) >> 48);
}

bool is_instance_name(std::string_view name) {
  std::string_view rest = name;
  take_until(rest, '-');
  const auto pid = leading_number(take_until(rest, '-'));
  const auto time_ns = leading_number(rest, 16);
  return pid && time_ns && name == instance_name(*pid, *time_ns);
}

/// A child between its fork and its exec may still hold copies of the instance's descriptors.
void remove_when_closed(int top, const char* path, int attempts) {
  while (::unlinkat(top, path, AT_REMOVEDIR) != 0 && errno == EBUSY && --attempts > 0) ::usleep(5000);
}

}  // namespace

Instance::Instance(const Tracefs& tracefs, uint64_t cpu_buffer_bytes)
    : tracefs_(tracefs), cpu_buffer_bytes_(cpu_buffer_bytes) {
  try {
    create();
    configure();
  } catch (...) {
    remove();
    throw;
  }
}

Instance::~Instance() { remove(); }

void Instance::create() {
  // Until a file in it is open, another recorder may take the new instance for abandoned.
  for (int attempt = 0; attempt < 20; ++attempt) {
    const std::string path = "instances/" + instance_name(::getpid(), monotonic_ns());
    if (::mkdirat(tracefs_.top.descriptor(), path.c_str(), S_IRWXU) != 0) break;
    path_ = path;
    folder_ = TracefsFolder(tracefs_.top.open(path_, O_PATH | O_DIRECTORY));
    if (folder_.descriptor() >= 0) keep_alive_file_ = folder_.open("free_buffer", O_WRONLY);
    if (keep_alive_file_) return;
    if (errno != ENOENT && errno != ENODEV) break;
  }
  const int code = errno;
  throw errno_error(code, "cannot make a tracefs instance to record kernel events in",
                    code == EACCES || code == EPERM ? "run weft with sudo" : "");
}

void Instance::configure() {
  set_recording(false);
  // If the recorder is killed, the closing of free_buffer stops the instance and frees its memory.
  set("options/disable_on_free", "1");
  set("options/overwrite", "0");
  set("options/event-fork", "1");
  // A new instance inherits the top one's options, and these would add records that nobody asked for, or
  // keep poll from waiting.
  for (const char* option :
       {"options/stacktrace", "options/userstacktrace", "options/copy_trace_marker", "options/block"}) {
    if (folder_.read(option).value_or("0").starts_with('1')) set(option, "0");
  }
  set("trace_clock", "mono");
  if (folder_.has("buffer_percent")) set("buffer_percent", "25");
  // How much of a system call's path is copied. This is the most that the kernel allows.
  if (folder_.has("syscall_user_buf_size")) set("syscall_user_buf_size", "165");
  if (!folder_.write("buffer_size_kb", std::to_string((cpu_buffer_bytes_ + 1023) / 1024))) {
    const int code = errno;
    throw errno_error(
        code, fmt::format("cannot get a kernel buffer of {} for each CPU", format_size(cpu_buffer_bytes_)),
        "ask for less with --buffer");
  }
  const auto layout = ftrace::parse_header_page(folder_.read("events/header_page").value_or(""), false);
  if (!layout) {
    throw Error(ENOTSUP, "cannot record kernel events", "tracefs's events/header_page is of an unknown form");
  }
  page_layout_ = *layout;
}

void Instance::remove() {
  if (path_.empty()) return;
  keep_alive_file_.reset();
  folder_ = {};
  remove_when_closed(tracefs_.top.descriptor(), path_.c_str(), 100);
}

void Instance::trace_function_graph() {
  if (folder_.read("available_tracers").value_or("").find("function_graph") == std::string::npos) {
    throw Error(ENOTSUP, "cannot record a function graph",
                "this kernel has no function_graph tracer in a tracefs instance",
                "use Linux 6.11 or later with CONFIG_FUNCTION_GRAPH_TRACER, or read a file that 'trace-cmd "
                "record -p function_graph' made");
  }
  // A killed recorder's files are closed one by one, which can take seconds.
  graph_guardian_.emplace("weft-graph", tracefs_.top.descriptor(),
                          [this](int top) { remove_when_closed(top, path_.c_str(), 12'000); });
  set("options/function-fork", "1");
  set("current_tracer", "function_graph");
}

std::vector<uint32_t> Instance::cpus() const {
  std::vector<uint32_t> cpus;
  for (const std::string& name : folder_.subfolders("per_cpu")) {
    if (const auto cpu = number_after(name, "cpu")) cpus.push_back(static_cast<uint32_t>(*cpu));
  }
  std::ranges::sort(cpus);
  return cpus;
}

void Instance::set(const std::string& path, std::string_view text) const {
  if (folder_.write(path, text)) return;
  const int code = errno;
  throw errno_error(code, fmt::format("cannot write '{}' to {} in weft's tracefs instance", text, path),
                    code == EACCES || code == EPERM ? "run weft with sudo" : "");
}

void Instance::follow(const std::vector<uint32_t>& host_tids) const {
  std::string list;
  for (const uint32_t tid : host_tids) list += fmt::format("{} ", tid);
  const auto append_to = [&](const char* name) {
    // Truncating the file would drop the threads that are there.
    const Descriptor file = folder_.open(name, O_WRONLY | O_APPEND);
    if (!file || !write_all(file.get(), list))
      throw errno_error(errno, "cannot tell tracefs which threads to record");
  };
  if (graph_guardian_) append_to("set_ftrace_pid");
  append_to("set_event_pid");
}

std::vector<uint32_t> Instance::followed() const {
  std::vector<uint32_t> tids;
  const std::string list = folder_.read("set_event_pid").value_or("");
  for (std::string_view rest = list; !rest.empty();)
    tids.push_back(static_cast<uint32_t>(leading_number(take_until(rest, '\n')).value_or(0)));
  return tids;
}

void remove_abandoned_instances(const Tracefs& tracefs) {
  for (const std::string& name : tracefs.top.subfolders("instances")) {
    if (is_instance_name(name))
      ::unlinkat(tracefs.top.descriptor(), ("instances/" + name).c_str(), AT_REMOVEDIR);
  }
}

}  // namespace weft::capture
