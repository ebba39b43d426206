// Work whose profiles and pictures are known. Its first argument says which.

#include <pthread.h>
#include <unistd.h>

#include <cstdlib>
#include <ctime>
#include <string_view>

#include <weft/trace.h>

extern "C" {

[[gnu::noinline]] void allocate(int bytes) { WEFT_EVENT(subject, allocate, (bytes, bytes)); }

[[gnu::noinline]] void recurse(int levels) { levels == 0 ? allocate(1000) : recurse(levels - 1); }

[[gnu::noinline]] void serve() {
  WEFT_SPAN(subject, request, (id, 1));
  for (int count = 0; count < 3; ++count) allocate(10);
  recurse(2);
}

[[gnu::noinline]] void burn() {
  for (const clock_t end = clock() + CLOCKS_PER_SEC / 10; clock() < end;) {
    for (int count = 0; count < 100'000; ++count) __asm__ volatile("");
  }
}

[[gnu::noinline]] void nap(int milliseconds) { usleep(milliseconds * 1000); }
}

int main(int count, char** words) {
  const std::string_view work = count > 1 ? words[1] : "";
  if (work == "allocate") {
    serve();
    allocate(5);
    allocate(-7);
  }
  if (work == "burn") burn();
  if (work == "nap") {
    nap(100);
    WEFT_SPAN(subject, request, (id, 2));
    nap(100);
  }
  if (work == "named") {
    pthread_setname_np(pthread_self(), words[2]);
    WEFT_SPAN(subject, named, (text, words[3]));
    WEFT_MARK(subject, note, "%s", words[3]);
    allocate(1);
  }
  if (work == "many") {
    WEFT_SPAN(subject, batch, (id, 0));
    for (long id = std::strtol(words[2], nullptr, 10); id > 0; --id) {
      WEFT_SPAN(subject, item, (id, id));
      allocate(1);
    }
  }
}
