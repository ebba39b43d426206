// Passes strings of each length that it is given to a function, a USDT probe and the kernel.

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/mount.h>

__attribute__((noipa)) const char* query(const char* sql, const char* user, const char* again, int number) {
  __asm__ volatile(
      "1: nop; .pushsection .note.stapsdt, \"\", @note; .balign 4; .long 8, 3f - 2f, 3; .asciz \"stapsdt\";"
      "2: .quad 1b, 0, 0; .asciz \"db\", \"query\", \"8@%0 8@%1 -4@%2\"; 3: .balign 4; .popsection"
      :
      : "r"(sql), "r"(user), "r"(number));
  return again;
}

int main(int count, char** words) {
  // Each string ends where readable memory does.
  const size_t room = 1 << 20;
  char* const end =
      (char*)mmap(0, room + 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) + room;
  munmap(end, 4096);
  char user[] = "alice";
  for (int index = 1; index < count; ++index) {
    const int length = atoi(words[index]);
    char* const text = length < 0 ? NULL : memset(end - length - 1, 'x', length);
    query(text, user, text, length);
    // There is no such type of file system, so this mounts nothing.
    if (mount(text, text, user, 0, NULL) == 0) return 1;
  }
  return 0;
}
