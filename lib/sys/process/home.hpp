#pragma once

#include <optional>
#include <string>

// Where a user's state lives. Nothing if the user has no home directory.
namespace millrace::sys {

// $HOME, or else what the user database says.
std::optional<std::string> home_directory();

// ~/.local/state/millrace, which is the same under cron as in a login shell.
std::optional<std::string> default_state_directory();

// $XDG_STATE_HOME/millrace, or else the default.
std::optional<std::string> state_directory();

}  // namespace millrace::sys
