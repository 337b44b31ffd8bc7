//===- Inputs.cpp - An entry's inputs, from the command line --------------===//

#include "tools/attn-run/Inputs.h"

#include "tools/attn-run/Npy.h"
#include "tools/common/Files.h"
#include "tools/common/Tool.h"

#include <charconv>
#include <random>

using namespace attn;
using namespace attn::tools;

/// Whether all of `text` is a number of type T.
template <typename T>
static bool parseNumber(std::string_view text, T &value) {
  const char *last = text.data() + text.size();
  auto [end, error] = std::from_chars(text.data(), last, value);
  return error == std::errc() && end == last;
}

static Tensor parseScalar(const AttnType &type, const std::string &word) {
  Tensor scalar(type);
  double real;
  int64_t integer = word == "true";
  bool isTruth =
      type.dtype.code == kBoolCode && (word == "true" || word == "false");
  bool fits = isFloat(type.dtype)
                  ? parseNumber(word, real) && scalar.setReal(0, real)
                  : (isTruth || parseNumber(word, integer)) &&
                        scalar.setInteger(0, integer);
  if (!fits)
    refuse("it must be a value of type ", spell(type.dtype), " or a .npy file");
  return scalar;
}

static AttnType parseShape(AttnType type, const std::string &word) {
  type.rank = 0;
  for (size_t begin = 0; begin <= word.size(); ++type.rank) {
    size_t end = std::min(word.find('x', begin), word.size());
    if (type.rank == AttnMaxRank ||
        !parseNumber(word.substr(begin, end - begin), type.shape[type.rank]))
      refuse("a shape is 1 to ", int{AttnMaxRank},
             " sizes joined by x, such as 1x4x500x128");
    begin = end + 1;
  }
  return type;
}

static void requireShape(const AttnType &actual, const AttnType &declared) {
  auto allows = [](int64_t size, int64_t declaredSize) {
    return declaredSize == AttnDynamic || size == declaredSize;
  };
  if (!std::equal(actual.shape, actual.shape + actual.rank, declared.shape,
                  declared.shape + declared.rank, allows))
    refuse("it must be ", spell(declared), ", but is ", spell(actual));
}

/// Floats are unit normal. Integers are usually indices, so they range over the
/// size of the last axis.
static Tensor drawTensor(const AttnType &type, std::mt19937_64 generator) {
  Tensor tensor(type);
  int64_t most = type.dtype.code == kBoolCode || type.rank == 0
                     ? 1
                     : std::max<int64_t>(type.shape[type.rank - 1] - 1, 0);
  std::normal_distribution<double> normal;
  std::uniform_int_distribution<int64_t> uniform(0, most);
  for (int64_t i = 0; i < tensor.size(); ++i) {
    if (isFloat(type.dtype))
      tensor.setReal(i, normal(generator));
    else
      tensor.setInteger(i, uniform(generator));
  }
  return tensor;
}

/// Each row names a tile with probability one half, in ranges of one direction.
/// Uniform integers would make most short rows empty and most long ones full.
static Tensor drawSkipList(const AttnType &type, std::mt19937_64 generator) {
  Tensor list(type);
  int64_t rowSize = type.shape[3], tiles = rowSize - 2;
  std::bernoulli_distribution coin;
  for (int64_t row = 0; row < list.size(); row += rowSize) {
    std::vector<int64_t> edges;
    for (int64_t tile = 0; tile <= tiles; ++tile) {
      bool named = tile < tiles && coin(generator);
      if (named != (edges.size() % 2 == 1))
        edges.push_back(tile);
    }
    bool downward = coin(generator);
    if (downward)
      std::reverse(edges.begin(), edges.end());
    int64_t next = row;
    list.setInteger(next++, static_cast<int64_t>(edges.size()));
    for (int64_t edge : edges)
      list.setInteger(next++, downward ? edge - 1 : edge);
  }
  return list;
}

namespace {

class InputMaker {
public:
  InputMaker(const AttnEntry *entry, uint32_t seed)
      : entry(entry), seed(seed) {}

  void add(const std::string &word) { inputs.push_back(make(word)); }

  std::vector<Tensor> inputs;

private:
  Tensor make(const std::string &word) const {
    const AttnType &type = *attnEntryInput(entry, inputs.size());
    if (word == "_")
      return type.rank == 0 ? parseScalar(type, "1") : draw(guessSizes(type));
    if (type.rank == 0 && !endsWith(word, ".npy"))
      return parseScalar(type, word);
    if (word.find_first_not_of("0123456789x") == std::string::npos) {
      AttnType shaped = parseShape(type, word);
      requireShape(shaped, type);
      return draw(shaped);
    }
    Tensor tensor = parseNpy(readFile(word), type.dtype);
    requireShape(tensor.type(), type);
    return tensor;
  }

  /// Each input has its own stream, so that giving one changes no other.
  Tensor draw(const AttnType &type) const {
    std::seed_seq seeds{seed, static_cast<uint32_t>(inputs.size())};
    std::mt19937_64 generator(seeds);
    return isSkipList(type) ? drawSkipList(type, generator)
                            : drawTensor(type, generator);
  }

  AttnType guessSizes(AttnType type) const {
    for (int axis = 0; axis < type.rank; ++axis)
      if (type.shape[axis] == AttnDynamic)
        type.shape[axis] = isSkipList(type) && axis >= 2
                               ? guessListSize(axis)
                               : guessSize(axis, type.rank);
    return type;
  }

  bool isSkipList(const AttnType &type) const {
    return isSame(type.dtype, {kDLInt, 16, 1}) && type.rank == 4 &&
           inputs.size() >= 2 && inputs[0].type().rank == 4 &&
           inputs[1].type().rank == 4;
  }

  /// A list is [B, H, query tiles, key tiles + 2], for the default tile.
  int64_t guessListSize(int axis) const {
    constexpr int64_t tile = 128;
    auto tilesOf = [](const Tensor &tokens) {
      return (tokens.type().shape[2] + tile - 1) / tile;
    };
    return axis == 2 ? tilesOf(inputs[0]) : tilesOf(inputs[1]) + 2;
  }

  /// The first tensor is taken for queries, [..., length, head size]. Others
  /// follow its dynamic sizes, and broadcast where it has none to follow.
  int64_t guessSize(int axis, int rank) const {
    for (size_t i = 0; i < inputs.size(); ++i) {
      const AttnType &first = *attnEntryInput(entry, i);
      if (first.rank == 0)
        continue;
      bool isHeadSize = axis == first.rank - 1 && first.shape[axis] >= 0;
      return axis >= first.rank || isHeadSize ? 1
                                              : inputs[i].type().shape[axis];
    }
    return axis == rank - 1 ? 64 : axis == rank - 2 ? 256 : 2;
  }

  const AttnEntry *entry;
  uint32_t seed;
};

} // namespace

std::vector<Tensor> tools::makeInputs(const AttnEntry *entry,
                                      const std::vector<std::string> &given,
                                      uint32_t seed) {
  size_t count = attnEntryNumInputs(entry);
  if (given.size() > count)
    refuse("got ", given.size(), " inputs for ", spellSignature(entry));
  InputMaker maker(entry, seed);
  for (size_t i = 0; i < count; ++i) {
    std::string word = i < given.size() ? given[i] : "_";
    try {
      maker.add(word);
    } catch (const Failure &failure) {
      refuse("cannot use '", word, "' as input ", i, " of ",
             attnEntryName(entry), ": ", failure.what());
    }
  }
  return std::move(maker.inputs);
}
