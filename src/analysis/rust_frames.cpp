#include "analysis/rust_frames.hpp"

#include <algorithm>

#include "symbols/demangle.hpp"

namespace weft::analysis {
namespace {

/// The origin of the crate that a type or a path starts with. Nothing for one such as `T` or `[u8]`.
std::optional<RustOrigin> origin_of_path(std::string_view path) {
  constexpr std::string_view standard[] = {"std", "core", "alloc", "hashbrown", "weft", "weft_tracing"};
  constexpr std::string_view common[] = {"actix_http",
                                         "actix_rt",
                                         "actix_server",
                                         "actix_web",
                                         "axum",
                                         "crossbeam_channel",
                                         "crossbeam_utils",
                                         "futures_channel",
                                         "futures_executor",
                                         "futures_util",
                                         "h2",
                                         "hyper",
                                         "hyper_util",
                                         "lock_api",
                                         "mio",
                                         "parking_lot",
                                         "parking_lot_core",
                                         "rayon",
                                         "rayon_core",
                                         "serde",
                                         "serde_json",
                                         "tokio",
                                         "tokio_util",
                                         "tower",
                                         "tracing",
                                         "tracing_core",
                                         "tracing_subscriber"};
  for (const std::string_view prefix : {"&", "*const ", "*", "mut ", "dyn "}) {
    if (path.starts_with(prefix)) path.remove_prefix(prefix.size());
  }
  const size_t end = path.find_first_of(":<>[( ");
  if (end == std::string_view::npos || !path.substr(end).starts_with("::")) return std::nullopt;
  const std::string_view crate = path.substr(0, end);
  return std::ranges::count(standard, crate) != 0 ? RustOrigin::standard_library
         : std::ranges::count(common, crate) != 0 ? RustOrigin::dependency
                                                  : RustOrigin::own_or_not_rust;
}

/// `<Type as Trait>::method` was written by whoever owns the type or the trait, and knows the other.
RustOrigin origin_of_symbol(std::string_view symbol) {
  if (!symbol.starts_with('<') || symbol.find(">::") == std::string_view::npos)
    return origin_of_path(symbol).value_or(RustOrigin::own_or_not_rust);
  const std::optional<RustOrigin> of_type = origin_of_path(symbol.substr(1));
  std::optional<RustOrigin> of_trait;
  int depth = 0;
  for (size_t at = 0; at < symbol.size() && (at == 0 || depth > 0); ++at) {
    depth += symbol[at] == '<' ? 1 : symbol[at] == '>' && symbol[at - 1] != '-' ? -1 : 0;
    if (depth == 1 && symbol.substr(at).starts_with(" as ")) of_trait = origin_of_path(symbol.substr(at + 4));
  }
  if (of_type == RustOrigin::own_or_not_rust || of_trait == RustOrigin::own_or_not_rust)
    return RustOrigin::own_or_not_rust;
  return std::max(of_type.value_or(RustOrigin::standard_library),
                  of_trait.value_or(RustOrigin::standard_library));
}

}  // namespace

RustOrigin rust_origin_of(const Frame& frame) {
  if (frame.file.empty()) {
    // A C++ program may have a namespace `core`, but its symbols have parameters.
    const bool is_rust = symbols::without_parameters(frame.symbol).size() == frame.symbol.size();
    return is_rust ? origin_of_symbol(frame.symbol) : RustOrigin::own_or_not_rust;
  }
  if (!frame.file.ends_with(".rs")) return RustOrigin::own_or_not_rust;
  const auto is_in = [&](std::string_view folder) {
    return frame.file.find(folder) != std::string_view::npos;
  };
  if (is_in("/usr/src/rustc-") || is_in("/rustlib/src/") || is_in("/rust/deps/") ||
      origin_of_symbol(frame.symbol) == RustOrigin::standard_library)
    return RustOrigin::standard_library;
  return is_in("cargo/registry/") ? RustOrigin::dependency : RustOrigin::own_or_not_rust;
}

std::optional<Cause> cause_of_rust_futex(std::span<const Frame> called) {
  constexpr std::pair<std::string_view, Cause> waits[] = {{"std::sync::mpsc::", Cause::condition},
                                                          {"std::sync::mpmc::", Cause::condition},
                                                          {"crossbeam_channel::", Cause::condition},
                                                          {"parking_lot::raw_mutex::", Cause::lock},
                                                          {"std::thread::scoped::scope", Cause::join},
                                                          // Once has moved from version to version.
                                                          {"std::sync::once::Once::call_inner", Cause::lock},
                                                          {"std::sys_common::once::", Cause::lock},
                                                          {"std::sys::sync::once::", Cause::lock}};
  for (const Frame& frame : called) {
    const std::string_view path = frame.symbol.substr(frame.symbol.starts_with('<') ? 1 : 0);
    for (const auto& [prefix, cause] : waits) {
      if (path.starts_with(prefix)) return cause;
    }
  }
  return std::nullopt;
}

}  // namespace weft::analysis
