//===- LaunchLog.cpp - Launches that are only described -------------------===//

#include "runtime/LaunchLog.h"

#include "runtime/Failure.h"
#include "runtime/Types.h"

#include <cstring>
#include <iomanip>
#include <nlohmann/json.hpp>

using namespace attn;
using Json = nlohmann::ordered_json;

// Compiled code passes a kernel bare pointers. To tell which buffer one is in,
// each buffer gets a made-up address, which is never read. From the high bits
// down it has the kind of buffer, its number, and an offset that starts in the
// middle of its range, since a stride may be negative.
static constexpr int kKindShift = 50, kNumberShift = 42;
static constexpr uint64_t kMiddle = uint64_t{1} << (kNumberShift - 1);
static constexpr size_t kMostBuffers = 1 << (kKindShift - kNumberShift);
static constexpr size_t kTensorMapBytes = 128;

namespace {

enum BufferKind : uint8_t { kInput, kOutput, kWorkspace };

struct Parameter {
  size_t bytes = 0;
  bool isPointer = false;
};

} // namespace

static void *mark(BufferKind kind, size_t number) {
  if (number >= kMostBuffers)
    fail(AttnErrorValue, "launches are described for at most ", kMostBuffers,
         " inputs and as many outputs");
  return reinterpret_cast<void *>(uint64_t{kind} << kKindShift |
                                  number << kNumberShift | kMiddle);
}

/// Keeps the alignment, which decides what is copied.
static DLTensor mark(DLTensor tensor, BufferKind kind, size_t number) {
  tensor.byte_offset = addressOf(tensor) % AttnWorkspaceAlignment;
  tensor.data = mark(kind, number);
  return tensor;
}

static Json describeAddress(uint64_t address) {
  auto kind = address >> kKindShift & 3;
  Json place{{"buffer", kind == kInput    ? "input"
                        : kind == kOutput ? "output"
                                          : "workspace"}};
  if (kind != kWorkspace)
    place["index"] = (address >> kNumberShift) % kMostBuffers;
  place["offset"] = static_cast<int64_t>(address % (2 * kMiddle) - kMiddle);
  return place;
}

MarkedCall::MarkedCall(const AttnCall &original, std::vector<AttnType> outputs)
    : call(original), outputTypes(std::move(outputs)),
      inputs(original.inputs, original.inputs + original.numInputs) {
  tensors.reserve(outputTypes.size() + inputs.size());
  for (AttnType &type : outputTypes) {
    size_t n = tensors.size();
    tensors.push_back(mark(original.outputs ? original.outputs[n]
                                            : rowMajorTensor(type, nullptr),
                           kOutput, n));
  }
  for (size_t n = 0; n < inputs.size(); ++n)
    if (inputs[n].kind == AttnValueTensor)
      inputs[n].as.tensor =
          &tensors.emplace_back(mark(*inputs[n].as.tensor, kInput, n));
  call.inputs = inputs.data();
  call.outputs = tensors.data();
  call.numOutputs = outputTypes.size();
  call.workspace = mark(kWorkspace, 0);
}

/// The parameters of `kernel`, from lines such as `.param .u64 .ptr name` and
/// `.param .align 64 .b8 name[128]`.
static std::vector<Parameter> parseParameters(std::string_view ptx,
                                              const std::string &kernel) {
  size_t begin = ptx.find(".entry " + kernel + "(");
  if (begin == std::string_view::npos)
    fail(AttnErrorModule, "the module is damaged: its PTX lacks ", kernel);
  std::istringstream words(
      std::string(ptx.substr(begin, ptx.find(')', begin) - begin)));
  std::vector<Parameter> parameters;
  for (std::string word; words >> word;) {
    if (word == ".param")
      parameters.emplace_back();
    else if (word == ".ptr")
      parameters.back().isPointer = true;
    else if (word.size() > 2 && word[0] == '.' && std::isdigit(word[2]))
      parameters.back().bytes = std::stoul(word.substr(2)) / 8;
    else if (size_t open = word.find('['); open != std::string::npos)
      parameters.back().bytes *= std::stoul(word.substr(open + 1));
  }
  return parameters;
}

static std::string toHex(const void *data, size_t size) {
  std::ostringstream text;
  for (unsigned char byte :
       std::string_view(static_cast<const char *>(data), size))
    text << std::hex << std::setw(2) << std::setfill('0') << int{byte};
  return text.str();
}

void LaunchLog::addTensorMap(void *map, void *data, int64_t rank,
                             const int64_t *sizes, const int64_t *strides,
                             const int64_t *box) {
  // As the driver takes them: from the innermost axis, which has no stride.
  Json described = describeAddress(reinterpret_cast<uintptr_t>(data));
  described["sizes"] = described["byte_strides"] = described["box"] =
      Json::array();
  for (int64_t axis = rank - 1; axis >= 0; --axis) {
    described["sizes"].push_back(std::max<int64_t>(sizes[axis], 1));
    described["box"].push_back(box[axis]);
    if (axis < rank - 1)
      described["byte_strides"].push_back(strides[axis] * 2);
  }
  // The map itself holds only its number, by which addLaunch finds it.
  size_t number = maps.size();
  std::memcpy(map, &number, sizeof number);
  maps.push_back(described.dump());
}

void LaunchLog::addLaunch(int64_t kernel, int64_t blocks, void **parameters) {
  if (blocks == 0)
    return;
  const Kernel &facts = record.kernels.at(kernel);
  Json arguments = Json::array();
  for (auto [size, isPointer] : parseParameters(record.ptx, facts.name)) {
    const void *value = *parameters++;
    uint64_t word = 0;
    std::memcpy(&word, value, std::min(size, sizeof word));
    if (size == kTensorMapBytes)
      arguments.push_back({{"tensor_map", Json::parse(maps.at(word))}});
    else if (isPointer)
      arguments.push_back({{"address", describeAddress(word)}});
    else
      arguments.push_back({{"bytes", toHex(value, size)}});
  }
  launches.push_back(Json{
      {"kernel", facts.name},
      {"blocks", blocks},
      {"threads", facts.threads},
      {"shared_bytes", facts.sharedBytes},
      {"arguments",
       arguments}}.dump());
}

std::string LaunchLog::toJson(const AttnEntry &entry,
                              size_t workspaceBytes) const {
  Json all{{"entry", entry.name},
           {"target", record.target->name},
           {"workspace_bytes", workspaceBytes},
           {"launches", Json::array()}};
  for (const std::string &launch : launches)
    all["launches"].push_back(Json::parse(launch));
  return all.dump();
}
