// Events from the places that run before main and after it.
#include <pthread.h>

#include <cstdlib>
#include <thread>

#include <weft/trace.h>

namespace {

void at(const char* place) { WEFT_EVENT(test, at, (place, place)); }

struct Witness {
  const char* place;
  ~Witness() { at(place); }
};

const Witness global = {(at("static constructor"), "static destructor")};

[[gnu::constructor(101)]] void first() { at("first constructor"); }
[[gnu::destructor(101)]] void last() { at("last destructor"); }

}  // namespace

int main() {
  std::atexit([] { at("atexit"); });
  std::thread([] {
    const thread_local Witness local = {"thread-local destructor"};
    pthread_key_t key{};
    ::pthread_key_create(&key, [](void*) { at("key destructor"); });
    ::pthread_setspecific(key, &local);
  }).join();
}
