#pragma once

// The registers that probes fetch, and how the kernel and USDT notes spell them.

#include <string_view>

#include "symbols/signature.hpp"
#include "unwind/x86/rule.hpp"

namespace weft::capture::x86 {

using symbols::Location;

constexpr uint8_t flags_number = 49;
constexpr Location stack_pointer = {Location::Kind::in_register, unwind::rsp};
/// Valid while a function has nothing else on the stack.
constexpr Location return_address = {Location::Kind::in_memory, unwind::rsp};
constexpr Location flags = {Location::Kind::in_register, flags_number};
constexpr Location loop_count = {Location::Kind::in_register, unwind::rcx};
constexpr uint64_t return_address_bytes = 8;

/// In Go code r14 points to the current runtime.g, which starts with the bounds of its stack.
constexpr Location goroutine = {Location::Kind::in_register, unwind::r14};
constexpr Location in_goroutine(int64_t offset) { return {Location::Kind::in_memory, unwind::r14, offset}; }

/// The kernel's name for the flags or a general register: "%di".
std::string_view kernel_register_name(uint8_t number);

/// Reads an operand of a USDT note: "%edi", "-16(%rbp)", "$5". None if the kernel cannot fetch it.
Location parse_usdt_operand(std::string_view operand);

}  // namespace weft::capture::x86
