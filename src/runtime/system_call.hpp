#pragma once

#ifdef __aarch64__
#include "runtime/aarch64/system_call.hpp"
#else
#include "runtime/x86/system_call.hpp"
#endif
