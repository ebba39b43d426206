#include "analysis/rust_frames.hpp"

#include <gtest/gtest.h>

namespace weft::analysis {
namespace {

RustOrigin origin(std::string_view symbol, std::string_view file = {}) {
  return rust_origin_of(Frame{.symbol = symbol, .file = file});
}

TEST(RustFrames, ASymbolAloneTellsItsCrate) {
  for (const char* symbol :
       {"core::ptr::drop_in_place<shop::Cart>", "<&mut std::fs::File as std::io::Read>::read",
        "<F as core::ops::function::FnOnce<shop::Cart>>::call_once", "<[u8]>::sort",
        "<alloc::vec::Vec<<shop::A as shop::B>::C> as core::clone::Clone>::clone"})
    EXPECT_EQ(origin(symbol), RustOrigin::standard_library) << symbol;
  for (const char* symbol :
       {"tokio::runtime::park::Inner::park", "<&std::net::TcpStream as mio::Source>::register"})
    EXPECT_EQ(origin(symbol), RustOrigin::dependency) << symbol;
  for (const char* symbol :
       {"shop::core::run", "core_shop::run", "<shop::Cart as core::fmt::Display>::fmt",
        "<alloc::vec::Vec<fn() -> u8> as shop::Priced>::price", "<T as shop::Priced>::price",
        "core::Engine::run(int) const", "<module>", "main", ""})
    EXPECT_EQ(origin(symbol), RustOrigin::own_or_not_rust) << symbol;
}

TEST(RustFrames, APathDecidesWhereThereIsOne) {
  EXPECT_EQ(origin("lock", "/usr/src/rustc-1.63.0/library/std/src/sync/mutex.rs"),
            RustOrigin::standard_library);
  EXPECT_EQ(origin("rare::parse", "/home/me/.cargo/registry/src/rare-1.0.0/src/lib.rs"),
            RustOrigin::dependency);
  EXPECT_EQ(origin("tower::build", "/home/me/tower/src/main.rs"), RustOrigin::own_or_not_rust);
  EXPECT_EQ(origin("core::Engine::run", "/home/me/engine.cpp"), RustOrigin::own_or_not_rust);
}

}  // namespace
}  // namespace weft::analysis
