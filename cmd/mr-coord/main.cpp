#include "cli/program.hpp"
#include "mapreduce/coordinator/coordinator.hpp"
#include "options.hpp"

int main(int argc, char** argv) {
  return millrace::cli::run_program("mr-coord", [&] {
    millrace::mapreduce::coordinate(millrace::mapreduce::parse_request(argc, argv));
    return 0;
  });
}
