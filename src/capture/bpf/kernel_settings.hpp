#pragma once

#include "capture/bpf/records.h"

namespace weft::capture {

/// The settings of the BPF programs that follow from the running kernel and the recorder's pid namespace. The
/// sizes are left 0. Throws BpfRefusal if the kernel lacks something that the programs need.
settings read_kernel_settings();

}  // namespace weft::capture
