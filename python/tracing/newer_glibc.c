/* The tracepoint library uses three symbols of glibc 2.35 where they exist. Linking to them, even weakly,
 * would keep a wheel from loading under 2.34. So the extension has its own, and looks the real ones up. */
#include <Python.h>
#include <dlfcn.h>
#include <stddef.h>

#pragma GCC visibility push(hidden)
ptrdiff_t own_rseq_offset __asm__("__rseq_offset");
unsigned own_rseq_size __asm__("__rseq_size");
int own_find_object(void* address, void* result) __asm__("_dl_find_object");
#pragma GCC visibility pop

static int (*find_object)(void*, void*);

int own_find_object(void* address, void* result) {
  return find_object != NULL ? find_object(address, result) : -1;
}

/* Nothing reads them before the first event. */
__attribute__((constructor)) static void look_up_newer_symbols(void) {
  const ptrdiff_t* const offset = dlsym(RTLD_DEFAULT, "__rseq_offset");
  const unsigned* const size = dlsym(RTLD_DEFAULT, "__rseq_size");
  if (offset != NULL && size != NULL) {
    own_rseq_offset = *offset;
    own_rseq_size = *size;
  }
  void* const function = dlsym(RTLD_DEFAULT, "_dl_find_object");
  memcpy(&find_object, &function, sizeof function);
  /* A lookup that failed must not look like the loader's error. */
  dlerror();
}
