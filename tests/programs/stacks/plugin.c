__attribute__((noinline)) static int INSIDE(void (*function)(void)) {
  volatile unsigned char padding[FRAME_BYTES];
  padding[0] = 1;
  function();
  return padding[0];
}

int plugin_call(void (*function)(void)) { return INSIDE(function) + 1; }
