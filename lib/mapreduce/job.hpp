#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

// What a job is, and what its tasks leave behind. These structures are sent to workers and kept in the
// journal, so a change to one needs a new version of both.
namespace millrace::mapreduce {

enum class Mapper : std::uint8_t { lines, words, columns, command, plugin };

// With `none`, each map's output is a file of the result.
enum class Reducer : std::uint8_t { none, identity, aggregate, index, command, plugin };

enum class Operation : std::uint8_t { count, sum, min, max, mean };

struct Aggregate {
  Operation operation = Operation::count;
  std::string column{};  // A number from 1 or a name. A count has none.
  void fields(auto& each) { each(operation, column); }
};

struct TextFormat {
  char separator = '\t';
  bool csv = false;
  bool header = false;
  bool decimal_comma = false;
  void fields(auto& each) { each(separator, csv, header, decimal_comma); }
};

// The options that decide the result.
struct Job {
  Mapper mapper = Mapper::lines;
  Reducer reducer = Reducer::identity;
  TextFormat format;
  std::string map_command;
  std::string combine_command;
  std::string reduce_command;
  std::vector<unsigned> ok_statuses;
  std::string plugin;
  std::vector<std::string> key_columns;
  std::vector<Aggregate> aggregates;   // For a command that reduces, only their columns count.
  std::uint32_t key_fields = 1;        // How many fields of a line are its key. 0: all.
  std::uint32_t partition_fields = 0;  // How many fields of a key choose its partition. 0: all.

  bool maps_with_users_code() const {
    return mapper == Mapper::command || mapper == Mapper::plugin || !combine_command.empty();
  }
  bool reduces_with_users_code() const { return reducer == Reducer::command || reducer == Reducer::plugin; }

  void fields(auto& each) {
    each(mapper, reducer, format, map_command, combine_command, reduce_command, ok_statuses, plugin,
         key_columns, aggregates, key_fields, partition_fields);
  }
};

struct Input {
  std::string name;  // As typed.
  std::string path;  // Where a worker finds it.
  std::uint64_t size = 0;
  std::int64_t modified = 0;  // In nanoseconds. 0 for our own copy of a stream, which cannot change.
  bool compressed = false;
  void fields(auto& each) { each(name, path, size, modified, compressed); }
};

// The whole records that one map reads.
struct Split {
  std::uint32_t input = 0;
  std::uint64_t begin = 0;
  std::uint64_t end = 0;
  void fields(auto& each) { each(input, begin, end); }
};

enum class Phase : std::uint8_t { map, reduce };

struct TaskId {
  Phase phase = Phase::map;
  std::uint32_t index = 0;
  bool operator==(const TaskId&) const = default;
  void fields(auto& each) { each(phase, index); }
};

// A sorted stretch of a map's file. See shuffle/run.hpp.
struct Run {
  std::uint64_t index_offset = 0;
  std::uint32_t blocks = 0;
  std::uint32_t largest_block = 0;
  std::string common_prefix;  // Of all its keys.
  void fields(auto& each) { each(index_offset, blocks, largest_block, common_prefix); }
};

// The start of a key, which stands for `weight` bytes of map output.
struct Sample {
  std::string key;
  std::uint32_t weight = 0;
  void fields(auto& each) { each(key, weight); }
};

struct TaskStats {
  std::uint64_t records_in = 0;
  std::uint64_t bytes_in = 0;
  std::uint64_t records_out = 0;
  std::uint64_t bytes_out = 0;
  std::uint64_t spills = 0;
  std::map<std::string, std::int64_t> counters;
  void fields(auto& each) { each(records_in, bytes_in, records_out, bytes_out, spills, counters); }
};

struct TaskResult {
  std::string file;  // Its name within the directory for its kind.
  std::uint64_t size = 0;
  std::uint64_t checksum = 0;  // Equal for two attempts that gave the same output.
  std::vector<Run> runs;
  std::vector<Sample> samples;
  TaskStats stats;
  void fields(auto& each) { each(file, size, checksum, runs, samples, stats); }
};

}  // namespace millrace::mapreduce
