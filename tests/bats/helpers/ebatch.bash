# shellcheck shell=bash
# Shell code for jobs, and ways to watch them.

# A job's wait for a file.
after() { echo "until [ -e $1 ]; do sleep 0.02; done"; }

# A job that never ends, with a child in a session of its own. That child's id is in the file $1 once it runs.
endless_tree() { echo "setsid sh -c 'echo \$\$ >$1.new; mv $1.new $1; exec sleep 1000' & wait"; }

# on_terminal LINE: runs the shell line on a terminal of its own, and prints what that shows.
on_terminal() { script --quiet --return --command "$1" /dev/null; }

# The columns of a job log's entries, such as 1,7.
logged() { tail -n +2 "$1" | cut -f "$2"; }
