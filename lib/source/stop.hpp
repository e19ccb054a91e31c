#pragma once

// A request to end the stream at its next commit.
namespace millrace::source {

// SIGTERM and SIGINT make the request. A second one ends the program at once.
void stop_on_signals();

// Both are safe from any thread.
void request_stop();
bool stop_requested();

}  // namespace millrace::source
