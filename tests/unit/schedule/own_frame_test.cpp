#include <gtest/gtest.h>

#include "analysis/stack_table.hpp"

namespace weft::analysis {
namespace {

TEST(OwnFrame, AGenericGoFunctionIsShortenedAsInATraceback) {
  const Frame method = {.symbol = "shop/store.(*Cache[go.shape.string,go.shape.[]int]).Get"};
  EXPECT_EQ(short_name(method), "shop/store.(*Cache[...]).Get");
  EXPECT_EQ(short_name({.symbol = "main.apply[go.shape.func(int) <-chan int].func1"}),
            "main.apply[...].func1");
  EXPECT_EQ(frame_of_function({&method, 1}, method.symbol), &method);
}

TEST(OwnFrame, TheVirtualMachineIsNotAScriptsCaller) {
  const Frame frames[] = {{.symbol = "handle", .module = "[node]", .file = "shop.js"},
                          {.symbol = "Builtins_RunMicrotasks", .module = "libnode.so.147"},
                          {.symbol = "tick", .module = "[node]", .file = "node:internal/process"}};
  EXPECT_EQ(own_caller({frames, 2}, frames), nullptr);
  EXPECT_EQ(own_caller(frames, frames), &frames[2]);
}

}  // namespace
}  // namespace weft::analysis
