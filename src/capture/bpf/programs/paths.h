#pragma once

// A file's path. The kernel lends its own function for that to no program on a tracepoint.

#include "capture/bpf/programs/state.h"

/// The verifier takes time for every step, at each start. A wait's path may be cut, unlike a mapping's.
enum { MOST_MAPPING_PATH_STEPS = 48, MOST_WAIT_PATH_STEPS = 20 };

/// The path by which a mapped file was opened. From Linux 6.7, what is mapped of a file in an overlay is the
/// layer's file, whose own path and inode are not the ones that a process sees.
static __always_inline struct path* path_of_mapped(struct file* file) {
  if (bpf_core_field_exists(struct backing_file, user_path) &&
      (BPF_CORE_READ(file, f_mode) & FMODE_MAYBE_BACKING) != 0) {
    struct path* const path = (struct path*)ADDRESS_OF(file, struct backing_file, user_path);
    struct super_block* const file_system = BPF_CORE_READ(path, dentry, d_sb);
    if (file_system && file_system == BPF_CORE_READ(path, mnt, mnt_sb)) return path;
  }
  return (struct path*)ADDRESS_OF(file, struct file, f_path);
}

/// Writes the path as `task` knows it; see path_state. `text` has room for `capacity` bytes and one more
/// component. `size` must be in a map or a ring, where the verifier follows no value from step to step.
static __always_inline enum path_state write_path(struct task_struct* task, struct path* path, char* text,
                                                  volatile __u32* size, __u32 capacity, int most_steps) {
  struct dentry* const root = BPF_CORE_READ(task, fs, root.dentry);
  struct vfsmount* const root_mount = BPF_CORE_READ(task, fs, root.mnt);
  struct dentry* entry = BPF_CORE_READ(path, dentry);
  struct mount* mount = CONTAINER_OF(BPF_CORE_READ(path, mnt), struct mount, mnt);
  *size = 0;
#pragma nounroll
  for (int step = 0; step < most_steps; ++step) {
    if (entry == root && ADDRESS_OF(mount, struct mount, mnt) == (__u64)root_mount) return PATH_WHOLE;
    if (entry == BPF_CORE_READ(mount, mnt.mnt_root)) {
      struct mount* const parent = BPF_CORE_READ(mount, mnt_parent);
      // The file is outside the task's root.
      if (parent == mount) return PATH_WHOLE;
      entry = BPF_CORE_READ(mount, mnt_mountpoint);
      mount = parent;
      continue;
    }
    const __u64 used = *size;
    if (used >= capacity) break;
    const long length =
        bpf_probe_read_kernel_str(text + used, WEFT_COMPONENT_BYTES, BPF_CORE_READ(entry, d_name.name));
    if (length <= 0) break;
    *size = (__u32)(used + length);
    struct dentry* const parent = BPF_CORE_READ(entry, d_parent);
    if (parent == entry) return PATH_UNLINKED;
    entry = parent;
  }
  return PATH_CUT;
}
