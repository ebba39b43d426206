/* Makes the same system calls on every run, in an empty folder.
 *
 *   syscall_subject flags    calls with flags and constants of every kind, between two calls of getppid
 *   syscall_subject files    reads through descriptors that are copied, reused and inherited; each has a size
 * of its own */

#define _GNU_SOURCE
#include <fcntl.h>
#include <linux/futex.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

/* The kernel sees every argument as it is written here, and no result need be used. */
#define CALL(name, ...) call(SYS_##name, (long[6]){__VA_ARGS__})
#define TEXT(text) ((long)(text))

static long call(long number, const long* words) {
  return syscall(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}

static char buffer[64];

/* strace would show what a good pointer leads to. */
static const long bad = 8;

static void use_files(void) {
  CALL(umask, 022);
  CALL(mkdir, TEXT("d"), 0750);
  const long file = CALL(openat, AT_FDCWD, TEXT("d/caf\303\251 \"1\""),
                         O_RDWR | O_CREAT | O_EXCL | O_APPEND | O_CLOEXEC, 0640);
  const long folder = CALL(open, TEXT("d"), O_RDONLY | O_DIRECTORY | O_NONBLOCK | O_NOFOLLOW);
  CALL(openat, folder, TEXT("a/path/that/is/longer/than/the/kernel/copies/unless/it/is/asked/for/more"),
       O_WRONLY | O_SYNC);
  CALL(write, file, TEXT("tab\t\0001\177"), 7);
  CALL(pwrite64, file, TEXT("more than thirty-two bytes of plain text"), 40, 1L << 20);
  CALL(write, file, TEXT(""), 0);
  CALL(lseek, file, -3, SEEK_END);
  CALL(read, -1, bad, 10);
  CALL(access, TEXT("d"), R_OK | X_OK);
  CALL(faccessat2, folder, TEXT("none"), F_OK, AT_EACCESS);
  CALL(newfstatat, AT_FDCWD, TEXT("none"), bad, AT_SYMLINK_NOFOLLOW);
  CALL(statx, folder, TEXT("none"), AT_NO_AUTOMOUNT, STATX_MODE | STATX_SIZE, bad);
  CALL(fstat, 99, bad);
  CALL(symlinkat, TEXT("target"), folder, TEXT("link"));
  CALL(renameat2, folder, TEXT("link"), AT_FDCWD, TEXT("d"), RENAME_NOREPLACE);
  CALL(unlinkat, AT_FDCWD, TEXT("d"), AT_REMOVEDIR);
  CALL(fchmod, file, 0600);
  CALL(fchown, file, -1, -1);
  CALL(flock, file, LOCK_EX | LOCK_NB);
  CALL(fcntl, file, F_GETFD);
  CALL(fcntl, file, F_GETFL);
  CALL(fcntl, folder, F_SETFD, FD_CLOEXEC);
  CALL(fcntl, file, F_SETFL, O_NONBLOCK);
  CALL(fcntl, file, F_DUPFD_CLOEXEC, 20);
  CALL(dup3, file, 21, O_CLOEXEC);
  CALL(ioctl, file, TCGETS, bad);
  CALL(fadvise64, file, 0, 0, POSIX_FADV_SEQUENTIAL);
  CALL(ftruncate, file, 5);
}

static void use_the_rest(void) {
  const long memory = CALL(mmap, 0x10000000, 8192, PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED_NOREPLACE, -1, 0);
  CALL(futex, memory, FUTEX_WAKE_PRIVATE, 1);
  CALL(futex, memory, FUTEX_WAIT_BITSET_PRIVATE | FUTEX_CLOCK_REALTIME, 5, 0, 0, FUTEX_BITSET_MATCH_ANY);
  CALL(madvise, memory, 4096, MADV_DONTNEED);
  CALL(mprotect, memory, 4096, PROT_NONE);
  CALL(mremap, memory, 8192, 4096, MREMAP_MAYMOVE);
  CALL(munmap, memory, 8192);
  const long socket = CALL(socket, AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, IPPROTO_TCP);
  CALL(setsockopt, socket, SOL_TCP, TCP_NODELAY, 0, 4);
  CALL(recvfrom, socket, bad, 1, MSG_PEEK | MSG_DONTWAIT, 0, 0);
  CALL(shutdown, socket, SHUT_WR);
  CALL(epoll_ctl, CALL(epoll_create1, EPOLL_CLOEXEC), EPOLL_CTL_DEL, socket, 0);
  CALL(eventfd2, 3, EFD_CLOEXEC | EFD_NONBLOCK);
  CALL(wait4, -1, 0, WNOHANG | __WALL, 0);
  CALL(kill, 0x7fffffff, SIGTERM);
  CALL(rt_sigaction, SIGRTMAX, 0, 0, 8);
  CALL(rt_sigprocmask, SIG_UNBLOCK, 0, 0, 8);
  CALL(prlimit64, 0, RLIMIT_NOFILE, 0, 0);
  CALL(clock_nanosleep, CLOCK_MONOTONIC, TIMER_ABSTIME, 0, 0);
}

static void read_bytes(long descriptor, long count) { CALL(read, descriptor, TEXT(buffer), count); }

static void pass_descriptors(const char* program) {
  CALL(dup2, CALL(open, TEXT("kept"), O_RDONLY | O_CREAT, 0600), 10);
  CALL(dup3, CALL(open, TEXT("closed at exec"), O_RDONLY | O_CREAT, 0600), 11, O_CLOEXEC);
  const long reused = CALL(open, TEXT("reused"), O_RDONLY | O_CREAT, 0600);
  read_bytes(reused, 1);
  CALL(close, reused);
  read_bytes(CALL(eventfd2, 1, 0), 2);
  if (fork() == 0) {
    read_bytes(11, 3);
    execl(program, program, "child", NULL);
    _exit(1);
  }
  wait(NULL);
  read_bytes(11, 6);
}

int main(int count, char** arguments) {
  const char* const mode = count == 2 ? arguments[1] : "";
  if (strcmp(mode, "flags") == 0) {
    /* Whatever it has inherited would change the numbers of its own descriptors. */
    CALL(close_range, 3, ~0U, 0);
    getppid();
    use_files();
    use_the_rest();
    getppid();
  } else if (strcmp(mode, "files") == 0) {
    pass_descriptors(arguments[0]);
  } else {
    read_bytes(10, 4);
    read_bytes(11, 5);
    CALL(close, 11);
  }
  return 0;
}
