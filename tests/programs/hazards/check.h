// Each program in this folder does one thing that a tracer could disturb, inside traced(), and checks the
// result. The tests compile them, with several compilers and options.

#pragma once

#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>
#include <unistd.h>

#define CHECK(condition)                                                  \
  do {                                                                    \
    if (!(condition)) {                                                   \
      fprintf(stderr, "%s:%d: not %s\n", __FILE__, __LINE__, #condition); \
      _exit(1);                                                           \
    }                                                                     \
  } while (0)

// A function that stays one, under its own name.
#ifdef __clang__
#define KEPT __attribute__((noinline, used, disable_tail_calls))
#else
#define KEPT __attribute__((noipa, optimize("no-optimize-sibling-calls")))
#endif
#define BARRIER() __asm__ volatile("" ::: "memory")

#define FUNCTION(name, body)                                                                       \
  __asm__(".text\n.globl " #name "\n.type " #name ",@function\n" #name ":\n" body "\n.size " #name \
          ",.-" #name)

static inline void handle(int signal, void (*handler)(int, siginfo_t*, void*), int flags) {
  struct sigaction action;
  memset(&action, 0, sizeof action);
  action.sa_sigaction = handler;
  action.sa_flags = SA_SIGINFO | flags;
  CHECK(sigaction(signal, &action, NULL) == 0);
}
