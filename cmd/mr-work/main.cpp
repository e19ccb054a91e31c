#include "cli/options.hpp"
#include "cli/program.hpp"
#include "launch/peer.hpp"
#include "mapreduce/worker/worker.hpp"
#include "sys/error.hpp"

using namespace millrace;

int main(int argc, char** argv) {
  return cli::run_program("mr-work", [&] {
    bool stdio = false;
    bool child = false;
    cli::Options options("Run the tasks of the mr-coord that listens on SOCKET.", "SOCKET");
    options.flag("--stdio", "Talk to mr-coord over stdin and stdout, as under --launcher", stdio);
    options.flag("--child", "The same, and die with the parent process, as under -j", child);
    const std::vector<std::string> operands = options.parse(argc, argv);
    if (stdio && child) sys::fail_usage("--stdio has no effect beside --child");
    if (operands.size() != (stdio || child ? 0 : 1))
      sys::fail_usage("name the one socket that mr-coord listens on");

    if (child) launch::die_with_parent();
    if (operands.empty()) return mapreduce::work(launch::Link::take_standard_streams(), true);
    return mapreduce::work(mapreduce::connect_to_coordinator(operands.front()), false);
  });
}
