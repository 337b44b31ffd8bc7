//===- Main.cpp - attn-compile, which compiles ahead of time --------------===//

#include "runtime/Abi.h"
#include "tools/attn-compile/Emit.h"
#include "tools/common/Files.h"

#include <CLI/CLI.hpp>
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
  int multiprocessors = 132;
  bool emulate = false;
  bool mlirInterface = false;
  bool report = false;
};

} // namespace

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
  if (options.mlirInterface &&
      (options.emit != "library" || options.symbol != abi::kDefaultSymbol))
    refuse("--mlir-interface needs a library with the default symbol");
  if (options.mlirInterface && options.target != "cpu" && !options.emulate)
    refuse("--mlir-interface passes host memory, so it needs --target cpu or "
           "--emulate");
  if (options.emit == "ptx" && options.emulate)
    refuse("there is no PTX with --emulate, whose kernels are host code");
  requireDistinct(options.output, options.input);
}

static void emit(const Artifact &artifact, const Options &options) {
  std::string_view object = view(attnArtifactObject(artifact.get()));
  if (options.emit == "library") {
    std::string interface =
        options.mlirInterface ? makeMlirInterface(load(artifact).get()) : "";
    writeFile(options.output, linkLibrary(object, interface), 0777);
  } else if (options.emit == "object") {
    writeFile(options.output, object);
  } else if (options.emit == "header") {
    writeFile(options.output, makeHeader(load(artifact).get(), options.symbol));
  } else if (options.emit == "ptx") {
    std::string_view ptx = view(attnArtifactPtx(artifact.get()));
    if (ptx.empty())
      refuse("there is no PTX: the module has no GPU kernels for target ",
             options.target);
    writeFile(options.output,
              concat(ptx, describeLaunches(load(artifact).get(),
                                           options.multiprocessors)));
  }
}

static void run(Options options) {
  completeOptions(options);
  Source source(options.input);
  if (source.isLibrary())
    refuse("'", source.name, "' is already compiled; give its MLIR");
  // These are read off the loaded module, which needs the default symbol.
  bool loads = options.emit == "header" || options.emit == "ptx";
  Artifact artifact = compile(source, options.target, options.emulate,
                              loads ? nullptr : options.symbol.c_str());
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
  app.add_flag("--mlir-interface", options.mlirInterface,
               "Also define the functions that --attn-outline calls");
  app.add_option("--multiprocessors", options.multiprocessors,
                 "The size of the GPU that the launch facts of PTX are for")
      ->check(CLI::Range(1, 1 << 16))
      ->capture_default_str();
  app.add_flag("--report", options.report,
               "Print each kernel's tile, registers, shared memory, spills and "
               "instruction for products");
  app.set_version_flag("--version", "attn-mlir " ATTN_VERSION);
  CLI11_PARSE(app, argc, argv);
  return runTool("attn-compile", [&] { run(options); });
}
