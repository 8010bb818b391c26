#include "cli/program.h"

int main(int argc, char** argv) { return assay::cli::Main({argv + 1, argv + argc}); }
