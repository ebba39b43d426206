// The kernel's half of --explain. The programs share their maps, so they are compiled as one object.

#include "capture/bpf/programs/processes.h"
#include "capture/bpf/programs/samples.h"
#include "capture/bpf/programs/scheduler.h"
#include "capture/bpf/programs/signals.h"
#include "capture/bpf/programs/sockets.h"

// The kernel lets only programs with a licence that suits the GPL read its memory.
char licence_text[] SEC("license") = "Dual MIT/GPL";
