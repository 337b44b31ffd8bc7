//===- Run.cpp - What attn-run does ---------------------------------------===//

#include "tools/attn-run/Run.h"

#include "tools/attn-run/Compare.h"
#include "tools/attn-run/Execution.h"
#include "tools/attn-run/Inputs.h"
#include "tools/attn-run/Npy.h"
#include "tools/common/Files.h"
#include "tools/common/Tool.h"

#include <chrono>
#include <iomanip>
#include <iostream>

using namespace attn;
using namespace attn::tools;

static constexpr uint8_t kResultPoison = 0x5a;
static constexpr uint8_t kReferencePoison = 0xa5;

static std::string defaultTarget() {
  if (attnDeviceCount() == 0)
    return "cpu";
  const char *target = nullptr;
  try {
    check(attnDeviceTarget({kDLCUDA, 0}, &target));
  } catch (const Failure &failure) {
    refuse(failure.what(), "; --target cpu runs on the CPU");
  }
  return target;
}

/// Compiles MLIR for `target`, or opens a library, which must be for it. An
/// empty target is the library's own, or this machine's.
static Module openModule(const Source &source, const std::string &target) {
  if (!source.isLibrary())
    return load(compile(source, target.empty() ? defaultTarget() : target));
  AttnModule *opened = nullptr;
  check(attnModuleOpen(source.name.c_str(), &opened));
  Module module(opened, attnModuleDestroy);
  if (!target.empty() && target != attnModuleTarget(opened, 0))
    refuse("'", source.name, "' was compiled for ", attnModuleTarget(opened, 0),
           ", not for ", target);
  return module;
}

static Module openReference(const RunOptions &options, const Source &source,
                            const std::string &target) {
  if (!options.check)
    return {nullptr, attnModuleDestroy};
  if (!options.reference.empty())
    return openModule(Source(options.reference), "cpu");
  if (source.isLibrary())
    refuse("--check compiles MLIR for the cpu target, and a library has none; ",
           "name it with --reference");
  if (target == "cpu")
    refuse("--check would compare the cpu target with itself; run on a GPU, ",
           "or name another module with --reference");
  return openModule(source, "cpu");
}

static const AttnEntry *findEntry(const Module &module, const char *name) {
  const AttnEntry *entry = nullptr;
  check(attnModuleFindEntry(module.get(), name, &entry));
  return entry;
}

static std::vector<const AttnEntry *> chooseEntries(const Module &module,
                                                    const RunOptions &options) {
  if (!options.entry.empty())
    return {findEntry(module, options.entry.c_str())};
  std::vector<const AttnEntry *> entries;
  while (const AttnEntry *entry = attnModuleEntry(module.get(), entries.size()))
    entries.push_back(entry);
  if (entries.empty())
    refuse("the module has no public function to run");
  if (entries.size() > 1 &&
      !(options.inputs.empty() && options.outputs.empty()))
    refuse("--input and --output need one entry; choose with --entry from ",
           join(entries, ", ", attnEntryName));
  return entries;
}

static void checkOutputPaths(const RunOptions &options,
                             const AttnEntry *entry) {
  if (options.outputs.size() > attnEntryNumOutputs(entry))
    refuse("got ", options.outputs.size(), " outputs for ",
           spellSignature(entry));
  for (const std::string &path : options.outputs) {
    if (path == "-")
      refuse("--output must be a file: the standard output has the summary");
    if (path != "_" &&
        std::count(options.outputs.begin(), options.outputs.end(), path) > 1)
      refuse("--output names '", path, "' twice");
    requireDistinct(path, options.file);
    requireDistinct(path, options.reference);
  }
}

static void printInputs(const AttnEntry *entry,
                        const std::vector<Tensor> &inputs) {
  auto describe = [](const Tensor &input) {
    return input.type().rank == 0 ? input.spellElement(0) : spell(input.type());
  };
  std::cout << attnEntryName(entry) << "(" << join(inputs, ", ", describe)
            << ")" << std::endl;
}

/// Prints a verdict on each result, and returns whether all passed.
static bool judge(const char *storage, const std::vector<Tensor> &results,
                  const std::vector<Tensor> &expected,
                  const std::vector<Tensor> &inputs) {
  if (results.size() != expected.size())
    refuse("the entry and its reference must have as many outputs, but have ",
           results.size(), " and ", expected.size());
  bool allPassed = true;
  for (size_t i = 0; i < results.size(); ++i) {
    Verdict verdict = compare(results[i], expected[i], inputs);
    std::cout << (verdict.passed ? "  ok: " : "  FAILED: ") << "output " << i
              << ", " << storage << ": " << verdict.detail << '\n';
    allPassed &= verdict.passed;
  }
  return allPassed;
}

static bool checkEntry(const AttnEntry *entry, Device &device,
                       const Module &reference,
                       const std::vector<Tensor> &inputs,
                       const std::vector<Tensor> &results) {
  std::vector<Tensor> expected;
  try {
    expected = Execution(findEntry(reference, attnEntryName(entry)), inputs,
                         *Device::forTarget("cpu"), Storage::RowMajor,
                         kReferencePoison)
                   .run();
  } catch (const Failure &failure) {
    refuse("in the reference, ", failure.what());
  }
  bool passed = judge("row-major", results, expected, inputs);
  Execution headsLast(entry, inputs, device, Storage::HeadsLast, kResultPoison);
  return judge("heads last", headsLast.run(), expected, inputs) && passed;
}

static void bench(Execution &execution) {
  using Clock = std::chrono::steady_clock;
  constexpr size_t minRuns = 5, maxRuns = 1000;
  Clock::time_point deadline = Clock::now() + std::chrono::seconds(1);
  std::vector<double> times;
  while (times.size() < minRuns ||
         (times.size() < maxRuns && Clock::now() < deadline))
    times.push_back(execution.time() * 1e3);
  std::sort(times.begin(), times.end());
  std::cout << concat(std::setprecision(4), "  time: ", times[times.size() / 2],
                      " ms (median of ", times.size(), " runs, from ",
                      times.front(), " to ", times.back(), ")\n");
}

/// Returns false if the entry fails its check.
static bool runEntry(const AttnEntry *entry, Device &device,
                     const Module &reference, const RunOptions &options) {
  checkOutputPaths(options, entry);
  std::vector<Tensor> inputs = makeInputs(entry, options.inputs, options.seed);
  printInputs(entry, inputs);
  Execution execution(entry, inputs, device, Storage::RowMajor, kResultPoison);
  std::vector<Tensor> results = execution.run();
  for (size_t i = 0; i < results.size(); ++i) {
    std::cout << "  output " << i << ": " << spell(results[i].type()) << ", "
              << summarize(results[i]) << '\n';
    if (i < options.outputs.size() && options.outputs[i] != "_")
      writeFile(options.outputs[i], formatNpy(results[i]));
  }
  bool passed =
      !reference || checkEntry(entry, device, reference, inputs, results);
  if (options.bench)
    bench(execution);
  return passed;
}

void tools::run(const RunOptions &options) {
  Source source(options.file);
  Module module = openModule(source, options.target);
  std::string target = attnModuleTarget(module.get(), 0);
  std::unique_ptr<Device> device = Device::forTarget(target);
  std::vector<const AttnEntry *> entries = chooseEntries(module, options);
  Module reference = openReference(options, source, target);

  std::cout << "Running target " << target << " on " << device->describe()
            << '\n';
  std::vector<const AttnEntry *> failed;
  for (const AttnEntry *entry : entries)
    if (!runEntry(entry, *device, reference, options))
      failed.push_back(entry);
  if (!failed.empty())
    refuse("the check failed for ", join(failed, ", ", attnEntryName));
  if (options.check)
    std::cout << "The check passed.\n";
}
