#include "capture/attach/attacher.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/clock.hpp"
#include "base/error.hpp"
#include "base/proc.hpp"

namespace weft::capture {
namespace {

// A process that was started just now has yet to run its constructors, so the first looks come quickly.
constexpr uint64_t first_period_ns = 2'000'000;
constexpr uint64_t longest_period_ns = 500'000'000;

/// A filter belongs to a thread, and any thread may be the one to make the ring.
bool has_filtered_thread(pid_t pid) {
  return std::ranges::any_of(list_threads(pid),
                             [](uint32_t tid) { return TaskStatus(tid).has_own_seccomp_filter(); });
}

}  // namespace

Attacher::Attacher(const Target& target, const wire::RecorderConfig& config, Listener& listener,
                   Output& output, bool trusts_seccomp)
    : target_(target),
      config_(config),
      listener_(listener),
      output_(output),
      newcomers_(target.kind == Target::running ? Newcomers(target.pid()) : Newcomers()),
      period_ns_(target.kind == Target::system ? longest_period_ns : first_period_ns),
      trusts_seccomp_(trusts_seccomp) {
  if (target.kind == Target::running) {
    attach_to(target.pid());
    return;
  }
  system_config_.emplace(as_text(config));
  look_again(monotonic_ns());
}

std::vector<uint32_t> Attacher::with_target(std::vector<uint32_t> pids) const {
  if (target_.kind == Target::running) pids.push_back(target_.pid());
  return pids;
}

void Attacher::attach_to(pid_t pid) {
  ProcessSlots slots(pid, files_);
  if (!slots.has_runtime()) return;
  has_found_tracepoints_ = true;
  if (!trusts_seccomp_ && !(has_taken_slots_ && pid == target_.pid()) && !slots.has_heard_of(config_) &&
      has_filtered_thread(pid)) {
    throw Error(
        EPERM, fmt::format("will not turn on the tracepoints of process {}", pid),
        "it has a seccomp filter, which could kill it for the system calls that recording needs",
        "add --trust-seccomp if the filter allows those in docs/tracepoints.md, as Docker's default does");
  }
  // Where that is refused, a shared /tmp may still serve; if not, the next look will say so.
  listener_.listen_beside(pid);
  warn(slots.take(config_));
  if (!slots.has_taken_any() || target_.kind != Target::running) return;
  if (pid == target_.pid() && !std::exchange(has_taken_slots_, true)) return;
  warn({fmt::format(
      "process {} has started another program, whose first events, of up to half a second, are missing",
      pid)});
}

void Attacher::warn(const std::vector<std::string>& texts) {
  for (const std::string& text : texts) output_.warn(text);
  has_warned_ = has_warned_ || !texts.empty();
}

void Attacher::attach_if_possible(pid_t pid) {
  try {
    attach_to(pid);
  } catch (const Error& error) {
    if (error.code() != ESRCH) warn({error.what()});
  }
}

uint64_t Attacher::look_again(uint64_t now_ns) {
  if (now_ns < next_look_ns_) return next_look_ns_ - now_ns;
  for (const uint32_t pid : with_target(newcomers_.look(now_ns))) attach_if_possible(static_cast<pid_t>(pid));
  next_look_ns_ = now_ns + period_ns_;
  return std::exchange(period_ns_, std::min(2 * period_ns_, longest_period_ns));
}

/// A child that was never seen turns its tracepoints off itself, at its next event.
void Attacher::detach() {
  if (!std::exchange(is_attached_, false)) return;
  system_config_.reset();
  newcomers_.look(monotonic_ns());
  for (const uint32_t pid : with_target(newcomers_.all())) {
    try {
      warn(ProcessSlots(static_cast<pid_t>(pid), files_).leave(config_));
    } catch (const Error&) {
      // So does a process that has shut us out.
      continue;
    }
  }
}

}  // namespace weft::capture
