//===- Main.cpp - attn-opt, which runs passes on MLIR ---------------------===//

#include "attn-c/Compiler.h"

int main(int argc, char **argv) { return attnOptMain(argc, argv); }
