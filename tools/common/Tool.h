//===- Tool.h - The C APIs, as the tools use them ---------------*- C++ -*-===//

#ifndef ATTN_TOOLS_COMMON_TOOL_H
#define ATTN_TOOLS_COMMON_TOOL_H

#include "attn-c/Compiler.h"
#include "runtime/Failure.h"

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace attn::tools {

using Artifact = std::unique_ptr<AttnArtifact, decltype(&attnArtifactDestroy)>;
using Module = std::unique_ptr<AttnModule, decltype(&attnModuleDestroy)>;

/// Fails because of what the user gave.
template <typename... Parts>
[[noreturn]] void refuse(const Parts &...parts) {
  fail(AttnErrorValue, parts...);
}

inline std::string_view view(AttnBytes bytes) {
  return {bytes.data, bytes.size};
}

inline bool endsWith(std::string_view text, std::string_view suffix) {
  return text.size() >= suffix.size() &&
         text.substr(text.size() - suffix.size()) == suffix;
}

/// A file's content, or the standard input's if its path is "-".
struct Source {
  explicit Source(const std::string &path);

  /// Whether it is a compiled module rather than MLIR.
  bool isLibrary() const;

  std::string name;
  std::string bytes;
};

Artifact compile(const Source &source, const std::string &target, bool emulate,
                 const char *symbol = nullptr);

Module load(const Artifact &artifact);

std::vector<std::string> targetsOf(const AttnModule *module);
bool holdsTarget(const Module &module, const std::string &target);

/// The entry as a function type: `name(inputs) -> outputs`.
std::string spellSignature(const AttnEntry *entry);

/// Runs `body` and returns the exit status, having printed any failure.
int runTool(const char *name, const std::function<void()> &body);

} // namespace attn::tools

#endif // ATTN_TOOLS_COMMON_TOOL_H
