#pragma once

// The recorded threads' reads and writes on connections, with a copy of their bytes for the recorder's
// parsers. The tracepoints give only a length, so the bytes are found through the system call's registers.

#include "capture/bpf/programs/connections.h"
#include "capture/bpf/programs/event_ring.h"
#include "capture/bpf/programs/goroutines.h"
#include "capture/bpf/programs/python_tasks.h"

enum {
  /// So much of every buffer is copied. More is taken from a budget of 60 MB a second for each CPU.
  HEAD_BYTES = 1024,
  /// Of a longer buffer, once the ring is so full that a large body could crowd out other events.
  CROWDED_HEAD_BYTES = 64,
  PAYLOAD_BYTE_PRICE_NS = 16,
  PAYLOAD_CREDIT_NS = 250 * 1000 * 1000,
  /// The rest of a longer vector is counted, and not copied.
  MOST_BUFFERS = 256,
  /// The recorder may forget a connection that has been idle for this long.
  DESCRIPTION_PERIOD_NS = 1000 * 1000 * 1000,
  /// The task that writes a reply is not looked for if its request was read less than this ago.
  BRIEF_REPLY_NS = 2 * 1000 * 1000,
};

struct user_buffer {
  __u64 address, size;
};

/// What is left to copy of a system call.
struct transfer {
  struct socket_record* call;
  __u32* sequence;
  __u64 vector;
  __u64 left_bytes;
};

/// A copy of `call` in the ring, with room for that many bytes after it; as reserve().
static __always_inline struct socket_record* reserve_call(const struct socket_record* call, __u64 size,
                                                          __u64* stamp) {
  struct cpu_state* const cpu = this_cpu();
  struct socket_record* const record = cpu ? reserve(cpu, sizeof *record + size, INTERRUPTS_ON, stamp) : 0;
  if (!record) return 0;
  *record = *call;
  record->header.lost_count = cpu->lost_count;
  return record;
}

/// How much to copy of a buffer that is longer than a head.
static __always_inline __u64 affordable_bytes(__u64 size, __u64 now_ns) {
  struct cpu_state* const cpu = this_cpu();
  struct event_ring* const ring = this_ring();
  if (!cpu || !ring) return HEAD_BYTES;
  const __u64 used = ring->head - ring->tail;
  if (used > settings.ring_bytes / 8 * 5) return CROWDED_HEAD_BYTES;
  const __u64 spent_until_ns = cpu->payload_spent_until_ns > now_ns ? cpu->payload_spent_until_ns : now_ns;
  if (spent_until_ns - now_ns > PAYLOAD_CREDIT_NS || used + size > settings.ring_bytes / 2) return HEAD_BYTES;
  cpu->payload_spent_until_ns = spent_until_ns + size * PAYLOAD_BYTE_PRICE_NS;
  return size;
}

/// Sends a record for one buffer. With no address, its bytes are only counted. This and the next are global,
/// to be verified once.
__noinline int send_buffer(struct socket_record* call, __u32* sequence, __u64 address, __u64 size) {
  if (!call || !sequence) return 0;
  call->size = (__u32)size;
  // Two threads that race here make a gap, which is right, as their bytes may have crossed.
  call->sequence = (__u16)(*sequence)++;
  __u64 copied = address == 0 ? 0 : size < WEFT_PAYLOAD_BYTES ? size : WEFT_PAYLOAD_BYTES;
  if (copied > HEAD_BYTES) copied = affordable_bytes(copied, call->header.time_ns);
  __u64 stamp = 0;
  struct socket_record* const record = reserve_call(call, copied, &stamp);
  call->idle_ns = 0;
  if (!record) return 0;
  barrier_var(copied);
  if (copied > WEFT_PAYLOAD_BYTES ||
      (copied != 0 && bpf_probe_read_user(record + 1, (__u32)copied, (void*)address) != 0))
    record->header.flags |= SOCKET_LACKS_BYTES;
  submit(record, stamp);
  return 0;
}

/// Returns whether the recorder will get them.
__noinline int send_endpoints(struct socket_record* call) {
  __u64 stamp = 0;
  struct socket_record* const record = call ? reserve_call(call, sizeof(struct endpoints), &stamp) : 0;
  if (!record) return false;
  record->header.kind = RECORD_ENDPOINTS;
  struct sock* const sock = (struct sock*)record->socket;
  struct endpoints* const endpoints = (struct endpoints*)(record + 1);
  endpoints->peer.kind = OBJECT_NONE;
  describe_socket(sock, &endpoints->peer);
  endpoints->local_port = BPF_CORE_READ(sock, __sk_common.skc_num);
  endpoints->client_socket = (__u64)sock;
  if (endpoints->peer.kind == OBJECT_UNIX && (call->header.flags & SOCKET_IS_SERVER) != 0)
    endpoints->client_socket = (__u64)BPF_CORE_READ((struct unix_sock*)sock, peer);
  if (endpoints->peer.kind == OBJECT_IPV4)
    bpf_core_read(endpoints->local_address, sizeof(__be32), &sock->__sk_common.skc_rcv_saddr);
  if (endpoints->peer.kind == OBJECT_IPV6 && bpf_core_field_exists(sock->__sk_common.skc_v6_rcv_saddr))
    bpf_core_read(endpoints->local_address, sizeof(struct in6_addr), &sock->__sk_common.skc_v6_rcv_saddr);
  submit(record, stamp);
  return true;
}

__noinline int send_python_task(struct socket_record* call) {
  __u64 task = 0, stamp = 0;
  struct socket_record* const record =
      call && find_python_task(call->pid, &task) ? reserve_call(call, sizeof task, &stamp) : 0;
  if (!record) return 0;
  record->header.kind = RECORD_PYTHON_TASK;
  *(__u64*)(record + 1) = task;
  submit(record, stamp);
  return 0;
}

static long send_next_buffer(__u32 index, struct transfer* transfer) {
  struct user_buffer buffer;
  if (bpf_probe_read_user(&buffer, sizeof buffer, (void*)(transfer->vector + index * sizeof buffer)) != 0)
    return 1;
  if (buffer.size > transfer->left_bytes) buffer.size = transfer->left_bytes;
  if (buffer.size != 0) send_buffer(transfer->call, transfer->sequence, buffer.address, buffer.size);
  transfer->left_bytes -= buffer.size;
  return transfer->left_bytes == 0;
}

/// A number, as the verifier lets no pointer into a global function.
static __always_inline __u64 address_of(struct sock* sock) {
  return (__u64)sock - (__u64)CAST(struct sock, 0);
}

static __always_inline void describe_call(struct socket_record* record, enum record_kind kind,
                                          struct sock* sock, struct task_struct* task,
                                          struct thread* thread) {
  fill_header(&record->header, kind, bpf_ktime_get_ns(), 0);
  record->first_arrival_ns = record->last_arrival_ns = record->header.time_ns;
  record->socket = address_of(sock);
  if (!thread) return;
  copy_name(record->name, task);
  record->tid = thread->tid;
  record->pid = thread->pid;
  record->sleep_count = (__u16)task->nvcsw;
  record->idle_ns = thread->idle_ns;
  thread->idle_ns = 0;
}

/// io_uring works on a socket in its own threads, or as the program returns from any system call.
static __always_inline bool is_by_io_uring(struct task_struct* task, struct sock* sock, enum buffer_kind kind,
                                           __u64 descriptor) {
  if (!bpf_core_field_exists(task->io_uring)) return false;
  if (!is_user_thread(task)) return true;
  if (!task->io_uring) return false;
  struct file* const file = kind != BUFFER_UNKNOWN ? file_of(task, (__u32)descriptor) : 0;
  return BPF_CORE_READ(file, private_data) != BPF_CORE_READ(sock, sk_socket);
}

static __always_inline enum go_socket_call go_call_of(const struct connection* connection, bool is_send,
                                                      __u64 now_ns) {
  if ((connection->flags & SOCKET_IS_SERVER) == 0) return GO_CALLS_SERVER;
  return !is_send                                     ? GO_READS_REQUEST
         : now_ns - connection->read_ns < GO_BRIEF_NS ? GO_REPLIES
                                                      : GO_REPLIES_LATE;
}

/// `result` is what the call returns.
static __always_inline int report_transfer(struct sock* sock, int result, bool is_send, bool has_bytes) {
  if (result < 0 && result != -EPIPE && result != -ECONNRESET) return 0;
  struct task_struct* const task = bpf_get_current_task_btf();
  struct thread* const thread = recorded_thread_of(task);
  struct connection* const connection = thread ? use_connection(sock) : 0;
  if (!connection) return 0;
  // A client that has finished sending may still wait for its reply.
  if (result == 0 && (is_send || (connection->flags & SOCKET_IS_SERVER) != 0)) return 0;
  struct socket_record call = {}, *const record = &call;
  describe_call(record,
                result <= 0 ? RECORD_CLOSE
                : is_send   ? RECORD_SEND
                            : RECORD_RECEIVE,
                sock, task, thread);
  if (!is_send) note_read(sock, connection, record);
  if (control.is_paused) return 0;

  struct pt_regs* const registers = registers_of_followed(task, thread);
  const bool compat = is_compat(task);
  const struct arguments arguments = arguments_in(registers, compat);
  enum buffer_kind kind = look_up_syscall(settings.buffer_kinds, syscall_in(task, registers), compat);
  if (is_by_io_uring(task, sock, kind, arguments.first)) {
    connection->flags |= SOCKET_USES_IO_URING;
    connection->described_ns = 0;
    connection->is_ignored = true;
  }
  record->header.flags = connection->flags;
  if (record->header.time_ns - connection->described_ns > DESCRIPTION_PERIOD_NS && send_endpoints(record)) {
    connection->described_ns = record->header.time_ns;
    connection->flags &= (__u8)~SOCKET_IS_NEW;
  }
  if (connection->is_ignored) return 0;
  if (control.has_go && result > 0) {
    const __u64 now_ns = record->header.time_ns;
    record->goroutine = note_go_socket_call(go_call_of(connection, is_send, now_ns), now_ns);
  }
  if (is_send && result > 0 && (connection->flags & SOCKET_IS_SERVER) != 0 &&
      record->header.time_ns - connection->read_ns > BRIEF_REPLY_NS)
    send_python_task(record);

  struct transfer transfer = {record, &connection->sequences[is_send], arguments.second,
                              result > 0 ? result : 0};
  // A 32-bit program's vectors have another form.
  if (!has_bytes || result <= 0 || (compat && kind != BUFFER_PLAIN)) kind = BUFFER_UNKNOWN;
  if (kind == BUFFER_MESSAGE) {
    const __u64 vector_offset = 2 * sizeof(__u64);
    bpf_probe_read_user(&transfer.vector, sizeof transfer.vector, (void*)(arguments.second + vector_offset));
  }
  if (kind == BUFFER_MESSAGE || kind == BUFFER_VECTOR) {
    bpf_loop(MOST_BUFFERS, send_next_buffer, &transfer, 0);
    if (transfer.left_bytes == 0) return 0;
  }
  send_buffer(record, transfer.sequence, kind == BUFFER_PLAIN ? arguments.second : 0, transfer.left_bytes);
  return 0;
}

static __always_inline int report_receive(struct sock* sock, int result, int flags) {
  if ((flags & (MSG_PEEK | MSG_OOB | MSG_ERRQUEUE)) != 0) return 0;
  return report_transfer(sock, result, false, (flags & MSG_TRUNC) == 0);
}

SEC("tp_btf/sock_recv_length")
int on_receive(__u64* context) { return report_receive((void*)context[0], (int)context[1], (int)context[2]); }

SEC("tp_btf/sock_send_length")
int on_send(__u64* context) { return report_transfer((void*)context[0], (int)context[1], true, true); }

SEC("tp_btf/sk_data_ready")
int on_arrival(__u64* context) { return note_arrival((void*)context[0]); }

SEC("tp_btf/inet_sock_set_state")
int on_tcp_state(__u64* context) {
  struct sock* const sock = (void*)context[0];
  const int old_state = (int)context[1], state = (int)context[2];
  const bool is_closing = state == BPF_TCP_FIN_WAIT1 || state == BPF_TCP_LAST_ACK || state == BPF_TCP_CLOSE;
  if (!is_stream(sock) || (!is_closing && state != BPF_TCP_LISTEN && state != BPF_TCP_SYN_SENT)) return 0;
  struct task_struct* const task = bpf_get_current_task_btf();
  struct thread* const thread = recorded_thread_of(task);
  if (state == BPF_TCP_LISTEN || old_state == BPF_TCP_LISTEN) {
    const __u64 name = bound_name(sock);
    if (is_closing) bpf_map_delete_elem(&listeners, &name);
    if (!is_closing && thread) note_listener(name);
    return 0;
  }
  struct connection* const connection =
      connection_of(sock, !is_closing && thread ? BPF_SK_STORAGE_GET_F_CREATE : 0);
  if (!connection) return 0;
  if (is_closing) {
    if (!connection->is_known || connection->is_ignored) return 0;
    // A client can go on reading after a shutdown, and after the server has gone.
    if ((connection->flags & SOCKET_IS_SERVER) == 0 &&
        (!thread ||
         look_up_syscall(settings.buffer_kinds, syscall_of(task), is_compat(task)) != BUFFER_CLOSES))
      return 0;
    connection->is_ignored = true;
  } else {
    *connection = (struct connection){.is_known = true};
  }
  if (control.is_paused) return 0;
  struct socket_record call = {};
  describe_call(&call, is_closing ? RECORD_CLOSE : RECORD_CONNECT, sock, task, is_closing ? 0 : thread);
  if (control.has_go && !is_closing)
    call.goroutine = note_go_socket_call(GO_CALLS_SERVER, call.header.time_ns);
  __u64 stamp = 0;
  struct socket_record* const record = reserve_call(&call, 0, &stamp);
  if (record) submit(record, stamp);
  if (!record) connection->flags |= SOCKET_IS_NEW;
  return 0;
}
