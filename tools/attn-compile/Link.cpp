//===- Link.cpp - Linking a module into a shared library ------------------===//

#include "tools/attn-compile/Emit.h"
#include "tools/common/Files.h"

#include <cstring>
#include <dlfcn.h>
#include <filesystem>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>
#include <vector>

using namespace attn;
using namespace attn::tools;
namespace fs = std::filesystem;

namespace {

class TemporaryFolder {
public:
  TemporaryFolder() : path(fs::temp_directory_path() / "attn-XXXXXX") {
    if (!mkdtemp(path.data()))
      refuse("cannot create '", path, "': ", std::strerror(errno));
  }
  TemporaryFolder(const TemporaryFolder &) = delete;
  ~TemporaryFolder() {
    std::error_code ignored;
    fs::remove_all(path, ignored);
  }

  std::string operator/(const char *name) const { return path + "/" + name; }

private:
  std::string path;
};

} // namespace

/// The copy of libattn_runtime that this process has loaded.
static std::string runtimeLibrary() {
  Dl_info info;
  if (!dladdr(dlsym(RTLD_NEXT, "attnEntryLaunch"), &info))
    refuse("cannot find libattn_runtime");
  return info.dli_fname;
}

static void runLinker(std::vector<std::string> command) {
  std::vector<char *> argv;
  argv.reserve(command.size() + 1);
  for (std::string &word : command)
    argv.push_back(word.data());
  argv.push_back(nullptr);

  pid_t child;
  if (int error =
          posix_spawnp(&child, argv[0], nullptr, nullptr, argv.data(), environ))
    refuse("cannot run '", command[0], "' to link: ", std::strerror(error),
           "; --emit=object needs no linker");
  int status;
  if (waitpid(child, &status, 0) < 0 || status != 0)
    refuse("'", command[0], "' failed to link the module");
}

std::string tools::linkLibrary(std::string_view object,
                               std::string_view source) {
  TemporaryFolder folder;
  writeFile(folder / "module.o", object);
  std::vector<std::string> command{"cc",
                                   "-shared",
                                   "-Wl,-z,defs",
                                   "-Wl,-z,noexecstack",
                                   "-o",
                                   folder / "module.so",
                                   folder / "module.o"};
  if (!source.empty()) {
    writeFile(folder / "interface.c", source);
    // Every module exports the same symbol, and each must find its own.
    command.insert(command.end(),
                   {"-fPIC", "-Wl,-Bsymbolic", folder / "interface.c"});
  }
  // No search path is recorded: whoever opens a module has loaded the runtime.
  command.insert(command.end(), {runtimeLibrary(), "-lm"});
  runLinker(command);
  return readFile(folder / "module.so");
}
