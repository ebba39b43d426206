// Each function goes wrong in its own way; the first argument picks one. A comment names each line that a
// test looks for.

#include <assert.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define APART __attribute__((noinline))

struct user {
  long id, visits;
  struct user* friend;
  void (*greet)(void);
};
struct session {
  char name[16];
  struct user* user;
  char rest[4096];
};

struct user alice = {7};
struct session session, copies[3];
struct user* volatile shared;
char input[4096];
volatile size_t length = 24;
volatile long sink, numbers[8];

APART void fill_input(void) { memset(input, 'A', length); }   // fill
APART long id_of(struct user* user) { return user->id; }      // use
APART void log_in(struct session* to) { to->user = &alice; }  // log_in

APART void by_strcpy(struct session* to) {
  strcpy(to->name, input);  // strcpy
  sink = 0;
}

APART void by_loop(struct session* to) {
  volatile char* const name = to->name;
  for (size_t at = 0; input[at] != 0; ++at) name[at] = input[at];  // loop
}

APART void by_sprintf(struct session* to) {
  sprintf(to->name, "%s%d", input, 1);  // sprintf
  sink = 0;
}

APART void by_read(struct session* to) {
  int ends[2];
  pipe(ends);
  write(ends[1], input, length);
  sink = read(ends[0], to->name, length);  // read
}

APART void overflow(void (*copy)(struct session*)) {
  fill_input();
  log_in(&session);
  copy(&session);
  sink = id_of(session.user);
}
void overflow_strcpy(void) { overflow(by_strcpy); }
void overflow_loop(void) { overflow(by_loop); }
void overflow_sprintf(void) { overflow(by_sprintf); }
void overflow_read(void) { overflow(by_read); }

void overflow_and_copies(void) {
  fill_input();
  log_in(&session);
  by_strcpy(&session);
  memcpy(&copies[0], &session, length + 8);  // short_copy
  asm volatile("" ::: "memory");
  memcpy(&copies[1], &copies[0], length + 4000);  // long_copy
  asm volatile("" ::: "memory");
  copies[2] = copies[1];  // assignment
  asm volatile("" ::: "memory");
  sink = id_of(copies[2].user);
}

APART struct user* new_user(void) {
  struct user* const user = malloc(sizeof *user);  // malloc
  user->friend = &alice;
  return user;
}

APART void drop(void* block) {
  free(block);  // free
  sink = 0;
}

APART char* reuse(void) {
  char* const text = malloc(sizeof(struct user));
  memset(text, 'B', length);  // reuse
  return text;
}

void use_after_free(void) {
  shared = new_user();
  drop(shared);
  sink = id_of((struct user*)shared->visits);  // stale
}

void use_after_reuse(void) {
  shared = new_user();
  drop(shared);
  sink = (long)reuse();
  sink = id_of(shared->friend);
}

void use_after_unmapping(void) {
  shared = malloc(1 << 20);
  drop(shared);
  sink = id_of(shared);
}

// The block was once freed, but this pointer to it is a new one.
void fresh_pointer(void) {
  drop(new_user());
  shared = (struct user*)reuse();
  sink = id_of(shared->friend);
}

void double_free(void) {
  shared = new_user();
  drop(shared);
  free(shared);  // again
  sink = 0;
}

void heap_header(void) {
  char* volatile first = malloc(24);
  shared = new_user();
  memset(first, 'C', length + 8);  // header
  asm volatile("" ::: "memory");
  drop(shared);
}

APART void smash(void) {
  char buffer[16];
  memcpy(buffer, input, length);  // smash
  asm volatile("" : : "r"(buffer) : "memory");
}

void return_address(void) {
  length = 64;
  fill_input();
  smash();
  sink = 0;
}

void failed_call(void) {
  shared = (struct user*)getenv("NO_SUCH_VARIABLE");  // getenv
  sink = id_of(shared);
}

void failed_fopen(void) {
  FILE* const file = fopen("/no/such/file", "r");  // fopen
  sink = fgetc(file);
}

APART struct user* find(long id) { return id == alice.id ? &alice : NULL; }

void failed_lookup(void) {
  sink = id_of(find(length));  // lookup
}

APART void set_slot(void) { numbers[1] = (long)length << 36; }  // slot

void wild_index(void) {
  set_slot();
  sink = input[numbers[1]];
}

APART void set_greeting(struct user* user) { user->greet = (void (*)(void))length; }  // greeting

void wild_call(void) {
  set_greeting(&alice);
  asm volatile("" ::: "memory");
  alice.greet();  // call
  sink = 0;
}

APART void set_count(void) { numbers[2] = length - 24; }  // count

void division(void) {
  set_count();
  sink = sink / numbers[2];  // divide
}

void assertion(void) {
  set_count();
  assert(numbers[2] != 0);  // assert
}

APART long descend(long depth) {
  volatile char frame[4096];
  frame[0] = 1;
  return descend(depth + 1) + frame[0];
}
void recursion(void) { sink = descend(0); }

void* clear(void* unused) {
  shared = NULL;  // clear
  return unused;
}

void other_thread(void) {
  pthread_t thread;
  shared = &alice;
  pthread_create(&thread, NULL, clear, NULL);
  pthread_join(thread, NULL);
  sink = id_of(shared);
}

// Both threads store between the same two readings of the clock, as no system call or atomic comes between.
// The first rounds get the code translated, which reads the clock too.
enum { ROUNDS = 3 };
volatile int arrivals[2];

void meet(int own) {
  ++arrivals[own];
  // cpuid is slow, so the log does not fill.
  do asm volatile("xor %%eax, %%eax; cpuid" ::: "rax", "rbx", "rcx", "rdx");
  while (arrivals[!own] < arrivals[own]);
}

void* race_to_clear(void* unused) {
  for (int round = 0; round < ROUNDS; ++round) {
    meet(1);
    shared = NULL;  // racer
    meet(1);
  }
  return unused;
}

void race(void) {
  pthread_t thread;
  pthread_create(&thread, NULL, race_to_clear, NULL);
  for (int round = 0; round < ROUNDS; ++round) {
    meet(0);
    shared = NULL;  // rival
    meet(0);
  }
  pthread_join(thread, NULL);
  sink = id_of(shared);
}

void long_ago(void) {
  shared = (struct user*)length;                                               // early
  for (volatile long round = 0; round < 100000; ++round) sink = sink + round;  // round
  sink = id_of(shared);
}

void raise_again(int number) {
  signal(number, SIG_DFL);
  raise(number);
}

void handled(void) {
  signal(SIGSEGV, raise_again);
  overflow_strcpy();
}

// Optimised, this jumps to free.
APART void drop_last(void* block) { free(block); }  // tail

void tail_call(void) {
  shared = new_user();
  drop_last(shared);
  sink = id_of((struct user*)shared->visits);
}

// glibc's calloc ends by jumping to memset.
void zeroed_block(void) {
  shared = calloc(1, 200);  // calloc
  drop(shared);
  sink = id_of((struct user*)shared->visits);
}

void moved_by_realloc(void) {
  shared = new_user();
  sink = (long)new_user();
  sink = (long)realloc(shared, 5000);  // realloc
  sink = id_of((struct user*)shared->id);
}

void write_after_free(void) {
  struct user* const first = new_user();
  shared = new_user();
  drop(first);
  drop(shared);
  *(volatile long*)&shared->id ^= 1;  // poison
  sink = (long)new_user();
  sink = (long)new_user();
}

void failed_search(void) {
  const char* const value = strchr(input, '=') + 1;  // strchr
  sink = atoi(value);
}

void run_off(void) {
  for (volatile char* at = malloc(100);; ++at) *at = 1;  // block
}

APART void set_length(void) { numbers[3] = (unsigned)(length - 25); }  // length

void wild_length(void) {
  set_length();
  memset(input, 0, numbers[3]);
  sink = 0;
}

APART void copy_text(volatile char* to, const char* text) {
  while (*text != 0) *to++ = *text++;  // text
  *to = 0;                             // terminator
}

void terminated(void) {
  log_in(&session);
  copy_text(session.name, "sixteen bytes and more");
  sink = id_of(session.user);
}

// The first instruction jumps over the illegal one.
asm(".text; .balign 16; .type guarded, @function; guarded: jmp 1f; ud2; 1: ret; .size guarded, .-guarded");
void guarded(void);

APART void spoil(void* pointer) { *(volatile char*)pointer += 2; }  // spoil

void call_astray(void) {
  alice.greet = guarded;
  spoil(&alice.greet);
  alice.greet();  // astray
  sink = 0;
}

APART void poke(void* volatile* slot, void* value) { *slot = value; }  // poke

APART void return_astray(void) {
  poke((void**)__builtin_frame_address(0) + 1, (char*)guarded + 2);
  sink = 0;
}

APART void spoil_frame(void) { poke(__builtin_frame_address(0), input + 2048); }

// Only when it is not optimised does this function end by taking its stack pointer from its frame pointer.
void frame_pointer(void) {
  volatile long local = 0;
  spoil_frame();
}

void sound(void) {
  struct session local;
  fill_input();
  log_in(&local);
  shared = new_user();
  set_greeting(shared);
  copies[1].user = local.user;  // keep
  exit(0);
}

int main(int count, char** words) {
#define CASE(name) \
  if (strcmp(words[1], #name) == 0) name();
  // clang-format off
  CASE(overflow_strcpy) CASE(overflow_loop) CASE(overflow_sprintf) CASE(overflow_read) CASE(overflow_and_copies)
  CASE(use_after_free) CASE(use_after_reuse) CASE(use_after_unmapping) CASE(fresh_pointer) CASE(double_free)
  CASE(heap_header) CASE(return_address) CASE(failed_call) CASE(failed_fopen) CASE(failed_lookup) CASE(wild_index)
  CASE(wild_call) CASE(division) CASE(assertion) CASE(recursion) CASE(other_thread) CASE(race) CASE(long_ago)
  CASE(tail_call) CASE(moved_by_realloc) CASE(write_after_free) CASE(failed_search) CASE(run_off) CASE(wild_length)
  CASE(zeroed_block) CASE(terminated) CASE(call_astray) CASE(return_astray) CASE(frame_pointer)
  CASE(handled) CASE(sound)
  return 0;
  // clang-format on
}
