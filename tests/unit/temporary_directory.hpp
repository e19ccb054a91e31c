#pragma once

#include <cstdlib>
#include <string>

#include "sys/error.hpp"
#include "sys/io/directory.hpp"
#include "sys/io/files.hpp"

// A private directory for a test. The destructor removes it with all its content.
class TemporaryDirectory {
 public:
  TemporaryDirectory() {
    if (::mkdtemp(path_.data()) == nullptr) millrace::sys::fail_errno("create {}", path_);
  }
  TemporaryDirectory(const TemporaryDirectory&) = delete;
  TemporaryDirectory& operator=(const TemporaryDirectory&) = delete;
  ~TemporaryDirectory() { millrace::sys::discard_tree(path_); }

  const std::string& path() const { return path_; }

 private:
  std::string path_ = millrace::sys::spill_directory() + "/millrace-XXXXXX";
};
