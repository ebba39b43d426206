#include "cli/instructions/worker.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <malloc.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <cstring>

#include "base/clock.hpp"
#include "base/error.hpp"
#include "base/packet_socket.hpp"
#include "base/proc.hpp"
#include "itrace/options.hpp"

namespace weft::cli {
namespace {

using Interruption = capture::RecorderSignals::Interruption;

bool await_readable(const std::vector<int>& descriptors, uint64_t longest_ns) {
  std::vector<pollfd> watched;
  watched.reserve(descriptors.size());
  for (const int number : descriptors) watched.push_back({number, POLLIN, 0});
  const timespec timeout = {static_cast<time_t>(longest_ns / 1'000'000'000),
                            static_cast<long>(longest_ns % 1'000'000'000)};
  return ::ppoll(watched.data(), watched.size(), longest_ns == never_ns ? nullptr : &timeout, nullptr) != 0;
}

int run_parent(const capture::RecorderSignals& signals, Descriptor channel, pid_t worker) {
  for (int status = 0;;) {
    await_readable({signals.descriptor(), channel.get()}, never_ns);
    while (const std::optional<Interruption> interruption = signals.take_interruption())
      ::send(channel.get(), &*interruption, sizeof *interruption, MSG_NOSIGNAL);
    const ssize_t size = receive_packet(channel.get(), &status, sizeof status, MSG_DONTWAIT);
    if (size == sizeof status) return status;
    if (size == 0) channel.reset();
    if (::waitpid(worker, &status, WNOHANG) != worker) continue;
    if (WIFEXITED(status)) return WEXITSTATUS(status);
    throw Error(ECHILD, fmt::format("the tracing process, {}, was killed", worker),
                ::strsignal(WTERMSIG(status)), "to end a trace, signal the weft that you started");
  }
}

}  // namespace

int Worker::run(const std::function<int(Worker&)>& work) {
  const capture::RecorderSignals signals;
  int ends[2];
  if (::socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
    throw errno_error(errno, "cannot start tracing", "raise 'ulimit -n'");
  Descriptor parent_end(ends[0]), worker_end(ends[1]);
  const pid_t parent = ::getpid(), pid = ::fork();
  if (pid < 0) throw errno_error(errno, "cannot start tracing", "raise 'ulimit -u', or free some memory");
  if (pid > 0) {
    worker_end.reset();
    return run_parent(signals, std::move(parent_end), pid);
  }
  parent_end.reset();
  ::prctl(PR_SET_NAME, itrace::worker_name);
  // The tables of translated code grow all the time, and the program waits while the heap does.
  for (const int parameter : {M_TOP_PAD, M_MMAP_THRESHOLD}) ::mallopt(parameter, 16 << 20);
  sigset_t stops;
  ::sigemptyset(&stops);
  for (const int signal : {SIGTSTP, SIGTTIN, SIGTTOU}) ::sigaddset(&stops, signal);
  ::sigprocmask(SIG_BLOCK, &stops, nullptr);
  Worker worker(signals, std::move(worker_end), parent);
  return work(worker);
}

void Worker::leave_session() { ::setsid(); }

std::vector<int> Worker::descriptors() const { return {signals_.descriptor(), channel_.get()}; }

bool Worker::wait(uint64_t longest_ns) const { return await_readable(descriptors(), longest_ns); }

std::optional<Interruption> Worker::take_interruption() {
  if (const std::optional<Interruption> own = signals_.take_interruption()) return own;
  if (!channel_) return std::nullopt;
  Interruption passed{};
  const ssize_t size = receive_packet(channel_.get(), &passed, sizeof passed, MSG_DONTWAIT);
  if (size == sizeof passed) return passed;
  if (size < 0 && errno == EAGAIN) return std::nullopt;
  channel_.reset();
  return Interruption{SIGKILL, false};
}

bool Worker::is_parent_stopped() const { return TaskStatus(parent_).text("State").starts_with('T'); }

void Worker::let_parent_exit(int status) {
  const Descriptor nothing(::open("/dev/null", O_RDWR | O_CLOEXEC));
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) ::dup2(nothing.get(), stream);
  ::send(channel_.get(), &status, sizeof status, MSG_NOSIGNAL);
  channel_.reset();
}

}  // namespace weft::cli
