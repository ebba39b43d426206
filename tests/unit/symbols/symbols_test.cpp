#include <dlfcn.h>
#include <gtest/gtest.h>
#include <link.h>

#include <algorithm>
#include <array>

#include "base/error.hpp"
#include "symbols/demangle.hpp"
#include "symbols/lookup.hpp"

namespace subject {

volatile int sink = 0;

[[gnu::noinline]] int overloaded(int value) { return sink + value; }
[[gnu::noinline]] int overloaded(const char* text, double scale, bool is_odd) {
  return static_cast<int>(*text * scale) + static_cast<int>(is_odd);
}
[[gnu::noinline]] void* return_address() {
  sink = 1;
  return __builtin_return_address(0);
}
constexpr uint32_t inlined_line = __LINE__ + 1;
[[gnu::always_inline]] inline void* only_inlined() { return return_address(); }
[[gnu::noinline]] void* holder() {
  void* const address = only_inlined();
  sink = 2;
  return address;
}

}  // namespace subject

namespace weft::symbols {
namespace {

Binary& self() {
  static const auto binary = Binary::open("/proc/self/exe");
  return *binary;
}

uint64_t in_file(const void* address) {
  Dl_info info;
  link_map* module = nullptr;
  dladdr1(address, &info, reinterpret_cast<void**>(&module), RTLD_DL_LINKMAP);
  return reinterpret_cast<uint64_t>(address) - module->l_addr;
}

std::vector<Entry> find(std::string_view name) { return find_function(std::array{&self()}, name); }

std::string failure_of(std::string_view name) {
  try {
    find(name);
  } catch (const Error& error) {
    return error.what();
  }
  return "no failure";
}

TEST(Demangle, SplitsNames) {
  EXPECT_EQ(demangle("_Z8checkouti@plt"), "checkout(int)@plt");
  EXPECT_EQ(demangle("i"), "i");
  EXPECT_EQ(qualified_name("std::pair<int, int> a::f<int, char>(void (*)(int)) const"), "a::f<int, char>");
  EXPECT_EQ(qualified_name("(anonymous namespace)::name[abi:cxx11]()"), "(anonymous namespace)::name");
  EXPECT_EQ(qualified_name("a::operator()(int)"), "a::operator()");
  EXPECT_EQ(without_template_arguments("a<b<c> >::operator<<"), "a::operator<<");
}

TEST(Demangle, SpellsRustAsItsSourceDoes) {
  EXPECT_EQ(demangle("_ZN4shop4main17h086b0cfd890a8ea9E.llvm.1234"), "shop::main");
  EXPECT_EQ(demangle("_ZN38_$LT$r..S$LT$T$GT$$u20$as$u20$r..W$GT$1w17hfee78b25361487eeE"),
            "<r::S<T> as r::W>::w");
  EXPECT_EQ(demangle("_ZN1f28_$u7b$$u7b$closure$u7d$$u7d$17h0000000000000001E"), "f::{{closure}}");
  EXPECT_EQ(demangle("_ZN1r13Gr$uf6$$udf$e8_$u8a08$17h0000000000000001E"), "r::Größe::計");
  EXPECT_EQ(demangle("_ZN4shop4headE"), "shop::head");
  EXPECT_EQ(qualified_name("drop_in_place<(A,B)>"), "drop_in_place<(A,B)>");
}

TEST(Demangle, SpellsRustsV0Names) {
  EXPECT_EQ(demangle("_RNvCs1a_4shop4main.llvm.1234"), "shop::main");
  EXPECT_EQ(demangle("_RNvMCs1a_4shopNtB2_4Cart3add"), "<shop::Cart>::add");
  EXPECT_EQ(demangle("_RNG_seed"), "_RNG_seed");
  EXPECT_EQ(without_template_arguments("<a::Cart<u8> as b::Priced<u8>>::price::<u8>::{closure#0}"),
            "a::Cart::price::{closure#0}");
  EXPECT_EQ(without_template_arguments(qualified_name("a::run::<fn() -> u8, u8>")), "a::run");
}

TEST(Binary, NamesAnAddressWithItsInlinedFunctions) {
  const uint64_t address = in_file(subject::holder()) - 1;
  EXPECT_EQ(self().name_of(*self().function_at(address)), "subject::holder()");
  const auto frames = self().source_at(address);
  ASSERT_EQ(frames.size(), 2U);
  EXPECT_EQ(frames[0].function, "subject::only_inlined()");
  EXPECT_EQ(frames[0].line, subject::inlined_line);
  EXPECT_EQ(frames[1].line, subject::inlined_line + 2);
  EXPECT_EQ(base_name(frames[1].file), "symbols_test.cpp");
}

TEST(Binary, NamesStubs) {
  const auto functions = self().functions().all();
  const auto stub = std::ranges::find(functions, "dladdr1@plt", &Function::symbol);
  ASSERT_NE(stub, functions.end());
  EXPECT_EQ(self().function_at(stub->address + 3), &*stub);
}

TEST(Binary, PrefersThePlainestAlias) {
  void* const address = dlsym(RTLD_NEXT, "getppid");
  Dl_info info;
  dladdr(address, &info);
  EXPECT_EQ(Binary::open(info.dli_fname)->function_at(in_file(address))->symbol, "getppid");
}

TEST(Binary, RefusesAnotherBuild) {
  EXPECT_NE(Binary::find("/proc/self/exe", self().file().build_id()), nullptr);
  EXPECT_EQ(Binary::find("/proc/self/exe", "0123456789"), nullptr);
  EXPECT_EQ(Binary::open("/dev/zero"), nullptr);
  EXPECT_EQ(ElfFile::from_bytes("\177ELF"), nullptr);
}

TEST(Lookup, TakesAsMuchOfANameAsIsGiven) {
  for (const char* name : {"holder", "subject::holder", "holder()", "_ZN7subject6holderEv"}) {
    EXPECT_EQ(find(name).at(0).function->address, in_file(reinterpret_cast<void*>(&subject::holder))) << name;
  }
  EXPECT_EQ(find("overloaded(int)").at(0).function->symbol, "_ZN7subject10overloadedEi");
}

TEST(Lookup, ExplainsFailures) {
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "subject::overloaded(int)", failure_of("overloaded"));
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "inlined into subject::holder()", failure_of("only_inlined"));
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "did you mean subject::holder", failure_of("subject::holdr"));
}

TEST(DebugInfo, ReadsSignatures) {
  const uint64_t address = find("overloaded(char const*, double, bool)").at(0).function->address;
  const Signature signature = self().debug_info()->signature_at(address).value();
  ASSERT_EQ(signature.parameters.size(), 3U);
  EXPECT_EQ(signature.parameters[0].kind, Parameter::Kind::text);
  EXPECT_EQ(signature.parameters[1].kind, Parameter::Kind::floating);
  EXPECT_EQ(signature.parameters[2].name, "is_odd");
  EXPECT_EQ(signature.results.at(0).size, 4);
}

}  // namespace
}  // namespace weft::symbols
