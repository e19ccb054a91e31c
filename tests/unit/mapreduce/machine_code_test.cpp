#include "mapreduce/dependencies/machine_code.hpp"

#include <doctest/doctest.h>
#include <elf.h>

using namespace millrace::mapreduce;
using namespace std::string_view_literals;

TEST_CASE("a system call that opens a file is told from others") {
  // mov eax, 257 or 202; syscall; cmp rax, -4095
  CHECK(may_open_files("\xb8\x01\x01\0\0\x0f\x05\x48\x3d\x01\xf0\xff\xff"sv, EM_X86_64));
  CHECK_FALSE(may_open_files("\xb8\xca\0\0\0\x0f\x05\x48\x3d\x01\xf0\xff\xff"sv, EM_X86_64));
  // mov eax, 2; call with a distance that begins like syscall
  CHECK_FALSE(may_open_files("\xb8\x02\0\0\0\xe8\x0f\x05\0\0\xc3"sv, EM_X86_64));
  // mov x8, 56 or 98; svc #0
  CHECK(may_open_files("\x08\x07\x80\xd2\x01\0\0\xd4"sv, EM_AARCH64));
  CHECK_FALSE(may_open_files("\x48\x0c\x80\xd2\x01\0\0\xd4"sv, EM_AARCH64));
}

TEST_CASE("code for a processor that we do not know may open files") { CHECK(may_open_files("", EM_RISCV)); }
