// A service whose requests are nearly all quick. It obeys lines on its standard input, and answers each with
// "done":
//
//   busy            starts two threads that serve requests as fast as they can pass them to each other
//   paced           the same, with a rest after each, so that any build of the recorder keeps up on a loaded
//   machine wait MS         does nothing serve COUNT     serves quick requests flood COUNT     has that many
//   empty spans sleep MS, cpu MS, lock MS, spin MS
//                   serves one slow request. A lock's holder sleeps or spins, and has done so for a while
//                   already
//   hang            starts a request that never ends
//
// At the end of its input it prints how many requests and jobs it has finished.

#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <functional>
#include <iostream>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include <weft/trace.h>

// The barrier after each call keeps it from becoming a jump, which would take the caller off the stack.
#define PLANTED(signature, ...)                          \
  extern "C" [[gnu::noinline]] void signature {          \
    __VA_ARGS__;                                         \
    std::atomic_signal_fence(std::memory_order_seq_cst); \
  }

namespace {

using Milliseconds = std::chrono::milliseconds;

/// Longer than what is kept before a slow span.
constexpr Milliseconds head_start(100);
std::mutex cache_mutex;
std::atomic<long> request_count, job_count, last_key;
std::atomic<bool> is_ending, is_held;

}  // namespace

#define SPIN_FOR(time)                                                                                      \
  for (const auto end = std::chrono::steady_clock::now() + (time); std::chrono::steady_clock::now() < end;) \
    for (int turn = 0; turn < 100'000; ++turn) asm volatile("")

PLANTED(confirm_payment(Milliseconds time), std::this_thread::sleep_for(time))
PLANTED(count_tags(Milliseconds time), SPIN_FOR(time))
PLANTED(look_up_price(), const std::scoped_lock lock(cache_mutex))
PLANTED(refresh_catalogue(Milliseconds time), std::this_thread::sleep_for(time))
PLANTED(rebuild_index(Milliseconds time), SPIN_FOR(time))

extern "C" [[gnu::noinline]] void handle_request(const char* cause, const std::function<void()>& work) {
  WEFT_SPAN(svc, request, (cause, cause));
  work();
  ++request_count;
}

namespace {

void name_thread(const char* name) { ::pthread_setname_np(::pthread_self(), name); }

void serve_quickly() {
  handle_request("none", [] {
    for (int turn = 0; turn < 2000; ++turn) asm volatile("");
  });
}

/// Each job begins in the client and ends in the worker.
void keep_busy(std::chrono::microseconds rest) {
  int jobs[2], replies[2];
  if (::pipe(jobs) != 0 || ::pipe(replies) != 0) std::abort();
  const std::jthread worker([&] {
    name_thread("worker");
    for (long key = 0; ::read(jobs[0], &key, sizeof key) == sizeof key;) {
      serve_quickly();
      WEFT_END(svc, job, key);
      ++job_count;
      if (::write(replies[1], "", 1) != 1) std::abort();
    }
  });
  name_thread("client");
  while (!is_ending) {
    const long key = ++last_key;
    char reply = 0;
    WEFT_BEGIN(svc, job, key);
    if (::write(jobs[1], &key, sizeof key) != sizeof key || ::read(replies[0], &reply, 1) != 1) std::abort();
    std::this_thread::sleep_for(rest);
  }
  ::close(jobs[1]);
}

void wait_behind(void (*hold)(Milliseconds), const char* cause, Milliseconds time) {
  const std::jthread refresher([&] {
    name_thread("refresher");
    const std::scoped_lock lock(cache_mutex);
    is_held = true;
    hold(head_start + time);
  });
  while (!is_held.exchange(false)) std::this_thread::sleep_for(Milliseconds(1));
  std::this_thread::sleep_for(head_start);
  handle_request(cause, look_up_price);
}

}  // namespace

int main() {
  std::vector<std::jthread> threads;
  for (std::string line; std::getline(std::cin, line); std::cout << "done\n" << std::flush) {
    const std::string order = line.substr(0, line.find(' '));
    const long number = order == line ? 0 : std::stol(line.substr(order.size()));
    const Milliseconds time(number);
    if (order == "busy" || order == "paced")
      threads.emplace_back(keep_busy, std::chrono::microseconds(order == "busy" ? 0 : 250));
    if (order == "wait") std::this_thread::sleep_for(time);
    for (long count = 0; order == "serve" && count < number; ++count) serve_quickly();
    for (long count = 0; order == "flood" && count < number; ++count) {
      WEFT_SPAN(svc, step);
    }
    if (order == "sleep") handle_request("sleep", [&] { confirm_payment(time); });
    if (order == "cpu") handle_request("cpu", [&] { count_tags(time); });
    if (order == "lock") wait_behind(refresh_catalogue, "lock", time);
    if (order == "spin") wait_behind(rebuild_index, "spin", time);
    if (order == "hang")
      std::thread([] { handle_request("hang", [] { confirm_payment(std::chrono::hours(1)); }); }).detach();
  }
  is_ending = true;
  threads.clear();
  std::printf("%ld %ld\n", request_count.load(), job_count.load());
}
