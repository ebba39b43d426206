// planted_service CAUSE...: serves quick requests, and between them one that is slow for each cause named.
// Whoever ends a wait first makes sure that it has begun, so no cause depends on the scheduler's luck.

#include <arpa/inet.h>
#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <condition_variable>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <fstream>
#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <thread>

#include <weft/trace.h>

// The barrier after each call keeps it from becoming a jump, which would take the caller off the stack.
#define PLANTED(name, ...)                               \
  extern "C" [[gnu::noinline]] void name() {             \
    __VA_ARGS__;                                         \
    std::atomic_signal_fence(std::memory_order_seq_cst); \
  }

namespace {

using namespace std::chrono_literals;

constexpr auto pause_time = 30ms;
std::mutex cache_mutex, store_mutex, mailbox_mutex;
std::condition_variable mailbox_changed;
bool has_mail = false;
std::atomic<bool> is_done;
std::atomic<pid_t> middle_tid;
int descriptor = -1;
int next_id = 0;

void check(bool is_fine, const char* what) {
  if (is_fine) return;
  std::perror(what);
  std::exit(1);
}

void await_call(pid_t tid, long number) {
  for (long current = -1; current != number; std::this_thread::sleep_for(200us)) {
    if (!(std::ifstream("/proc/" + std::to_string(tid) + "/syscall") >> current)) current = -1;
  }
}

[[gnu::always_inline]] inline void burn(std::chrono::milliseconds time) {
  const auto cpu_time = [] {
    timespec now{};
    ::clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return std::chrono::seconds(now.tv_sec) + std::chrono::nanoseconds(now.tv_nsec);
  };
  for (const auto end = cpu_time() + time; cpu_time() < end;) {
    for (int turn = 0; turn < 200'000; ++turn) asm volatile("");
  }
}

/// Returns once the thread has called `ready`.
std::jthread start(const char* name, const std::function<void(const std::function<void()>& ready)>& work) {
  static std::atomic<bool> is_ready;
  is_ready = false;
  std::jthread thread([=] {
    ::pthread_setname_np(::pthread_self(), name);
    work([] { is_ready = true; });
  });
  while (!is_ready) std::this_thread::sleep_for(200us);
  return thread;
}

}  // namespace

PLANTED(lookup_cache, const std::lock_guard lock(cache_mutex))
PLANTED(refresh_cache, std::this_thread::sleep_for(pause_time))
PLANTED(release_cache, cache_mutex.unlock())
PLANTED(read_store, const std::lock_guard lock(store_mutex))
PLANTED(compact_store, burn(pause_time))
PLANTED(back_off, std::this_thread::sleep_for(pause_time))
PLANTED(await_reply, char byte = 0; check(::read(descriptor, &byte, 1) == 1, "read"))
PLANTED(render_report, std::this_thread::sleep_for(pause_time))
PLANTED(await_mail, std::unique_lock lock(mailbox_mutex); mailbox_changed.wait(lock, [] { return has_mail; }))
PLANTED(await_events, epoll_event event{}; check(::epoll_wait(descriptor, &event, 1, -1) == 1, "epoll_wait"))
PLANTED(time_out, epoll_event event{}; ::epoll_wait(descriptor, &event, 1, 30))
PLANTED(dedupe_tags, burn(60ms))
PLANTED(parse_request, burn(2ms))
PLANTED(compact_logs, while (!is_done.load(std::memory_order_relaxed)){})

PLANTED(
    save_journal, static const std::string block(1 << 20, 'x'); for (int turn = 0; turn < 8; ++turn) {
      check(::write(descriptor, block.data(), block.size()) > 0 && ::fsync(descriptor) == 0, "fsync");
    })

PLANTED(
    touch_buffer, constexpr size_t size = size_t{16} << 20; for (int turn = 0; turn < 16; ++turn) {
      auto* const bytes = static_cast<volatile char*>(
          ::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
      ::madvise(const_cast<char*>(bytes), size, MADV_NOHUGEPAGE);
      for (size_t offset = 0; offset < size; offset += 4096) bytes[offset] = 1;
      ::munmap(const_cast<char*>(bytes), size);
    })

extern "C" [[gnu::noinline]] int handle_request(int id, const char* cause, void (*work)()) {
  WEFT_SPAN(svc, request, (id, id), (cause, cause));
  parse_request();
  if (work != nullptr) work();
  return id;
}

namespace {

const char* present_cause = "";

void serve(void (*work)()) {
  next_id = handle_request(next_id + 1, work != nullptr ? present_cause : "none", work);
}

void plant_lock() {
  const auto refresher = start("refresher", [](const auto& ready) {
    cache_mutex.lock();
    ready();
    await_call(::getpid(), SYS_futex);
    refresh_cache();
    release_cache();
  });
  serve(lookup_cache);
}

/// Signals keep interrupting the wait, while the holder does two things.
void plant_pestered_lock() {
  static std::atomic<bool> is_pestering;
  is_pestering = true;
  std::signal(SIGUSR1, [](int) {});
  is_done = false;
  const auto pest = start("pest", [](const auto& ready) {
    for (ready(); !is_done; std::this_thread::sleep_for(3ms)) ::tgkill(::getpid(), ::getpid(), SIGUSR1);
    is_pestering = false;
  });
  const auto refresher = start("refresher", [](const auto& ready) {
    const std::lock_guard lock(cache_mutex);
    ready();
    await_call(::getpid(), SYS_futex);
    compact_store();
    dedupe_tags();
    // A release wakes nobody while a signal has the waiter out of its wait.
    is_done = true;
    while (is_pestering) std::this_thread::sleep_for(200us);
    await_call(::getpid(), SYS_futex);
  });
  serve(lookup_cache);
}

/// Two other threads take turns as fast as they can meanwhile.
void plant_crowded_lock() {
  std::atomic<bool> is_over;
  int there[2], back[2];
  check(::pipe(there) == 0 && ::pipe(back) == 0, "pipe");
  cpu_set_t one;
  CPU_ZERO(&one);
  CPU_SET(::sched_getcpu(), &one);
  const auto start_player = [&](int from, int to) {
    return start("player", [&, from, to](const auto& ready) {
      ::sched_setaffinity(0, sizeof one, &one);
      ready();
      for (char ball = 0; !is_over && ::write(to, &ball, 1) == 1 && ::read(from, &ball, 1) == 1;) continue;
      ::close(to);
    });
  };
  const auto one_player = start_player(there[0], back[1]), other_player = start_player(back[0], there[1]);
  // Their CPU time measures how many turns they have had, however loaded the machine is.
  for (const std::clock_t end = std::clock() + CLOCKS_PER_SEC * 3 / 10; std::clock() < end;)
    std::this_thread::sleep_for(pause_time);
  plant_lock();
  is_over = true;
}

void plant_chain() {
  const auto compactor = start("compactor", [](const auto& ready) {
    const std::lock_guard lock(store_mutex);
    ready();
    await_call(::getpid(), SYS_futex);
    await_call(middle_tid, SYS_futex);
    compact_store();
  });
  const auto refresher = start("refresher", [](const auto& ready) {
    const std::lock_guard lock(cache_mutex);
    middle_tid = ::gettid();
    ready();
    read_store();
  });
  serve(lookup_cache);
}

void plant_pipe() {
  int ends[2];
  check(::pipe(ends) == 0, "pipe");
  if (::fork() == 0) {
    ::pthread_setname_np(::pthread_self(), "renderer");
    await_call(::getppid(), SYS_read);
    render_report();
    ::_exit(::write(ends[1], "x", 1) == 1 ? 0 : 1);
  }
  descriptor = ends[0];
  serve(await_reply);
  ::wait(nullptr);
}

/// The server is told our pid, and answers once we are asleep.
template <class Address>
void ask_server(int family, const Address& address) {
  descriptor = ::socket(family, SOCK_STREAM, 0);
  check(::connect(descriptor, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0, "connect");
  check(::dprintf(descriptor, "%d\n", ::getpid()) > 0, "write");
  serve(await_reply);
}

void plant_tcp() {
  const char* const port = std::getenv("SERVER_PORT");
  check(port != nullptr, "SERVER_PORT");
  ask_server(AF_INET,
             sockaddr_in{AF_INET, htons(static_cast<uint16_t>(std::atoi(port))), {htonl(INADDR_LOOPBACK)}});
}

void plant_disk() {
  descriptor = ::open("journal", O_WRONLY | O_CREAT | O_TRUNC, 0600);
  serve(save_journal);
  ::unlink("journal");
}

void plant_preemption() {
  cpu_set_t all, one;
  ::sched_getaffinity(0, sizeof all, &all);
  CPU_ZERO(&one);
  CPU_SET(::sched_getcpu(), &one);
  ::sched_setaffinity(0, sizeof one, &one);
  is_done = false;
  const auto compactor = start("compactor", [](const auto& ready) {
    ready();
    compact_logs();
  });
  serve(dedupe_tags);
  is_done = true;
  ::sched_setaffinity(0, sizeof all, &all);
}

void post_mail() {
  const std::lock_guard lock(mailbox_mutex);
  has_mail = true;
  mailbox_changed.notify_one();
}

void plant_condition() {
  has_mail = false;
  const auto postman = start("postman", [](const auto& ready) {
    ready();
    await_call(::getpid(), SYS_futex);
    render_report();
    post_mail();
  });
  serve(await_mail);
}

void plant_epoll() {
  descriptor = ::epoll_create1(0);
  const int bell = ::eventfd(0, 0);
  epoll_event event = {.events = EPOLLIN};
  ::epoll_ctl(descriptor, EPOLL_CTL_ADD, bell, &event);
  const auto ringer = start("ringer", [=](const auto& ready) {
    ready();
    await_call(::getpid(), SYS_epoll_wait);
    render_report();
    ::eventfd_write(bell, 1);
  });
  serve(await_events);
}

/// Its timer fires while another thread has the CPU, which is not to be blamed.
void plant_timeout() {
  descriptor = ::epoll_create1(0);
  cpu_set_t one;
  CPU_ZERO(&one);
  CPU_SET(::sched_getcpu(), &one);
  ::sched_setaffinity(0, sizeof one, &one);
  is_done = false;
  const auto bystander = start("bystander", [](const auto& ready) {
    ready();
    compact_logs();
  });
  serve(time_out);
  is_done = true;
}

/// A span that one thread begins and another ends, after a third has done the work.
void plant_handoff() {
  has_mail = false;
  const auto sender = start("sender", [](const auto& ready) {
    middle_tid = ::gettid();
    ready();
    await_mail();
    WEFT_END(svc, delivery, 7);
  });
  await_call(middle_tid, SYS_futex);
  WEFT_BEGIN(svc, delivery, 7, (cause, "handoff"));
  const auto packer = start("packer", [](const auto& ready) {
    ready();
    render_report();
    post_mail();
  });
}

}  // namespace

int main(int count, char** arguments) {
  const std::map<std::string, std::function<void()>> plants = {
      {"lock", plant_lock},
      {"crowded", plant_crowded_lock},
      {"pestered", plant_pestered_lock},
      {"chain", plant_chain},
      {"sleep", [] { serve(back_off); }},
      {"pipe", plant_pipe},
      {"unix", [] { ask_server(AF_UNIX, sockaddr_un{AF_UNIX, "server.socket"}); }},
      {"tcp", plant_tcp},
      {"disk", plant_disk},
      {"faults", [] { serve(touch_buffer); }},
      {"cpu", [] { serve(dedupe_tags); }},
      {"preemption", plant_preemption},
      {"condition", plant_condition},
      {"epoll", plant_epoll},
      {"timeout", plant_timeout},
      {"handoff", plant_handoff},
      {"ready", [] { std::puts("ready"), std::fflush(stdout); }},
      {"input", [] { std::puts("ready"), std::fflush(stdout), std::getchar(); }},
  };
  for (int index = 1; index < count; ++index) {
    for (int quick = 0; quick < 4; ++quick) serve(nullptr);
    present_cause = arguments[index];
    plants.at(present_cause)();
  }
}
