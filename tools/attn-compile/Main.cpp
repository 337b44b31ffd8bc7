//===- Main.cpp - attn-compile, which compiles ahead of time --------------===//

#include "runtime/Abi.h"
#include "tools/attn-compile/Emit.h"
#include "tools/common/Files.h"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cctype>
#include <iostream>

using namespace attn;
using namespace attn::tools;

namespace {

struct Options {
  std::string input;
  std::string target;
  std::string output;
  std::string emit;
  std::string symbol = abi::kDefaultSymbol;
  bool emulate = false;
  bool report = false;
};

} // namespace

static bool isIdentifier(const std::string &name) {
  auto isLetter = [](unsigned char c) { return std::isalpha(c) || c == '_'; };
  auto isPart = [&](unsigned char c) { return isLetter(c) || std::isdigit(c); };
  return isLetter(name[0]) && std::all_of(name.begin(), name.end(), isPart);
}

/// Fills in what to emit and where. `emit` stays empty for a report alone.
static void completeOptions(Options &options) {
  if (options.emit.empty() && (!options.output.empty() || !options.report))
    options.emit = "library";
  if (options.output.empty() && !options.emit.empty()) {
    if (options.emit == "library" || options.emit == "object")
      refuse("name the ", options.emit, " to write with -o");
    options.output = "-";
  }
  if (!isIdentifier(options.symbol))
    refuse("--symbol must be a C identifier, but is '", options.symbol, "'");
  requireDistinct(options.output, options.input);
}

static void emit(const Artifact &artifact, const Options &options) {
  std::string_view object = view(attnArtifactObject(artifact.get()));
  if (options.emit == "library") {
    writeFile(options.output, linkLibrary(object), 0777);
  } else if (options.emit == "object") {
    writeFile(options.output, object);
  } else if (options.emit == "header") {
    writeFile(options.output, makeHeader(load(artifact).get(), options.symbol));
  } else if (options.emit == "ptx") {
    std::string_view ptx = view(attnArtifactPtx(artifact.get()));
    if (ptx.empty())
      refuse("there is no PTX: the module has no GPU kernels for target ",
             options.target);
    writeFile(options.output, ptx);
  }
}

static void run(Options options) {
  completeOptions(options);
  Source source(options.input);
  if (source.isLibrary())
    refuse("'", source.name, "' is already compiled; give its MLIR");
  // A header is read off the loaded module, which needs the default symbol.
  Artifact artifact =
      compile(source, options.target, options.emulate,
              options.emit == "header" ? nullptr : options.symbol.c_str());
  emit(artifact, options);
  if (options.report)
    (options.output == "-" ? std::cerr : std::cout)
        << formatReport(view(attnArtifactReport(artifact.get())));
}

int main(int argc, char **argv) {
  Options options;
  CLI::App app("Compiles a module of attention ops ahead of time.",
               "attn-compile");
  app.add_option("file", options.input,
                 "MLIR text or bytecode; - is the standard input")
      ->required();
  app.add_option("--target", options.target,
                 "cpu, sm_89, sm_90a or sm_100a; several, with commas, go into "
                 "one module")
      ->required();
  app.add_option("-o,--output", options.output,
                 "Where to write; PTX and headers go to the standard output "
                 "by default");
  app.add_option("--emit", options.emit,
                 "What to write; a shared library by default")
      ->check(CLI::IsMember({"library", "object", "ptx", "header"}));
  app.add_option("--symbol", options.symbol,
                 "The symbol that the module exports")
      ->capture_default_str();
  app.add_flag(
      "--emulate", options.emulate,
      "Compile a GPU target for the emulator, which takes CPU tensors");
  app.add_flag("--report", options.report,
               "Print each kernel's tile, registers, shared memory, spills and "
               "instruction for products");
  CLI11_PARSE(app, argc, argv);
  return runTool("attn-compile", [&] { run(options); });
}
