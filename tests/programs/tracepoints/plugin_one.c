#include <weft/trace.h>

void enter(int round) { WEFT_EVENT(test, shared, (round, round)); }

__attribute__((destructor)) static void leave(void) { WEFT_EVENT(test, unloading); }
