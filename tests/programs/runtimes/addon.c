// A native addon for Node, which sleeps as it is loaded.

#include <unistd.h>

void* napi_register_module_v1(void* environment, void* exports) {
  (void)environment;
  usleep(200000);
  return exports;
}
