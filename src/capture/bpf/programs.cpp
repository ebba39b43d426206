#include "capture/bpf/programs.hpp"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <fmt/core.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/utsname.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <random>

#include "base/text.hpp"
#include "base/units.hpp"
#include "capture/bpf/event_rings.hpp"
#include "capture/bpf/kernel_settings.hpp"
#include "capture/bpf/refusal.hpp"
#include "capture/kernel_buffers.hpp"
#include "capture/source.hpp"

// The compiled programs, which object.S embeds.
extern "C" const char weft_bpf_object[];
extern "C" const uint64_t weft_bpf_object_size;

namespace weft::capture {
namespace {

[[noreturn]] void refuse(int code, const char* action) {
  if (code == ENOSYS)
    throw BpfRefusal(code, "this kernel or sandbox has no BPF",
                     "use a kernel that is built with CONFIG_BPF_SYSCALL");
  if (code == EPERM) {
    throw BpfRefusal(code, "the kernel refuses BPF to this user",
                     ::geteuid() == 0 ? "in a container, add CAP_BPF and CAP_PERFMON, and let the seccomp "
                                        "profile allow bpf and perf_event_open"
                                      : "run weft with sudo");
  }
  throw BpfRefusal(code, fmt::format("the kernel refused to {}: {}", action, std::strerror(code)),
                   "set WEFT_BPF_LOG=1 to see its reasons");
}

/// libbpf returns an error as a negative errno.
int checked(int result, const char* action) {
  if (result < 0) refuse(-result, action);
  return result;
}

uint64_t choose_ring_bytes(uint64_t asked_bytes, uint32_t count) {
  if (asked_bytes == 0) return std::bit_floor(std::clamp(128 * mebibyte / count, mebibyte / 2, 8 * mebibyte));
  check_kernel_buffers(asked_bytes, count);
  // The largest record must fit, and the verifier allows no larger offset into a map.
  return std::bit_floor(std::clamp<uint64_t>(asked_bytes, 4 * WEFT_PAGE_BYTES, 256 * mebibyte));
}

bool needs_spare_program() {
  utsname system{};
  return ::uname(&system) == 0 && leading_number(system.release).value_or(0) >= 7;
}

}  // namespace

void BpfPrograms::Closer::operator()(bpf_object* object) const { ::bpf_object__close(object); }
void BpfPrograms::Closer::operator()(bpf_link* link) const { ::bpf_link__destroy(link); }

BpfPrograms::BpfPrograms(const BpfPlan& plan) : has_spare_program_(needs_spare_program()) {
  if (std::getenv("WEFT_BPF_LOG") == nullptr) ::libbpf_set_print(nullptr);
  // This refuses most of those who will be refused, before any time is spent.
  const Descriptor trial(
      checked(::bpf_map_create(BPF_MAP_TYPE_RINGBUF, "weft", 0, 0, WEFT_PAGE_BYTES, nullptr), "make a ring"));
  settings& values = settings_ = read_kernel_settings();
  const auto cpu_count = static_cast<uint32_t>(checked(::libbpf_num_possible_cpus(), "count its CPUs"));
  values.stack_bytes = plan.contexts.stack_bytes;
  values.ring_count = cpu_count;
  values.ring_bytes = choose_ring_bytes(plan.buffer_bytes, cpu_count);
  values.stamp_salt = uint64_t{std::random_device()()} << 32 | uint64_t{1} << 63;
  values.stack_ring_bytes =
      std::bit_floor(std::clamp(4 * mebibyte * cpu_count, 16 * mebibyte, 128 * mebibyte));
  sees_sockets_ = plan.finds_requests && values.has_socket_tracepoints != 0;
  // Verifying a program takes time, even if the kernel lacks its tracepoint.
  std::vector<const char*> unwanted;
  if (values.reads_stacks_after_waits == 0) unwanted.push_back("on_schedule_exit");
  if (!has_spare_program_) unwanted.push_back("on_tree_write_spare");
  if (!plan.follows_cgroup) unwanted.push_back("on_cgroup_move");
  if (!sees_sockets_)
    unwanted.insert(unwanted.end(), {"on_receive", "on_send", "on_arrival", "on_tcp_state", "list_sockets"});
  load(unwanted);
  for (bpf_program* program = nullptr;
       (program = ::bpf_object__next_program(object_.get(), program)) != nullptr;) {
    if (::bpf_program__autoload(program) && ::bpf_program__expected_attach_type(program) == BPF_TRACE_RAW_TP)
      links_.push_back(attach(::bpf_program__name(program)));
  }
}

void BpfPrograms::load(const std::vector<const char*>& unwanted) {
  const settings& values = settings_;
  const bpf_object_open_opts options = {.sz = sizeof options, .object_name = "weft"};
  object_.reset(::bpf_object__open_mem(weft_bpf_object, weft_bpf_object_size, &options));
  if (!object_) refuse(errno, "open weft's programs");
  const auto find = [&](const char* name) { return ::bpf_object__find_map_by_name(object_.get(), name); };
  const auto resize = [&](bpf_map* resized, uint64_t count) {
    checked(::bpf_map__set_max_entries(resized, static_cast<uint32_t>(count)), "size a map");
  };
  checked(::bpf_map__set_initial_value(find(".rodata.settings"), &values, sizeof values),
          "take weft's settings");
  const auto resize_values = [&](bpf_map* resized, uint64_t size) {
    checked(::bpf_map__set_value_size(resized, static_cast<uint32_t>(size)), "size a map");
  };
  resize(find("event_rings"), values.ring_count);
  resize_values(find("event_rings"), EventRings::map_value_bytes(values));
  resize(find("stack_ring"), values.stack_ring_bytes);
  resize(find("drafts"), 1 + 2 * uint64_t{values.ring_count});
  resize(find("python_walks"), ::bpf_map__max_entries(find("drafts")));
  resize_values(find("drafts"), sizeof(stack_record) + values.stack_bytes + WEFT_PAGE_BYTES);
  for (const char* name : unwanted)
    ::bpf_program__set_autoload(::bpf_object__find_program_by_name(object_.get(), name), false);
  checked(::bpf_object__load(object_.get()), "load weft's programs");
}

BpfPrograms::Link BpfPrograms::attach(const char* program) const {
  Link link(::bpf_program__attach(::bpf_object__find_program_by_name(object_.get(), program)));
  if (!link) refuse(errno, "attach weft's programs");
  return link;
}

/// The last first: to remove the first of a tracepoint's two programs, the kernel waits for every CPU.
void BpfPrograms::detach() {
  while (!links_.empty()) links_.pop_back();
}

void BpfPrograms::attach_to_perf_event(const char* program, const Descriptor& event) const {
  const int descriptor = ::bpf_program__fd(::bpf_object__find_program_by_name(object_.get(), program));
  if (::ioctl(event.get(), PERF_EVENT_IOC_SET_BPF, descriptor) != 0) refuse(errno, "attach weft's programs");
}

int BpfPrograms::map(const char* name) const {
  return ::bpf_object__find_map_fd_by_name(object_.get(), name);
}

void BpfPrograms::set_control(const control& values) const {
  const uint32_t only = 0;
  checked(::bpf_map_update_elem(map(".data.control"), &only, &values, BPF_ANY), "take weft's settings");
}

void BpfPrograms::set_wanted(std::span<const uint32_t> pids) const {
  const int wanted = map("wanted");
  for (uint32_t pid = 0; ::bpf_map_get_next_key(wanted, nullptr, &pid) == 0;)
    ::bpf_map_delete_elem(wanted, &pid);
  const uint8_t yes = 1;
  for (const uint32_t pid : pids) checked(::bpf_map_update_elem(wanted, &pid, &yes, BPF_ANY), "take a pid");
}

void BpfPrograms::iterate(const char* program,
                          const std::function<size_t(std::span<const std::byte>)>& take) const {
  const Link link = attach(program);
  const Descriptor file(checked(::bpf_iter_create(::bpf_link__fd(link.get())), "list its threads"));
  // The kernel fills its buffer until a read is satisfied, and runs the program again for a record that does
  // not fit. Reading a page at a time leaves room for any.
  std::vector<std::byte> bytes;
  for (;;) {
    const size_t kept = bytes.size();
    bytes.resize(kept + WEFT_PAGE_BYTES);
    const ssize_t count = ::read(file.get(), bytes.data() + kept, WEFT_PAGE_BYTES);
    if (count == 0) return;
    if (count < 0 && errno != EINTR && errno != EAGAIN) refuse(errno, "list its threads");
    bytes.resize(kept + std::max<ssize_t>(count, 0));
    while (const size_t used = take(bytes))
      bytes.erase(bytes.begin(), bytes.begin() + static_cast<ptrdiff_t>(used));
  }
}

std::vector<cpu_state> BpfPrograms::read_cpus() const {
  static_assert(sizeof(cpu_state) % sizeof(uint64_t) == 0, "the kernel pads each CPU's value");
  std::vector<cpu_state> cpus(::libbpf_num_possible_cpus());
  const uint32_t only = 0;
  checked(::bpf_map_lookup_elem(map("cpus"), &only, cpus.data()), "give its counts");
  return cpus;
}

bool BpfPrograms::take_skipped_mappings() {
  const auto has_risen = [&](uint64_t& known, const char* program) {
    const uint64_t count = count_skipped_runs(program);
    return std::exchange(known, count) != count;
  };
  const bool has_spare_skipped = !has_spare_program_ || has_risen(spare_skip_count_, "on_tree_write_spare");
  return has_risen(skip_count_, "on_tree_write") && has_spare_skipped;
}

uint64_t BpfPrograms::count_skipped_runs(const char* program) const {
  bpf_prog_info info{};
  uint32_t size = sizeof info;
  checked(::bpf_obj_get_info_by_fd(
              ::bpf_program__fd(::bpf_object__find_program_by_name(object_.get(), program)), &info, &size),
          "give its counts");
  return info.recursion_misses;
}

}  // namespace weft::capture
