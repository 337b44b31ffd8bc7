//===- Random.cpp - A function that older C libraries lack ----------------===//
//
// LLVM names its temporary files by arc4random if it was built on glibc 2.36 or
// later. Nothing else keeps a wheel from Debian 12 off Ubuntu 22.04.
//
//===----------------------------------------------------------------------===//

#include <cstdint>
#include <cstdlib>
#include <random>

extern "C" uint32_t arc4random() noexcept { return std::random_device()(); }
