/* soak SECONDS: brackets a system call with two events, about a thousand times a second.
 * soak SECONDS EVENTS: emits that many events at once, and then sleeps. */
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include <weft/trace.h>

int main(int count, char** arguments) {
  if (count < 2) return 2;
  const int seconds = atoi(arguments[1]);
  if (count > 2) {
    const int events = atoi(arguments[2]);
    for (int index = 0; index < events; ++index) WEFT_EVENT(soak, filler, (index, index), (events, events));
    return (int)sleep((unsigned)seconds);
  }
  for (const time_t end = time(NULL) + seconds; time(NULL) < end; usleep(1000)) {
    WEFT_EVENT(soak, before);
    syscall(SYS_getpgid, 0);
    WEFT_EVENT(soak, after);
  }
  return 0;
}
