#pragma once

// A request to end the stream at its next commit.
namespace millrace::source {

// SIGTERM and SIGINT make the request. A second one ends the program at once.
void stop_on_signals();

// Both are safe from any thread.
void request_stop();
bool stop_requested();

// Throws sys::ClosedOutput if nothing reads standard output any more. An idle source calls this, since
// without writing it would never notice.
void throw_if_reader_left();

}  // namespace millrace::source
