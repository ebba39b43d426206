#pragma once

// The members of the kernel's structures that the programs read. libbpf finds each one's real place, and its
// real size, in the running kernel's BTF, so the order here means nothing.

#include <linux/bpf.h>
#include <stdbool.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

// NOLINTBEGIN(clang-diagnostic-reserved-identifier): the names are the kernel's.
#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct list_head {
  struct list_head* next;
};

struct timespec64 {
  __s64 tv_sec;
};

struct pt_regs {
  unsigned long bp, bx, ax, cx, dx, si, di, orig_ax, ip, sp;
};

struct ns_common {
  unsigned int inum;
};
struct pid_namespace {
  struct ns_common ns;
};
struct upid {
  int nr;
  struct pid_namespace* ns;
};
struct pid {
  unsigned int level;
  struct upid numbers[1];
};

struct qstr {
  const unsigned char* name;
};
struct dentry {
  struct dentry* d_parent;
  struct inode* d_inode;
  struct super_block* d_sb;
  struct qstr d_name;
};
struct vfsmount {
  struct dentry* mnt_root;
  struct super_block* mnt_sb;
};
struct mount {
  struct mount* mnt_parent;
  struct dentry* mnt_mountpoint;
  struct vfsmount mnt;
};
struct path {
  struct vfsmount* mnt;
  struct dentry* dentry;
};
struct inode {
  unsigned short i_mode;
  unsigned long i_ino;
};
struct file {
  struct path f_path;
  struct inode* f_inode;
  const void* f_op;
  unsigned int f_mode;
  void* private_data;
};
struct backing_file {
  struct path user_path;
};
struct fdtable {
  unsigned int max_fds;
  struct file** fd;
};
struct files_struct {
  struct fdtable* fdt;
};
struct fs_struct {
  struct path root;
};

struct in6_addr {
  __u8 bytes[16];
};
typedef struct {
  struct net* net;
} possible_net_t;
struct sock_common {
  __be32 skc_daddr, skc_rcv_saddr;
  __be16 skc_dport;
  __u16 skc_num;
  unsigned short skc_family;
  volatile unsigned char skc_state;
  possible_net_t skc_net;
  struct in6_addr skc_v6_daddr, skc_v6_rcv_saddr;
};
struct sk_buff_head {
  __u32 qlen;
};
struct sock {
  struct sock_common __sk_common;
  struct sk_buff_head sk_receive_queue;
  __u16 sk_type, sk_protocol;
  __u32 sk_max_ack_backlog;
  struct socket* sk_socket;
  struct bpf_local_storage* sk_bpf_storage;
};
struct socket {
  struct sock* sk;
};
struct sockaddr_un {
  char sun_path[108];
};
typedef struct {
  int counter;
} atomic_t;
typedef struct refcount_struct {
  atomic_t refs;
} refcount_t;
struct unix_address {
  refcount_t refcnt;
  int len;
  struct sockaddr_un name[1];
};
struct unix_sock {
  struct unix_address* addr;
  struct sock* peer;
};

struct maple_tree {
  void* ma_root;
};
struct ma_state {
  struct maple_tree* tree;
};
struct vm_area_struct {
  unsigned long vm_start, vm_end, vm_flags, vm_pgoff;
  struct file* vm_file;
};
typedef struct {
  void* vdso;
} mm_context_t;
struct mm_struct {
  struct maple_tree mm_mt;
  unsigned long exec_vm, start_stack, arg_start, arg_end;
  mm_context_t context;
};
struct linux_binprm {
  const char* filename;
};

struct kernfs_node {
  __u64 id;
  const char* name;
  struct kernfs_node *parent, *__parent;  ///< It has the second name from Linux 6.15.
};
struct cgroup_root {
  int hierarchy_id;
};
struct cgroup_subsys_state {
  struct cgroup* cgroup;
  struct cgroup_subsys_state* parent;
};
struct cgroup {
  struct cgroup_subsys_state self;
  struct kernfs_node* kn;
  struct cgroup_root* root;
};
struct cgrp_cset_link {
  struct cgroup* cgrp;
  struct list_head cgrp_link;
};
struct css_set {
  struct list_head cgrp_links;
};

struct timerqueue_node {
  __s64 expires;
};
struct hrtimer {
  struct timerqueue_node node;
};
struct cfs_bandwidth {
  __s64 period;
  __u64 quota, throttled_time;
  struct hrtimer period_timer;
  struct list_head throttled_cfs_rq;
};
struct task_group {
  struct cgroup_subsys_state css;
  struct task_group* parent;
  struct cfs_bandwidth cfs_bandwidth;
};
struct cfs_rq {
  struct rq* rq;
  int throttle_count;
  __u64 throttled_clock_pelt_time;
};
struct sched_entity {
  struct cfs_rq* cfs_rq;
};
struct thread_info {
  unsigned long flags;
  __u32 status, cpu;
};
struct thread_struct {
  unsigned long fsbase;
};
typedef struct {
  unsigned long sig[1];
} sigset_t;
struct sigpending {
  sigset_t signal;
};
struct signal_struct {
  atomic_t live;
  struct sigpending shared_pending;
};
struct task_struct {
  struct thread_info thread_info;
  unsigned int __state, flags, on_cpu;
  int prio, exit_state, pid, tgid;
  struct sched_entity se;
  struct task_group* sched_task_group;
  bool throttled;
  struct mm_struct* mm;
  struct task_struct* group_leader;
  struct pid* thread_pid;
  unsigned long nvcsw, nivcsw;
  char comm[16];
  struct fs_struct* fs;
  struct files_struct* files;
  struct io_uring_task* io_uring;
  struct signal_struct* signal;
  struct sigpending pending;
  sigset_t blocked;
  unsigned long sas_ss_sp, sas_ss_size;
  unsigned long jobctl;
  __u64 self_exec_id;
  struct css_set* cgroups;
  struct bpf_local_storage* bpf_storage;
  struct thread_struct thread;
};

struct bpf_iter_meta {
  struct seq_file* seq;
};
struct bpf_iter__task {
  struct bpf_iter_meta* meta;
  struct task_struct* task;
};
struct bpf_iter__task_file {
  struct bpf_iter_meta* meta;
  struct task_struct* task;
  struct file* file;
};

#pragma clang attribute pop
// NOLINTEND(clang-diagnostic-reserved-identifier)

/// The structure that has this member.
#define CONTAINER_OF(pointer, type, member) ((type*)((char*)(pointer) - bpf_core_field_offset(type, member)))
/// A member's address, as a number that nothing has been read from.
#define ADDRESS_OF(pointer, type, member) ((__u64)(pointer) + bpf_core_field_offset(type, member))

// Constants of x86-64 kernels, which BTF does not have.
enum {
  TASK_UNINTERRUPTIBLE = 0x2,
  TASK_DEAD = 0x80,
  PF_IO_WORKER = 0x10,
  PF_KTHREAD = 0x200000,
  TS_COMPAT = 0x2,
  /// TIF_SIGPENDING is the higher of these before Linux 6.18, and the lower since.
  TIF_MAYBE_SIGPENDING = 0x6,
  /// The thread is to stop, to trap to its debugger, or to freeze.
  JOBCTL_INTERRUPTS = 1 << 17 | 1 << 19 | 1 << 20 | 1 << 23,
  SOFTIRQ_OFFSET = 0x100,
  CLONE_THREAD = 0x10000,
  VM_EXEC = 0x4,
  /// FMODE_BACKING has been each of these.
  FMODE_MAYBE_BACKING = 1 << 24 | 1 << 25,
  FUTEX_PRIVATE_FLAG = 0x80,
  S_IFMT = 0170000,
  S_IFSOCK = 0140000,
  AF_UNIX = 1,
  AF_INET = 2,
  AF_INET6 = 10,
  SOCK_STREAM = 1,
  IPPROTO_TCP = 6,
  IPPROTO_MPTCP = 262,
  MSG_OOB = 0x1,
  MSG_PEEK = 0x2,
  MSG_TRUNC = 0x20,
  MSG_ERRQUEUE = 0x2000,
  EPIPE = 32,
  ECONNRESET = 104,
};

/// What a program on a perf event is given.
struct perf_context {
  __u64 general[16];
  __u64 ip, cs, flags, sp, ss;
  __u64 sample_period;
};
