// Makes every kind of blocking call that an interruption could change, each on a thread of its own, and
// checks their results and lengths.
//
//   waits ignored    each is sent a signal that it ignores, again and again
//   waits handled    each is sent one that has a handler, and must be cut short as it is natively
//   waits quiet      prints "ready", waits for a line, and prints "waiting" once all have begun
#include <errno.h>
#include <fcntl.h>
#include <linux/aio_abi.h>
#include <poll.h>
#include <pthread.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <termios.h>
#include <time.h>

#include "../hazards/check.h"

enum { timeout_ms = 3000, slack_ms = 1000, total_bytes = 3 << 20, first_bytes = 1000 };
static const struct timespec timeout = {timeout_ms / 1000, 0};
static unsigned char* sent;
static int is_handled;
static pthread_barrier_t all_ready;
static volatile int have_begun;

static long now_ms(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static long begin(void) {
  pthread_barrier_wait(&all_ready);
  return now_ms();
}

#define CHECK_TIMEOUT(call, has_timed_out)                                \
  do {                                                                    \
    const long begin_ms = begin();                                        \
    const long result = (call);                                           \
    const long taken_ms = now_ms() - begin_ms;                            \
    CHECK(is_handled ? result == -1 && errno == EINTR : (has_timed_out)); \
    CHECK(is_handled || taken_ms >= timeout_ms - 20);                     \
    CHECK(taken_ms < timeout_ms + slack_ms);                              \
  } while (0)

static void wait_for_epoll(void) {
  struct epoll_event event;
  const int poller = epoll_create1(0);
  CHECK_TIMEOUT(epoll_wait(poller, &event, 1, timeout_ms), result == 0);
}

static void wait_for_epoll_with_mask(void) {
  struct epoll_event event;
  const int poller = epoll_create1(0);
  sigset_t mask;
  sigemptyset(&mask);
  sigaddset(&mask, SIGUSR2);
  CHECK_TIMEOUT(epoll_pwait(poller, &event, 1, timeout_ms, &mask), result == 0);
  CHECK(sigprocmask(SIG_SETMASK, NULL, &mask) == 0 && !sigismember(&mask, SIGUSR2));
}

static void wait_for_signal(void) {
  sigset_t none;
  sigemptyset(&none);
  CHECK_TIMEOUT(sigtimedwait(&none, NULL, &timeout), result == -1 && errno == EAGAIN);
}

static void wait_for_terminal(void) {
  const int master = posix_openpt(O_RDWR | O_NOCTTY);
  CHECK(unlockpt(master) == 0);
  const int terminal = ioctl(master, TIOCGPTPEER, O_RDWR | O_NOCTTY);
  struct termios settings = {.c_cc = {[VTIME] = timeout_ms / 100}};
  CHECK(tcsetattr(terminal, TCSANOW, &settings) == 0);
  char letter;
  CHECK_TIMEOUT(read(terminal, &letter, 1), result == 0);
}

static void wait_for_socket(void) {
  int ends[2];
  const struct timeval limit = {timeout_ms / 1000, 0};
  CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0 &&
        setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit) == 0);
  char letter;
  CHECK_TIMEOUT(read(ends[0], &letter, 1), result == -1 && errno == EAGAIN);
}

static void be_late(void) {
  while (!have_begun) usleep(10000);
  sleep(timeout_ms / 1000);
}

static void* read_slowly(void* end) {
  be_late();
  unsigned char buffer[1 << 16];
  long count = 0;
  for (long size; (size = read((int)(long)end, buffer, sizeof buffer)) > 0; count += size)
    CHECK(count + size <= total_bytes && memcmp(buffer, sent + count, size) == 0);
  return (void*)count;
}

static void check_sending(int is_pipe, long (*send_all)(int)) {
  int ends[2];
  CHECK((is_pipe ? pipe(ends) : socketpair(AF_UNIX, SOCK_STREAM, 0, ends)) == 0);
  pthread_t reader;
  pthread_create(&reader, NULL, read_slowly, (void*)(long)ends[0]);
  begin();
  const long count = send_all(ends[1]);
  CHECK(is_handled ? count > 0 && count < total_bytes : count == total_bytes);
  close(ends[1]);
  void* read_count;
  CHECK(pthread_join(reader, &read_count) == 0 && (long)read_count == count);
}

#define PARTS                                                        \
  {                                                                  \
    {sent, first_bytes}, {NULL, 0}, {sent + first_bytes, 1 << 20}, { \
      sent + first_bytes + (1 << 20), (2 << 20) - first_bytes        \
    }                                                                \
  }

static long by_write(int end) { return write(end, sent, total_bytes); }
static long by_writev(int end) { return writev(end, (struct iovec[])PARTS, 4); }
static long by_pwritev2(int end) { return pwritev2(end, (struct iovec[])PARTS, 4, -1, 0); }
static long by_sendmsg(int end) {
  return sendmsg(end, &(struct msghdr){.msg_iov = (struct iovec[])PARTS, .msg_iovlen = 4}, 0);
}
static long by_sendfile(int end) {
  const int file = memfd_create("sent", 0);
  off_t offset = 0;
  CHECK(write(file, sent, total_bytes) == total_bytes);
  return sendfile(end, file, &offset, total_bytes);
}

static void write_to_pipe(void) { check_sending(1, by_write); }
static void write_parts_to_pipe(void) { check_sending(1, by_writev); }
static void write_parts_with_flags(void) { check_sending(1, by_pwritev2); }
static void send_message(void) { check_sending(0, by_sendmsg); }
static void send_file(void) { check_sending(0, by_sendfile); }

static void* write_late(void* end) {
  be_late();
  CHECK(write((int)(long)end, sent + first_bytes, first_bytes) == first_bytes);
  return NULL;
}

/// Writes `first_bytes` now, and as many again after the signals.
static void write_in_two_parts(int end) {
  CHECK(write(end, sent, first_bytes) == first_bytes);
  pthread_t writer;
  pthread_create(&writer, NULL, write_late, (void*)(long)end);
}

static void receive_all(void) {
  int ends[2];
  CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
  write_in_two_parts(ends[1]);
  begin();
  unsigned char buffer[2 * first_bytes];
  const long count =
      recvmsg(ends[0], &(struct msghdr){.msg_iov = &(struct iovec){buffer, sizeof buffer}, .msg_iovlen = 1},
              MSG_WAITALL);
  CHECK(count == (is_handled ? first_bytes : sizeof buffer) && memcmp(buffer, sent, count) == 0);
}

static void receive_to_low_water_mark(void) {
  int ends[2];
  const int mark = 2 * first_bytes;
  CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0 &&
        setsockopt(ends[0], SOL_SOCKET, SO_RCVLOWAT, &mark, sizeof mark) == 0);
  write_in_two_parts(ends[1]);
  begin();
  unsigned char buffer[3 * first_bytes];
  const long count = read(ends[0], buffer, sizeof buffer);
  CHECK(count == (is_handled ? first_bytes : mark) && memcmp(buffer, sent, count) == 0);
}

static void read_minimum_from_terminal(void) {
  enum { minimum = 40, left_over = 10, step = 30 };
  const int master = posix_openpt(O_RDWR | O_NOCTTY);
  CHECK(unlockpt(master) == 0);
  const int terminal = ioctl(master, TIOCGPTPEER, O_RDWR | O_NOCTTY);
  CHECK(tcsetattr(terminal, TCSANOW, &(struct termios){.c_cc = {[VMIN] = minimum}}) == 0);
  write_in_two_parts(master);
  unsigned char buffer[first_bytes];
  for (int left = first_bytes - left_over; left > 0; left -= step)
    CHECK(read(terminal, buffer, step) == step);
  begin();
  const long count = read(terminal, buffer, minimum);
  CHECK(count == (is_handled ? left_over : minimum));
  CHECK(memcmp(buffer, sent + first_bytes - left_over, count) == 0);
}

static void receive_datagrams(void) {
  int ends[2];
  CHECK(socketpair(AF_UNIX, SOCK_DGRAM, 0, ends) == 0);
  write_in_two_parts(ends[1]);
  begin();
  unsigned char buffer[2 * first_bytes];
  struct iovec parts[] = {{buffer, first_bytes}, {buffer + first_bytes, first_bytes}};
  struct mmsghdr messages[] = {{{.msg_iov = &parts[0], .msg_iovlen = 1}},
                               {{.msg_iov = &parts[1], .msg_iovlen = 1}}};
  const long count = recvmmsg(ends[0], messages, 2, 0, NULL);
  CHECK(count == (is_handled ? 1 : 2) && memcmp(buffer, sent, count * first_bytes) == 0);
}

static void send_datagrams(void) {
  enum { datagram_bytes = 1 << 16, datagram_count = total_bytes / datagram_bytes };
  int ends[2];
  CHECK(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends) == 0);
  struct iovec parts[datagram_count];
  struct mmsghdr messages[datagram_count];
  for (int index = 0; index < datagram_count; ++index) {
    parts[index] = (struct iovec){sent + index * datagram_bytes, datagram_bytes};
    messages[index] = (struct mmsghdr){{.msg_iov = &parts[index], .msg_iovlen = 1}};
  }
  pthread_t reader;
  pthread_create(&reader, NULL, read_slowly, (void*)(long)ends[0]);
  begin();
  const long count = sendmmsg(ends[1], messages, datagram_count, 0);
  CHECK(is_handled ? count > 0 && count < datagram_count : count == datagram_count);
  close(ends[1]);
  void* read_count;
  CHECK(pthread_join(reader, &read_count) == 0 && (long)read_count == count * datagram_bytes);
}

/// It asks for more than the pipe holds, and must not wait for the rest.
static void splice_to_socket(void) {
  enum { pipe_bytes = 1 << 19 };
  int source[2], ends[2];
  CHECK(pipe(source) == 0 && fcntl(source[1], F_SETPIPE_SZ, pipe_bytes) == pipe_bytes);
  CHECK(write(source[1], sent, pipe_bytes) == pipe_bytes && socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
  CHECK(setsockopt(ends[1], SOL_SOCKET, SO_SNDBUF, &(int){1 << 16}, sizeof(int)) == 0);
  pthread_t reader;
  pthread_create(&reader, NULL, read_slowly, (void*)(long)ends[0]);
  begin();
  const long count = splice(source[0], NULL, ends[1], NULL, total_bytes, 0);
  CHECK(is_handled ? count > 0 && count < pipe_bytes : count == pipe_bytes);
  close(ends[1]);
  void* read_count;
  CHECK(pthread_join(reader, &read_count) == 0 && (long)read_count == count);
}

/// One of its two requests is complete at once, and the other after the signals.
static void wait_for_completions(void) {
  int ends[2];
  aio_context_t context = 0;
  CHECK(pipe(ends) == 0 && syscall(SYS_io_setup, 2, &context) == 0);
  struct iocb requests[] = {
      {.aio_data = 1, .aio_lio_opcode = IOCB_CMD_POLL, .aio_fildes = ends[1], .aio_buf = POLLOUT},
      {.aio_data = 2, .aio_lio_opcode = IOCB_CMD_POLL, .aio_fildes = ends[0], .aio_buf = POLLIN}};
  CHECK(syscall(SYS_io_submit, context, 2, (struct iocb*[]){&requests[0], &requests[1]}) == 2);
  pthread_t writer;
  pthread_create(&writer, NULL, write_late, (void*)(long)ends[1]);
  begin();
  struct io_event events[3];
  const long count = syscall(SYS_io_getevents, context, 2, 3, events, NULL);
  CHECK(count == (is_handled ? 1 : 2) && events[0].data == 1 && events[count - 1].data == count);
}

/// A write that is short by its nature must not be made again.
static void fill_pipe(void) {
  int ends[2];
  CHECK(pipe2(ends, O_NONBLOCK) == 0 && write(ends[1], sent, total_bytes) == fcntl(ends[1], F_GETPIPE_SZ));
  begin();
}

static void (*const waits[])(void) = {
    wait_for_epoll,
    wait_for_epoll_with_mask,
    wait_for_signal,
    wait_for_terminal,
    wait_for_socket,
    wait_for_completions,
    fill_pipe,
    write_to_pipe,
    write_parts_to_pipe,
    write_parts_with_flags,
    send_file,
    splice_to_socket,
    receive_to_low_water_mark,
    read_minimum_from_terminal,
#ifdef __x86_64__  // A 32-bit C library makes these through socketcall.
    send_message,
    send_datagrams,
    receive_all,
    receive_datagrams,
#endif
};
enum { wait_count = sizeof waits / sizeof *waits };

KEPT void traced(void (*volatile wait)(void)) { wait(); }
KEPT void afterwards(void) { BARRIER(); }

static void* run(void* wait) {
  traced(wait);
  return NULL;
}

static void on_signal(int signal, siginfo_t* info, void* context) {}

int main(int count, char** arguments) {
  const int is_quiet = strcmp(arguments[1], "quiet") == 0;
  is_handled = strcmp(arguments[1], "handled") == 0;
  sent = malloc(total_bytes);
  for (int index = 0; index < total_bytes; ++index) sent[index] = index % 251;
  handle(SIGUSR1, on_signal, 0);
  signal(SIGHUP, SIG_IGN);
  setvbuf(stdout, NULL, _IOLBF, 0);
  if (is_quiet) CHECK(puts("ready") > 0 && getchar() == '\n');

  pthread_barrier_init(&all_ready, NULL, wait_count + 1);
  pthread_t threads[wait_count];
  for (int index = 0; index < wait_count; ++index) pthread_create(&threads[index], NULL, run, waits[index]);
  begin();
  have_begun = 1;
  puts("waiting");
  // The first comes late, so that a timeout which began again there would show.
  usleep((slack_ms + 300) * 1000);
  for (int round = 0; round < 8 && !is_quiet; ++round) {
    const int signal = is_handled && round == 2 ? SIGUSR1 : round % 2 == 0 ? SIGWINCH : SIGHUP;
    for (int index = 0; index < wait_count; ++index) pthread_kill(threads[index], signal);
    usleep(100000);
  }
  for (int index = 0; index < wait_count; ++index) pthread_join(threads[index], NULL);
  afterwards();
}
