#pragma once

// The TCP and Unix connections of the recorded processes, and when bytes reach them.
//
// Bytes can arrive before a connection has been accepted, or read for the first time, and then no thread says
// whose it is. But it still has the name of its listener, so the names that recorded processes listen on are
// kept.

#include "capture/bpf/programs/ids.h"
#include "capture/bpf/programs/waits.h"

struct connection {
  __u64 first_arrival_ns;  ///< Of what has come since `read_ns`, if it is later than that.
  __u64 last_arrival_ns;
  __u64 read_ns;
  __u64 unread_since_ns;  ///< What the last read left behind had arrived by then; 0 if it left nothing.
  __u64 described_ns;     ///< When the recorder was last given its endpoints.
  __u32 sequences[2];     ///< Of reads and of writes.
  __u8 flags;             ///< As socket_flag.
  bool is_known;          ///< A recorded thread has used it.
  bool is_ignored;
};

struct {
  __uint(type, BPF_MAP_TYPE_SK_STORAGE);
  __uint(map_flags, BPF_F_NO_PREALLOC);
  __type(key, int);
  __type(value, struct connection);
} connections SEC(".maps");

struct {
  __uint(type, BPF_MAP_TYPE_LRU_HASH);
  __uint(max_entries, 4096);
  __type(key, __u64);
  __type(value, __u8);
} listeners SEC(".maps");

static __always_inline bool is_unix(struct sock* sock) { return sock->__sk_common.skc_family == AF_UNIX; }

static __always_inline bool is_stream(struct sock* sock) {
  const unsigned short family = sock->__sk_common.skc_family;
  return sock->sk_type == SOCK_STREAM &&
         (family == AF_UNIX || ((family == AF_INET || family == AF_INET6) &&
                                (sock->sk_protocol == IPPROTO_TCP || sock->sk_protocol == IPPROTO_MPTCP)));
}

/// What a listener has in common with the connections that it accepts: a port in a network namespace, or the
/// kernel's copy of a Unix socket's name. 0 for none.
static __always_inline __u64 bound_name(struct sock* sock) {
  if (is_unix(sock)) return read_word(&CAST(struct unix_sock, sock)->addr);
  const __u64 namespace =
      bpf_core_field_exists(sock->__sk_common.skc_net.net) ? read_word(&sock->__sk_common.skc_net.net) : 0;
  return namespace << 16 | sock->__sk_common.skc_num;
}

/// By a name's last bits. Most packets on a machine are of others, and this turns them away quickly.
__u8 may_be_listened_on[4096];

static __always_inline __u8* listener_hint(__u64 name) {
  __u64 index = name ^ name >> 12;
  barrier_var(index);
  return &may_be_listened_on[index % sizeof may_be_listened_on];
}

static __always_inline bool is_listened_on(__u64 name) {
  return *listener_hint(name) && bpf_map_lookup_elem(&listeners, &name) != 0;
}

static __always_inline void note_listener(__u64 name) {
  const __u8 yes = 1;
  if (name == 0 || is_listened_on(name)) return;
  bpf_map_update_elem(&listeners, &name, &yes, BPF_ANY);
  *listener_hint(name) = yes;
}

static __always_inline struct unix_sock* unix_peer_of(struct sock* sock) {
  return (struct unix_sock*)BPF_CORE_READ((struct unix_sock*)as_number(sock), peer);
}

/// An accepted socket has its listener's backlog, or shares its name. A client may have a name of its own.
static __always_inline bool is_accepted(struct sock* sock, __u64 name) {
  if (!is_unix(sock)) return sock->sk_max_ack_backlog != 0 || is_listened_on(name);
  struct unix_sock* const peer = unix_peer_of(sock);
  return name != 0 &&
         (!BPF_CORE_READ(peer, addr) || BPF_CORE_READ((struct unix_address*)name, refcnt.refs.counter) > 1);
}

static __always_inline struct connection* connection_of(struct sock* sock, __u64 flags) {
  return flags != 0 || sock->sk_bpf_storage ? bpf_sk_storage_get(&connections, sock, 0, flags) : 0;
}

/// For a socket that a recorded thread uses. Null if it cannot carry requests.
static __always_inline struct connection* use_connection(struct sock* sock) {
  struct connection* const connection =
      is_stream(sock) ? connection_of(sock, BPF_SK_STORAGE_GET_F_CREATE) : 0;
  if (connection && !connection->is_known) {
    const __u64 name = bound_name(sock);
    const bool is_server = is_accepted(sock, name);
    if (is_server) note_listener(name);
    connection->is_known = true;
    connection->flags = SOCKET_IS_NEW | (is_server ? SOCKET_IS_SERVER : 0);
    // Neither end of a socketpair is the server.
    struct unix_sock* const peer = is_unix(sock) && !is_server ? unix_peer_of(sock) : 0;
    connection->is_ignored = is_unix(sock) && !is_server && !BPF_CORE_READ(peer, addr);
  }
  return connection && !connection->is_ignored ? connection : 0;
}

static __always_inline int note_arrival(struct sock* sock) {
  if (!is_stream(sock) || sock->__sk_common.skc_state == BPF_TCP_LISTEN) return 0;
  struct connection* connection = connection_of(sock, 0);
  if (!connection && is_listened_on(bound_name(sock)))
    connection = connection_of(sock, BPF_SK_STORAGE_GET_F_CREATE);
  if (!connection || connection->is_ignored) return 0;
  const __u64 now_ns = bpf_ktime_get_ns();
  // On a Unix socket, this can run after another CPU has read the bytes. But each write is a packet of its
  // own.
  if (connection->first_arrival_ns <= connection->read_ns ||
      (is_unix(sock) && sock->sk_receive_queue.qlen <= 1))
    connection->first_arrival_ns = now_ns;
  connection->last_arrival_ns = now_ns;
  return 0;
}

/// Gives a read the times at which its bytes arrived, or later ones where those are not known.
static __always_inline void note_read(struct sock* sock, struct connection* connection,
                                      struct socket_record* record) {
  const __u64 now_ns = record->header.time_ns, last_ns = connection->last_arrival_ns;
  const bool has_new_bytes = connection->first_arrival_ns > connection->read_ns;
  if (has_new_bytes) record->first_arrival_ns = connection->first_arrival_ns;
  if (connection->unread_since_ns != 0) record->first_arrival_ns = connection->unread_since_ns;
  if (has_new_bytes || connection->unread_since_ns != 0) record->last_arrival_ns = last_ns;
  connection->read_ns = now_ns;
  connection->unread_since_ns = sock->sk_receive_queue.qlen != 0 ? last_ns : 0;
}

/// Learns what the followed processes listen on, and writes the address of each of their sockets.
SEC("iter/task_file")
int list_sockets(struct bpf_iter__task_file* context) {
  struct task_struct* const task = context->task;
  struct file* const file = context->file;
  struct thread* const thread = task && file ? thread_of(task) : 0;
  struct socket* const socket = thread && thread->is_followed ? bpf_sock_from_file(file) : 0;
  struct sock* const sock = socket ? socket->sk : 0;
  if (!sock || !is_stream(sock)) return 0;
  const __u64 name = bound_name(sock);
  if (sock->__sk_common.skc_state == BPF_TCP_LISTEN || is_accepted(sock, name)) note_listener(name);
  const __u64 address = as_number(sock);
  bpf_seq_write(context->meta->seq, &address, sizeof address);
  return 0;
}
