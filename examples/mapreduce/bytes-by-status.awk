# Maps a web server's log to STATUS<TAB>BYTES, for a built-in reducer to add up.
#
#   mr-coord --map 'awk -f bytes-by-status.awk' --agg count,sum --stats access.log

NF < 10 { malformed++; next }
{ print $9 "\t" ($10 == "-" ? 0 : $10) }
END { if (malformed) print "reporter:counter:log,malformed," malformed > "/dev/stderr" }
