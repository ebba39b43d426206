#pragma once

// A seccomp filter cannot be asked what it allows, and may kill the process for starting the mapper's thread
// or writing a spill file. So a program does those only under filters that the recorder vouches for.

#include <linux/capability.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdint>

namespace weft::wire {

enum class SafeFilters : uint32_t {
  none,
  inherited,  ///< Those that the program shares with the recorder, which has tried them.
  all,
};

/// How the runtime starts that thread. A filter can judge clone by its flags.
constexpr int mapper_clone_flags = CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD |
                                   CLONE_SYSVSEM | CLONE_PARENT_SETTID | CLONE_CHILD_CLEARTID;

/// Whether the thread can have added a filter to those that it inherited, which takes one of these two. Only
/// /proc could say whether it has, and such a filter may forbid opening files.
inline bool can_add_seccomp_filter() {
  return ::syscall(SYS_prctl, PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) != 0 ||
         ::syscall(SYS_prctl, PR_CAPBSET_READ, CAP_SYS_ADMIN, 0, 0, 0) != 0;
}

}  // namespace weft::wire
