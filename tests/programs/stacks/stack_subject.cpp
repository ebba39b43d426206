// Reaches mark() by the route that its first argument names. A mark is a tracepoint, and lseek(-1).

#include <dlfcn.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <string>
#include <thread>

#include <weft/trace.h>

volatile int sink = 0;

// Each function does something after its call, which so is no tail call.
extern "C" {

[[gnu::noinline]] void mark() {
  WEFT_EVENT(subject, mark, (tag, 1));
  sink = static_cast<int>(lseek(-1, 0, SEEK_SET));
}

[[gnu::noinline]] void descend(int levels) {
  levels == 1 ? mark() : descend(levels - 1);
  sink = 0;
}

[[gnu::noinline]] void with_large_frame() {
  volatile unsigned char padding[20'000];
  for (volatile unsigned char& letter : padding) letter = 0;
  mark();
  sink = padding[0];
}

[[gnu::noinline]] void with_untouched_frame() {
  volatile unsigned char padding[20'000];
  padding[0] = 0;
  for (int round = 0; round < 2; ++round) {
    mark();
    std::getchar();
  }
  sink = padding[0];
}

[[gnu::noinline]] int compare(const void* /*left*/, const void* /*right*/) {
  mark();
  return 0;
}

[[gnu::noinline]] void on_signal(int /*signal*/) {
  mark();
  _exit(0);
}

// The signal finds it at its very first instruction.
[[gnu::naked, gnu::noinline]] void illegal() { __asm__("ud2"); }

[[gnu::noinline]] void read_clock(long milliseconds) {
  while (clock() < milliseconds * CLOCKS_PER_SEC / 1000) {
    timespec now{};
    for (int count = 0; count < 1000; ++count) clock_gettime(CLOCK_MONOTONIC, &now);
  }
}
}

namespace shop {

[[gnu::always_inline]] inline void inlined() {
  mark();  // The inlined call.
  sink = 0;
}

[[gnu::noinline]] int checkout(int count) {
  inlined();  // The outer call.
  return count + sink;
}

}  // namespace shop

namespace {

void call_plugin(const char* path) {
  void* const plugin = dlopen(path, RTLD_NOW);
  if (plugin == nullptr) std::exit(1);
  void* const function = dlsym(plugin, "plugin_call");
  std::printf("%p\n", function);
  reinterpret_cast<int (*)(void (*)())>(function)(mark);
  dlclose(plugin);
}

void call_made_code() {
  // push %rbp; mov %rsp, %rbp; call *%rdi; pop %rbp; ret
  const unsigned char code[] = {0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0x5d, 0xc3};
  void* const memory = mmap(nullptr, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  std::memcpy(memory, code, sizeof code);
  mprotect(memory, 4096, PROT_READ | PROT_EXEC);
  FILE* const map = std::fopen(("/tmp/perf-" + std::to_string(getpid()) + ".map").c_str(), "w");
  std::fprintf(map, "%lx %zx made at run time\n", reinterpret_cast<unsigned long>(memory), sizeof code);
  std::fclose(map);
  reinterpret_cast<void (*)(void (*)())>(memory)(mark);
}

/// Faults in 100 pages between marks, each time on the next CPU.
void touch_pages() {
  cpu_set_t allowed;
  sched_getaffinity(0, sizeof allowed, &allowed);
  for (int round = 0, cpu = 0; round < 6; ++round) {
    auto* const memory = static_cast<volatile char*>(
        mmap(nullptr, 100 << 12, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    for (int page = 0; page < 100; ++page) memory[page << 12] = 1;
    do cpu = (cpu + 1) % CPU_SETSIZE;
    while (!CPU_ISSET(cpu, &allowed));
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(cpu, &one);
    sched_setaffinity(0, sizeof one, &one);
    mark();
  }
}

/// Marks while the recorder is stopped.
void flood(int count) {
  kill(getppid(), SIGSTOP);
  for (int index = 0; index < count; ++index) mark();
  kill(getppid(), SIGCONT);
}

/// An early thread and a late one each mark, once there is input.
void await_input() {
  std::thread early([] {
    std::puts("ready");
    std::fflush(stdout);
    std::getchar();
    descend(1);
  });
  early.join();
  std::thread([] { descend(2); }).join();
}

}  // namespace

int main(int count, char** words) {
  const std::string route = count > 1 ? words[1] : "";
  const int number = count > 2 ? static_cast<int>(std::strtol(words[2], nullptr, 10)) : 1;
  int pair[2] = {};
  if (route == "deep") descend(number);
  if (route == "large") with_large_frame();
  if (route == "untouched") std::thread(with_untouched_frame).join();
  if (route == "inlined") sink = shop::checkout(number);
  if (route == "thread")
    std::thread([&] {
      std::qsort(pair, 2, sizeof(int), compare);
      sink = 0;
    }).join();
  if (route == "signal") {
    std::signal(SIGILL, on_signal);
    illegal();
  }
  for (int index = 2; route == "plugins" && index < count; ++index) call_plugin(words[index]);
  if (route == "made") call_made_code();
  if (route == "clock") read_clock(number);
  if (route == "pages") touch_pages();
  if (route == "flood") flood(number);
  if (route == "await") await_input();
  if (route == "linger") {
    descend(1);
    std::getchar();
  }
  if (route == "fork") {
    if (fork() == 0) {
      descend(1);
      execv(words[2], words + 2);
    }
    wait(nullptr);
    descend(2);
  }
  return 0;
}
