// Stands in for the `./server` of the manual's commands. With an argument, it serves until its input ends.

#include <poll.h>
#include <unistd.h>

#include <cstdlib>

#include <weft/trace.h>

extern "C" [[gnu::noinline]] int parse_header(const char* text) {
  return text[0] == 'G' ? std::atoi(text + 4) : 0;
}

namespace shop {

[[gnu::noinline]] void checkout(int id) {
  WEFT_SPAN(shop, checkout, (id, id));
  WEFT_EVENT(shop, order, (id, id), (item, "tea"), (price, 3 * id));
  for (volatile int spent = 0; spent < 1'000'000;) spent = spent + 1;
  if (id % 10 == 0) ::usleep(15'000);
}

}  // namespace shop

int main(int count, char**) {
  if (::write(STDOUT_FILENO, "serving\n", 8) < 0) return 1;
  WEFT_EVENT(shop, config, (workers, 1));
  pollfd input = {STDIN_FILENO, POLLIN, 0};
  for (int id = 1; count > 1 ? ::poll(&input, 1, 10) == 0 : id <= 30; ++id) {
    if (parse_header(id % 2 == 1 ? "GET 1" : "PUT") >= 0) shop::checkout(id);
  }
}
