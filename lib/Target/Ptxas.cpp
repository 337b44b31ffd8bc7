//===- Ptxas.cpp - Running NVIDIA's assembler -----------------------------===//

#include "attn/Target/CodeGen.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Process.h"
#include "llvm/Support/Program.h"
#include "llvm/Support/Regex.h"

#include <dlfcn.h>

namespace mlir::attn {

namespace fs = llvm::sys::fs;

std::string findPtxas() {
  using llvm::sys::Process;
  if (std::optional<std::string> named = Process::GetEnv("ATTN_PTXAS"))
    return *named;
  if (llvm::ErrorOr<std::string> onPath = llvm::sys::findProgramByName("ptxas"))
    return *onPath;

  SmallVector<std::string> roots;
  if (std::optional<std::string> home = Process::GetEnv("CUDA_HOME"))
    roots.push_back(*home);
  roots.push_back("/usr/local/cuda");
  if (Dl_info library; dladdr(reinterpret_cast<void *>(&findPtxas), &library))
    roots.push_back(llvm::sys::path::parent_path(library.dli_fname).str() +
                    "/..");
  for (const std::string &root : roots)
    if (std::string path = root + "/bin/ptxas"; fs::can_execute(path))
      return path;
  return "";
}

static llvm::StringMap<KernelReport> parseLog(StringRef log) {
  static const llvm::Regex kEntry("entry function '([^']*)'"),
      kNote("(\\(C75[0-9]+\\).*function '([^']*)'.*)"),
      kSpills("([0-9]+) bytes spill stores"),
      kRegisters("Used ([0-9]+) registers");
  llvm::StringMap<KernelReport> kernels;
  StringRef current;
  for (StringRef line : llvm::split(log, '\n')) {
    SmallVector<StringRef, 3> found;
    int64_t number = 0;
    if (kNote.match(line, &found))
      kernels[found[2]].notes.push_back(found[1].str());
    else if (line.contains("(C75"))
      kernels[current].notes.push_back(line.str());
    else if (kEntry.match(line, &found))
      current = found[1];
    else if (kSpills.match(line, &found) && !found[1].getAsInteger(10, number))
      kernels[current].spillBytes += number;
    else if (kRegisters.match(line, &found) &&
             !found[1].getAsInteger(10, number))
      kernels[current].registers = number;
  }
  // A note that comes before the first kernel, and names none, is on them all.
  SmallVector<std::string, 0> general = kernels[""].notes;
  kernels.erase("");
  for (auto &kernel : kernels)
    llvm::append_range(kernel.second.notes, general);
  return kernels;
}

static std::string contentsOf(StringRef path) {
  auto buffer = llvm::MemoryBuffer::getFile(path);
  return buffer ? (*buffer)->getBuffer().str() : "";
}

llvm::Expected<Cubin> assemble(StringRef ptxas, StringRef ptx,
                               const Target &target) {
  SmallString<128> folder;
  if (std::error_code error = fs::createUniqueDirectory("attn", folder))
    return llvm::createStringError("no temporary folder for ptxas: " +
                                   error.message());
  llvm::scope_exit cleanUp(
      [&] { std::ignore = fs::remove_directories(folder); });
  std::string input = (folder + "/kernels.ptx").str(),
              output = (folder + "/kernels.cubin").str(),
              log = (folder + "/log").str();
  if (llvm::Error error = llvm::writeToOutput(input, [&](raw_ostream &os) {
        os << ptx;
        return llvm::Error::success();
      }))
    return error;

  std::string problem;
  int status = llvm::sys::ExecuteAndWait(
      ptxas, {ptxas, "-v", "-arch", target.chip, input, "-o", output},
      std::nullopt, {StringRef(), StringRef(log), StringRef(log)}, 0, 0,
      &problem);
  if (status != 0)
    return llvm::createStringError(ptxas + " failed: " + problem +
                                   contentsOf(log));
  return Cubin{contentsOf(output), parseLog(contentsOf(log))};
}

} // namespace mlir::attn
