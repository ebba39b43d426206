// A library that calls back into Python.

static volatile int calls;

void relay(void (*callback)(void)) {
  callback();
  ++calls;
}
