/* A span in code that is built without debug information, or as a library that is then stripped. */

#include <unistd.h>

#include <weft/trace.h>

void library_call(void) {
  WEFT_SPAN(library, call, (id, 1));
  usleep(20000);
}
