# shellcheck shell=bash
# Waiting for processes and ending them. The benchmarks use this too.

# await CONDITION [SECONDS]: evaluates the shell code until it succeeds.
await() {
  local deadline=$((SECONDS + ${2:-60}))
  until eval "$1"; do
    ((SECONDS < deadline)) || { echo "gave up waiting for: $1" >&2 && return 1; }
    sleep 0.05
  done
}

# gone PID: the process has ended, whether or not its parent has collected it.
gone() { [[ $(ps -o state= -p "$1") != [^Z]* ]]; }

end_tree() {
  local child
  kill -STOP "$1" || return 0
  for child in $(pgrep -P "$1"); do end_tree "$child"; done
  kill -KILL "$1"
}

# Ends what this shell left in the background, with all its children.
end_background_jobs() {
  local pid
  for pid in $(jobs -p); do
    disown "$pid"
    end_tree "$pid"
  done 2>/dev/null || true
}
