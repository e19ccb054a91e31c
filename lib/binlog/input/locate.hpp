#pragma once

#include "mysql/bound.hpp"
#include "mysql/connection.hpp"

namespace millrace::binlog {

using mysql::Bound;

// How to read a live source's log so that it takes in a start.
struct DumpPlan {
  mysql::Position first;  // Where to begin the dump, with all that is known there.
  Bound from;             // The start, with `now` resolved.
};

// Throws if the source cannot serve the start: it is purged, lost, or of another log.
DumpPlan locate(const Bound& from, mysql::Connection& connection, const mysql::Url& url);

}  // namespace millrace::binlog
