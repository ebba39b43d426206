#include "symbols/debuginfod.hpp"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <fmt/core.h>

#include <atomic>
#include <cerrno>
#include <cstdlib>
#include <cstring>

namespace weft::symbols {
namespace {

template <class Pointer>
Pointer function_in(void* library, const char* name) {
  return reinterpret_cast<Pointer>(::dlsym(library, name));
}

}  // namespace

std::unique_ptr<ElfFile> download_debug_file(const std::string& build_id,
                                             std::vector<std::string>& warnings) {
  static std::atomic<bool> has_given_up = false;
  const char* const urls = ::secure_getenv(DEBUGINFOD_URLS_ENV_VAR);
  // The id can come from a trace, and becomes part of a URL and of a path.
  if (urls == nullptr || urls[std::strspn(urls, " ")] == '\0' || has_given_up || build_id.empty() ||
      build_id.find_first_not_of("0123456789abcdef") != std::string::npos)
    return nullptr;
  // Linking it would load libcurl and thirty more libraries at every start.
  static void* const library = ::dlopen(DEBUGINFOD_SONAME, RTLD_NOW);
  if (library == nullptr) {
    has_given_up = true;
    warnings.emplace_back("DEBUGINFOD_URLS is set, but " DEBUGINFOD_SONAME
                          " cannot be loaded; install it (libdebuginfod1 on Debian)");
    return nullptr;
  }
  const std::unique_ptr<debuginfod_client, decltype(&debuginfod_end)> client(
      function_in<decltype(&debuginfod_begin)>(library, "debuginfod_begin")(),
      function_in<decltype(&debuginfod_end)>(library, "debuginfod_end"));
  const auto find = function_in<decltype(&debuginfod_find_debuginfo)>(library, "debuginfod_find_debuginfo");
  char* path = nullptr;
  const int result =
      client ? find(client.get(), reinterpret_cast<const unsigned char*>(build_id.c_str()), 0, &path)
             : -ENOMEM;
  if (result < 0) {
    if (result == -ENOENT) return nullptr;
    has_given_up = result == -ECONNREFUSED || result == -EHOSTUNREACH || result == -ETIME;
    warnings.push_back(
        fmt::format("its debug file could not be downloaded: {}; check DEBUGINFOD_URLS, or unset it",
                    std::strerror(-result)));
    return nullptr;
  }
  const Descriptor cached(result);
  const std::unique_ptr<char, void (*)(void*)> owned_path(path, std::free);
  auto file = ElfFile::open(path);
  if (file && file->build_id() == build_id) return file;
  warnings.push_back(fmt::format(
      "what debuginfod gave for it is not that build's debug file; remove {} to ask again", path));
  return nullptr;
}

}  // namespace weft::symbols
