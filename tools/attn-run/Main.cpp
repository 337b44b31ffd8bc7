//===- Main.cpp - attn-run, which runs, checks and times a module ---------===//

#include "tools/attn-run/Run.h"
#include "tools/common/Tool.h"

#include <CLI/CLI.hpp>

using namespace attn::tools;

int main(int argc, char **argv) {
  RunOptions options;
  CLI::App app("Runs, checks and times the entries of a module.", "attn-run");
  app.add_option(
         "file", options.file,
         "MLIR (- is the standard input), or a library from attn-compile")
      ->required();
  app.add_option("--entry", options.entry, "The entry to run; all by default");
  app.add_option("--target", options.target,
                 "cpu, sm_89, sm_90a or sm_100a; by default the GPU's if there "
                 "is one, else cpu. "
                 "Without such a GPU, a GPU target runs in the emulator");
  app.add_flag("--emulate", options.emulate,
               "Use the emulator even if the GPU can run the target");
  app.add_option(
      "--input", options.inputs,
      "The inputs in order: a .npy file, a shape such as 1x4x500x128 "
      "for seeded data, a scalar's value, or _ for the default");
  app.add_option("--output", options.outputs,
                 "The .npy files to write, in order; _ skips an output");
  app.add_option("--seed", options.seed, "The seed of generated inputs")
      ->capture_default_str();
  CLI::Option *check =
      app.add_flag("--check", options.check,
                   "Compare with a reference, and fail past the error bounds");
  app.add_option("--against", options.against,
                 "Where --check runs the reference")
      ->check(CLI::IsMember({"cpu", "emulator"}))
      ->capture_default_str()
      ->needs(check);
  app.add_option("--reference", options.reference,
                 "The module that is the reference; by default the same")
      ->needs(check);
  app.add_flag("--bench", options.bench, "Time each entry");
  app.set_version_flag("--version", "attn-mlir " ATTN_VERSION);
  CLI11_PARSE(app, argc, argv);
  return runTool("attn-run", [&] { run(options); });
}
