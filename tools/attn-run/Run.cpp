//===- Run.cpp - What attn-run does ---------------------------------------===//

#include "tools/attn-run/Run.h"

#include "tools/attn-run/Compare.h"
#include "tools/attn-run/Execution.h"
#include "tools/attn-run/Inputs.h"
#include "tools/attn-run/Npy.h"
#include "tools/attn-run/Program.h"
#include "tools/common/Files.h"

#include <chrono>
#include <iomanip>
#include <iostream>
#include <optional>

using namespace attn;
using namespace attn::tools;

static constexpr uint8_t kResultPoison = 0x5a;
static constexpr uint8_t kReferencePoison = 0xa5;

namespace {

/// What --check compares with.
struct Reference {
  Program program;
  /// The share of the error bounds that a difference may take.
  double tolerance;
};

} // namespace

/// The emulator rounds where the GPU does. Only the order of sums and the last
/// bits of approximate instructions differ, which tips a rounding now and then.
static constexpr double kEmulatorTolerance = 1.0 / 3;

static Reference openReference(const RunOptions &options, const Source &source,
                               const Program &program) {
  bool isNamed = !options.reference.empty();
  const Source &chosen = isNamed ? Source(options.reference) : source;
  if (options.against == "emulator") {
    if (!program.isOnGpu())
      refuse("--against emulator needs a run on a GPU, but this one is of ",
             program.describe());
    return {{chosen, program.target, /*emulate=*/true}, kEmulatorTolerance};
  }
  if (!isNamed && source.isLibrary() && !holdsTarget(program.module, "cpu"))
    refuse("--check needs code for the cpu target, and the library has none; ",
           "name it with --reference");
  if (!isNamed && program.target == "cpu")
    refuse("--check would compare the cpu target with itself; name a GPU's ",
           "with --target, or another module with --reference");
  return {{chosen, "cpu", /*emulate=*/false}, 1};
}

static std::vector<const AttnEntry *> chooseEntries(const Program &program,
                                                    const RunOptions &options) {
  if (!options.entry.empty())
    return {program.findEntry(options.entry.c_str())};
  std::vector<const AttnEntry *> entries;
  while (const AttnEntry *entry =
             attnModuleEntry(program.module.get(), entries.size()))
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
                  const std::vector<Tensor> &inputs, Tolerance tolerance) {
  if (results.size() != expected.size())
    refuse("the entry and its reference must have as many outputs, but have ",
           results.size(), " and ", expected.size());
  bool allPassed = true;
  for (size_t i = 0; i < results.size(); ++i) {
    Verdict verdict = compare(results[i], expected[i], inputs, tolerance);
    std::cout << (verdict.passed ? "  ok: " : "  FAILED: ") << "output " << i
              << ", " << storage << ": " << verdict.detail << '\n';
    allPassed &= verdict.passed;
  }
  return allPassed;
}

static bool checkEntry(const AttnEntry *entry, Device &device,
                       const Reference &reference,
                       const std::vector<Tensor> &inputs,
                       const std::vector<Tensor> &results) {
  std::vector<Tensor> expected;
  try {
    expected = Execution(reference.program.findEntry(attnEntryName(entry)),
                         inputs, *reference.program.device, Storage::RowMajor,
                         kReferencePoison)
                   .run();
  } catch (const Failure &failure) {
    refuse("in the reference, ", failure.what());
  }
  Tolerance tolerance{reference.tolerance,
                      endsWith(attnEntryName(entry), "_backward")};
  bool passed = judge("row-major", results, expected, inputs, tolerance);
  Execution headsLast(entry, inputs, device, Storage::HeadsLast, kResultPoison);
  return judge("heads last", headsLast.run(), expected, inputs, tolerance) &&
         passed;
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
                     const std::optional<Reference> &reference,
                     const RunOptions &options) {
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
      !reference || checkEntry(entry, device, *reference, inputs, results);
  if (options.bench)
    bench(execution);
  return passed;
}

void tools::run(const RunOptions &options) {
  Source source(options.file);
  Program program(source, options.target, options.emulate);
  std::vector<const AttnEntry *> entries = chooseEntries(program, options);
  std::optional<Reference> reference;
  if (options.check)
    reference = openReference(options, source, program);

  std::cout << "Running " << program.describe() << '\n';
  if (reference)
    std::cout << "Comparing with " << reference->program.describe() << '\n';
  std::vector<const AttnEntry *> failed;
  for (const AttnEntry *entry : entries)
    if (!runEntry(entry, *program.device, reference, options))
      failed.push_back(entry);
  if (!failed.empty())
    refuse("the check failed for ", join(failed, ", ", attnEntryName));
  if (options.check)
    std::cout << "The check passed.\n";
}
