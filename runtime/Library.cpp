//===- Library.cpp - Opening a module's shared library --------------------===//

#include "runtime/Error.h"
#include "runtime/Module.h"

#include <algorithm>
#include <cstring>
#include <dlfcn.h>
#include <filesystem>
#include <fstream>
#include <link.h>
#include <map>
#include <memory>
#include <mutex>
#include <sys/stat.h>

using namespace attn;

using FileHeader = ElfW(Ehdr);
using SegmentHeader = ElfW(Phdr);

/// The ELF header of this library, which tells the machine's architecture.
static const FileHeader &ownHeader() {
  Dl_info info;
  dladdr(reinterpret_cast<void *>(&ownHeader), &info);
  return *static_cast<const FileHeader *>(info.dli_fbase);
}

/// The loader maps a file without looking at its size, and then dies of SIGBUS
/// on a page past the end.
static void checkElf(const char *path, uint64_t size) {
  auto requireBytes = [&](uint64_t offset, uint64_t count) {
    if (offset > size || count > size - offset)
      fail(AttnErrorModule, "the module is cut off: it has ", size,
           " bytes, but needs at least ", offset + count);
  };
  std::ifstream file(path, std::ios::binary);
  if (!file)
    fail(AttnErrorModule, std::strerror(errno));
  FileHeader header{};
  file.read(reinterpret_cast<char *>(&header), sizeof header);
  if (std::memcmp(header.e_ident, ELFMAG, std::min<uint64_t>(size, SELFMAG)))
    fail(AttnErrorModule, "it is not a shared library");
  requireBytes(0, sizeof header);
  if (header.e_machine != ownHeader().e_machine)
    fail(AttnErrorModule, "the module was compiled for another CPU: its ELF ",
         "machine is ", header.e_machine, ", and this one's is ",
         ownHeader().e_machine);
  if (header.e_type != ET_DYN)
    fail(AttnErrorModule, "it is an ELF file, but not a shared library");

  requireBytes(header.e_shoff, uint64_t{header.e_shnum} * header.e_shentsize);
  requireBytes(header.e_phoff, header.e_phnum * sizeof(SegmentHeader));
  file.seekg(static_cast<std::streamoff>(header.e_phoff));
  for (int i = 0; i < header.e_phnum; ++i) {
    SegmentHeader segment{};
    file.read(reinterpret_cast<char *>(&segment), sizeof segment);
    requireBytes(segment.p_offset, segment.p_filesz);
  }
}

/// The loader answers a name that it has open with that library, even if the
/// file has since been replaced. So each file that has stood at a path gets its
/// own spelling of it, with one more leading slash.
static std::string loaderName(const char *path, ino_t inode) {
  static std::mutex mutex;
  static auto &filesAtPath = *new std::map<std::string, std::vector<ino_t>>;

  std::string name = std::filesystem::absolute(path);
  std::lock_guard lock(mutex);
  std::vector<ino_t> &files = filesAtPath[name];
  size_t index = std::find(files.begin(), files.end(), inode) - files.begin();
  if (index == files.size())
    files.push_back(inode);
  return std::string(index, '/') + name;
}

[[noreturn]] static void failToLoad(const char *reason) {
  if (const char *function = std::strstr(reason, "symbol: attnRt"))
    fail(AttnErrorModule, "the module is from a later release: it calls ",
         std::strchr(function, ' ') + 1, ", which this runtime lacks");
  fail(AttnErrorModule, reason);
}

static void closeLibrary(void *library) { dlclose(library); }

static AttnModule *openModule(const char *path) {
  struct stat status;
  if (stat(path, &status) != 0)
    fail(AttnErrorModule, std::strerror(errno));
  if (!S_ISREG(status.st_mode))
    fail(AttnErrorModule, "it is not a regular file");
  checkElf(path, status.st_size);

  std::unique_ptr<void, void (*)(void *)> library(
      dlopen(loaderName(path, status.st_ino).c_str(), RTLD_NOW | RTLD_LOCAL),
      closeLibrary);
  if (!library)
    failToLoad(dlerror());
  void *table = dlsym(library.get(), abi::kDefaultSymbol);
  if (!table)
    fail(AttnErrorModule, "it does not export ", abi::kDefaultSymbol,
         "; a module with another symbol goes to attnModuleCreate");
  AttnModule *module = createModule(static_cast<const void *const *>(table),
                                    closeLibrary, nullptr);
  module->owner = library.release();
  return module;
}

AttnError *attnModuleOpen(const char *path, AttnModule **module) {
  return guard([&] {
    requireNonNull(path, "path");
    requireNonNull(module, "module");
    try {
      *module = openModule(path);
    } catch (const Failure &failure) {
      fail(failure.code, "cannot open '", path, "': ", failure.what());
    }
  });
}
