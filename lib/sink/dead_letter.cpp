#include "sink/dead_letter.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "sys/encoding.hpp"
#include "sys/error.hpp"
#include "sys/files.hpp"

namespace millrace::sink {

DeadLetter::DeadLetter(std::string path)
    : path_(std::move(path)), file_(sys::open_file(path_, O_RDWR | O_CREAT | O_APPEND, 0600)) {
  if (::flock(file_.get(), LOCK_EX | LOCK_NB) != 0)
    sys::fail_errno("lock {}, which one task has to itself", path_);
  sys::sync_directory(sys::parent_directory(path_));
  size_ = sys::file_size(file_.get(), path_);
  char last = '\n';
  if (size_ > 0) sys::read_at(file_.get(), {&last, 1}, size_ - 1, path_);
  if (last != '\n') {  // A crash cut the last entry.
    sys::write_all(file_.get(), "\n", path_);
    ++size_;
  }
  kept_size_ = size_;
}

void DeadLetter::add(const changes::Record& change, std::string_view cause, std::string_view position) {
  std::string entry(change.line.substr(0, change.line.size() - 1));
  entry += R"(,"error":)";
  // A server's message may quote a part of a binary key.
  std::string printable(cause);
  if (!sys::is_utf8(printable)) std::erase_if(printable, [](char c) { return (c & 0x80) != 0; });
  sys::append_json_string(entry, printable);
  entry += R"(,"position":)";
  sys::append_json_string(entry, position);
  entry += "}\n";
  sys::write_all(file_.get(), entry, path_);
  size_ += entry.size();
}

void DeadLetter::sync() {
  if (size_ != kept_size_) sys::sync_file(file_.get(), path_);
}

void DeadLetter::discard() {
  if (size_ == kept_size_) return;
  if (::ftruncate(file_.get(), static_cast<off_t>(kept_size_)) != 0) sys::fail_errno("truncate {}", path_);
  size_ = kept_size_;
}

}  // namespace millrace::sink
