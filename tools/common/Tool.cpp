//===- Tool.cpp - The C APIs, as the tools use them -----------------------===//

#include "tools/common/Tool.h"

#include "runtime/Types.h"
#include "tools/common/Files.h"

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <iostream>

using namespace attn;
using namespace attn::tools;

Source::Source(const std::string &path)
    : name(path == "-" ? "<stdin>" : path), bytes(readFile(path)) {}

bool Source::isLibrary() const {
  return bytes.rfind("\177ELF", 0) == 0 ||
         std::filesystem::path(name).extension() == ".so";
}

Artifact tools::compile(const Source &source, const std::string &target,
                        bool emulate, const char *symbol) {
  AttnCompileOptions options{};
  options.size = sizeof options;
  options.target = target.c_str();
  options.sourceName = source.name.c_str();
  options.symbol = symbol;
  options.emulate = emulate;
  AttnArtifact *artifact = nullptr;
  check(attnCompile(source.bytes.c_str(), source.bytes.size(), &options,
                    &artifact));
  return {artifact, attnArtifactDestroy};
}

Module tools::load(const Artifact &artifact) {
  AttnBytes object = attnArtifactObject(artifact.get());
  AttnModule *module = nullptr;
  check(attnModuleLoadObject(object.data, object.size, &module));
  return {module, attnModuleDestroy};
}

std::vector<std::string> tools::targetsOf(const AttnModule *module) {
  std::vector<std::string> targets;
  while (const char *target = attnModuleTarget(module, targets.size()))
    targets.emplace_back(target);
  return targets;
}

bool tools::holdsTarget(const Module &module, const std::string &target) {
  std::vector<std::string> targets = targetsOf(module.get());
  return std::find(targets.begin(), targets.end(), target) != targets.end();
}

std::string tools::spellSignature(const AttnEntry *entry) {
  auto spellAll = [&](auto typeAt) {
    std::string text;
    for (size_t i = 0; const AttnType *type = typeAt(entry, i); ++i)
      text += (i ? ", " : "") + spell(*type);
    return text;
  };
  return concat(attnEntryName(entry), "(", spellAll(attnEntryInput), ") -> (",
                spellAll(attnEntryOutput), ")");
}

int tools::runTool(const char *name, const std::function<void()> &body) {
  std::string message;
  try {
    body();
    if (!std::cout.flush())
      refuse("cannot write to the standard output");
    return EXIT_SUCCESS;
  } catch (const std::bad_alloc &) {
    message = "out of memory";
  } catch (const std::exception &exception) {
    message = exception.what();
  }
  message.erase(message.find_last_not_of('\n') + 1);
  // Diagnostics start with their own place, which editors look for.
  if (message.find(": error: ") == std::string::npos)
    std::cerr << name << ": error: ";
  std::cerr << message << '\n';
  return EXIT_FAILURE;
}
