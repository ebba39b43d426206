/* filtered CALL COMMAND...: runs a command under a seccomp filter that kills it for reboot, for writev, or
 * for a bare_thread, which is one without thread-local storage. A refused_writev only fails, as unshare does
 * except with_unshare. */
#include <errno.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <stddef.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(int count, char** arguments) {
  if (count < 3) return 2;
  const int is_thread = strcmp(arguments[1], "bare_thread") == 0;
  const int allows_unshare = strcmp(arguments[1], "with_unshare") == 0;
  const int is_refusal = strcmp(arguments[1], "refused_writev") == 0;
  const unsigned other_call = strstr(arguments[1], "writev") != NULL ? SYS_writev : SYS_reboot;
  struct sock_filter rules[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ, allows_unshare ? SYS_reboot : SYS_unshare, 0, 1),
      BPF_STMT(BPF_RET, SECCOMP_RET_ERRNO | EPERM),
      BPF_JUMP(BPF_JMP | BPF_JEQ, is_thread ? SYS_clone : other_call, 0, 4),
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args)),
      BPF_STMT(BPF_ALU | BPF_AND, is_thread ? CLONE_THREAD | CLONE_SETTLS : 0),
      BPF_JUMP(BPF_JMP | BPF_JEQ, is_thread ? CLONE_THREAD : 0, 0, 1),
      BPF_STMT(BPF_RET, is_refusal ? SECCOMP_RET_ERRNO | EPERM : SECCOMP_RET_KILL_PROCESS),
      BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW),
  };
  const struct sock_fprog filter = {sizeof rules / sizeof *rules, rules};
  /* As with Docker, root's filter comes without no_new_privs, and the command loses CAP_SYS_ADMIN. */
  if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) != 0 &&
      (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
       prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) != 0))
    return 2;
  prctl(PR_CAPBSET_DROP, CAP_SYS_ADMIN, 0, 0, 0);
  return execvp(arguments[2], arguments + 2);
}
