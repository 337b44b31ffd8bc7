//===- Ops.cpp - A module compiles, or gets a diagnostic ------------------===//

#include "attn-c/Compiler.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <cstdlib>
#include <cstring>
#include <random>
#include <regex>
#include <string>
#include <vector>

// NOLINTBEGIN(readability-identifier-naming): libFuzzer fixes these names.
extern "C" size_t LLVMFuzzerMutate(char *data, size_t size, size_t room);

/// Few changes of bytes leave text that parses. So most changes replace a word,
/// once or throughout, by another of the same kind.
extern "C" size_t LLVMFuzzerCustomMutator(char *data, size_t size, size_t room,
                                          unsigned seed) {
  std::minstd_rand random(seed);
  auto kindOf = [](char c) {
    return std::isdigit(c) ? 1 : std::isalpha(c) ? 2 : 0;
  };
  std::vector<std::string> words;
  for (size_t n = 0; n < size; ++n) {
    bool isSize = data[n] == 'x' && n > 0 && !std::isalpha(data[n - 1]);
    bool goesOn = n > 0 && kindOf(data[n]) != 0 && !isSize &&
                  kindOf(words.back()[0]) >= kindOf(data[n]) &&
                  words.back() != "x";
    (goesOn ? words.back() : words.emplace_back()) += data[n];
  }
  if (words.empty() || random() % 8 == 0)
    return LLVMFuzzerMutate(data, size, room);

  auto pick = [&](int kind) -> std::string & {
    for (int tries = 0;; ++tries)
      if (std::string &word = words[random() % words.size()];
          kindOf(word[0]) == kind || tries > 100)
        return word;
  };
  static constexpr std::array kNumbers{
      "0",   "1",   "2",   "3",    "7",     "17",         "129",
      "256", "257", "576", "4097", "65536", "2147483648", "?"};
  static constexpr std::array kWords{"f16", "bf16", "f32", "i1",    "i8",
                                     "i32", "i64",  "",    "causal"};
  bool isNumber = random() % 2 == 0;
  std::string &place = pick(isNumber ? 1 : 2), old = place;
  std::string word = isNumber            ? kNumbers[random() % kNumbers.size()]
                     : random() % 3 == 0 ? kWords[random() % kWords.size()]
                                         : pick(2);
  place = word;
  if (random() % 2 == 0)
    std::replace(words.begin(), words.end(), old, word);

  size = 0;
  for (const std::string &each : words)
    size += each.copy(data + size, room - size);
  return size;
}

extern "C" int LLVMFuzzerTestOneInput(const char *data, size_t size) {
  // For `%x#n`, MLIR's own parser makes room for n results, and runs out of it.
  static const std::regex kFarResult("#[0-9]{6}");
  if (std::regex_search(data, data + size, kFarResult))
    return -1;
  static constexpr std::array kTargets{"cpu", "sm_89", "sm_90a", "sm_100a"};
  AttnCompileOptions options{};
  options.size = sizeof options;
  options.target = kTargets[size % kTargets.size()];
  AttnArtifact *artifact = nullptr;
  AttnError *error = attnCompile(data, size, &options, &artifact);
  if (error && std::strlen(attnErrorMessage(error)) == 0)
    std::abort();
  attnErrorDestroy(error);
  attnArtifactDestroy(artifact);
  return 0;
}
// NOLINTEND(readability-identifier-naming)
