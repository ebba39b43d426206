#include "capture/attach/attacher.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/files.hpp"

namespace weft::capture {
namespace {

// A process that was started just now has yet to run its constructors, so the first looks come quickly.
constexpr uint64_t first_period_ns = 2'000'000;
constexpr uint64_t longest_period_ns = 500'000'000;

}  // namespace

Attacher::Attacher(const Target& target, const wire::Invitation& invitation, Listener& listener,
                   Output& output)
    : target_(target),
      invitation_(invitation),
      listener_(listener),
      output_(output),
      period_ns_(target.kind == Target::system ? longest_period_ns : first_period_ns) {
  if (target.kind == Target::running) {
    invite(target.pid);
    return;
  }
  system_invitation_.emplace(as_text(invitation));
  look_again(0);
}

std::set<pid_t> Attacher::list_processes() const {
  if (target_.kind == Target::running) return {target_.pid};
  std::set<pid_t> pids;
  for (const std::string& name : list_folder("/proc")) pids.insert(std::atoi(name.c_str()));
  pids.erase(0);
  return pids;
}

void Attacher::invite(pid_t pid) {
  ProcessSeats seats(pid, files_);
  if (!seats.has_runtime()) return;
  has_found_tracepoints_ = true;
  // Where that is refused, a shared /tmp may still serve; if not, the next look will say so.
  listener_.listen_beside(pid);
  for (const std::string& warning : seats.take(invitation_)) output_.warn(warning);
}

void Attacher::invite_if_possible(pid_t pid) {
  try {
    invite(pid);
  } catch (const Error& error) {
    if (error.code() != ESRCH) output_.warn(error.what());
  }
}

uint64_t Attacher::look_again(uint64_t now_ns) {
  if (now_ns < next_look_ns_) return next_look_ns_ - now_ns;
  std::set<pid_t> pids = list_processes();
  // Reading every process's maps takes too long to repeat, so of the whole system only the young are.
  for (const pid_t pid : pids) {
    if (target_.kind == Target::running || !seen_twice_.contains(pid)) invite_if_possible(pid);
  }
  seen_twice_ = std::exchange(seen_once_, std::move(pids));
  next_look_ns_ = now_ns + period_ns_;
  return std::exchange(period_ns_, std::min(2 * period_ns_, longest_period_ns));
}

/// A child that was forked meanwhile turns its tracepoints off itself, at its next event.
void Attacher::detach() {
  if (!std::exchange(is_attached_, false)) return;
  system_invitation_.reset();
  for (const pid_t pid : list_processes()) {
    try {
      ProcessSeats(pid, files_).leave(invitation_);
    } catch (const Error&) {
      // So does a process that has shut us out.
      continue;
    }
  }
}

}  // namespace weft::capture
