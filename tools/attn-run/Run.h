//===- Run.h - What attn-run does -------------------------------*- C++ -*-===//

#ifndef ATTN_TOOLS_RUN_RUN_H
#define ATTN_TOOLS_RUN_RUN_H

#include <cstdint>
#include <string>
#include <vector>

namespace attn::tools {

/// attn-run's flags. A string without a default is empty if its flag was not
/// given.
struct RunOptions {
  std::string file;
  std::string entry;
  std::string target;
  std::string reference;
  std::string against = "cpu";
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  uint32_t seed = 0;
  bool emulate = false;
  bool check = false;
  bool bench = false;
};

/// Runs the chosen entries and prints the results. Fails if a check does.
void run(const RunOptions &options);

} // namespace attn::tools

#endif // ATTN_TOOLS_RUN_RUN_H
