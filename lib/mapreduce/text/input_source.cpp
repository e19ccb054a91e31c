#include "mapreduce/text/input_source.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <thread>

#include "mapreduce/bytes.hpp"
#include "mapreduce/checksum.hpp"
#include "mapreduce/errors.hpp"
#include "mapreduce/text/scan.hpp"
#include "sys/io/compression.hpp"
#include "sys/io/fd.hpp"

namespace millrace::mapreduce {

constexpr std::size_t kLineCountBlockSize = 128 << 10;

std::uint64_t checksum_of_tail(int fd, std::uint64_t size, const std::string& name) {
  std::array<char, 4096> block;
  const std::span<char> tail(block.data(), std::min<std::uint64_t>(block.size(), size));
  Checksum checksum;
  checksum.add({tail.data(), sys::read_at(fd, tail, size - tail.size(), name)});
  return checksum.value();
}

class InputSource::RawBytes final : public sys::Source {
 public:
  RawBytes(const InputFile& input, std::uint64_t begin, std::uint64_t end)
      : input_(input), file_(sys::open_file(input.path, O_RDONLY)), begin_(begin), next_(begin), end_(end) {
    require_same_content();
  }

  std::size_t read(std::span<char> into) override {
    into = into.first(std::min<std::uint64_t>(into.size(), end_ - next_));
    const std::size_t got = sys::read_at(file_.get(), into, next_, name());
    if (got == 0) require_same_content();
    next_ += got;
    return got;
  }

  const std::string& name() const override { return input_.name; }
  std::uint64_t begin() const { return begin_; }
  std::uint64_t end() const { return end_; }
  bool ends_file() const { return end_ == input_.size; }
  bool has_grown() const { return has_grown_; }

  std::uint64_t lines_before() const {
    const PageBuffer block(kLineCountBlockSize);
    std::uint64_t lines = 0;
    for (std::uint64_t at = 0; at < begin_; at += kLineCountBlockSize) {
      const std::span<char> into(block.data(), std::min<std::uint64_t>(kLineCountBlockSize, begin_ - at));
      lines += scanner().count_newlines({block.data(), sys::read_at(file_.get(), into, at, name())});
    }
    return lines;
  }

 private:
  void require_same_content() {
    if (has_same_content()) return;
    // A write updates a file's time just before its size, so give the size a moment to follow.
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
    if (!has_same_content()) refuse("{} was rewritten or replaced while the job ran: run it again", name());
  }

  bool has_same_content() {
    struct stat status{};
    if (::fstat(file_.get(), &status) != 0) sys::fail_errno("examine {}", name());
    const auto size = static_cast<std::uint64_t>(status.st_size);
    const std::int64_t modified = status.st_mtim.tv_sec * 1'000'000'000 + status.st_mtim.tv_nsec;
    if (size == input_.size) return input_.modified == 0 || modified == input_.modified;
    has_grown_ = size > input_.size && status.st_ino == input_.inode &&
                 checksum_of_tail(file_.get(), input_.size, name()) == input_.tail_checksum;
    return has_grown_;
  }

  InputFile input_;
  sys::UniqueFd file_;
  std::uint64_t begin_;
  std::uint64_t next_;
  std::uint64_t end_;
  bool has_grown_ = false;
};

InputSource::InputSource(const InputFile& input, std::uint64_t begin, std::uint64_t end,
                         ProgressReporter& reporter)
    : reporter_(reporter),
      stored_(std::make_unique<RawBytes>(input, begin, end)),
      decompressed_(input.compressed ? sys::decompress(*stored_) : nullptr) {}

InputSource::~InputSource() = default;

const std::string& InputSource::name() const { return stored_->name(); }
std::uint64_t InputSource::lines_before() const { return stored_->lines_before(); }
bool InputSource::starts_file() const { return stored_->begin() == 0; }
bool InputSource::ends_file() const { return stored_->ends_file(); }
std::uint64_t InputSource::end() const { return stored_->end(); }
bool InputSource::has_grown() const { return stored_->has_grown(); }

// Progress counts decompressed bytes. Otherwise the map of a compressed file would look like a straggler.
std::size_t InputSource::read(std::span<char> into) {
  try {
    const std::size_t got = decompressed_ ? decompressed_->read(into) : stored_->read(into);
    reporter_.advance(got);
    return got;
  } catch (const sys::SystemError&) {
    throw;
  } catch (const sys::Error& error) {
    throw BadInput(error.what());
  }
}

}  // namespace millrace::mapreduce
