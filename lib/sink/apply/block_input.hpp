#pragma once

#include <memory>

#include "changes/record.hpp"
#include "sys/text/units.hpp"

namespace millrace::sink {

// The interface from which an Applier takes the change stream, as blocks of parsed records whose tables are
// already renamed.
class BlockInput {
 public:
  virtual ~BlockInput() = default;

  // Returns null if no block comes within `timeout`. An error in the input is thrown only after all the
  // records before it have been taken.
  virtual std::shared_ptr<const changes::RecordBlock> take(sys::Duration timeout) = 0;

  // Whether all of the input has been taken.
  virtual bool is_exhausted() const = 0;

  // Whether the input is known to end: it is a file, or a pipe whose writer has closed it.
  virtual bool is_finite() const = 0;
};

}  // namespace millrace::sink
