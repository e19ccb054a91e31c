/* The interface of a plug-in for mr-coord(1): a shared object that defines the two functions below.
 *
 *   cc -O2 -shared -fPIC -o app.so app.c
 *   mr-coord --plugin ./app.so books
 *
 * Both run in mr-work, on one thread, and may be called again for the same data after a failure. Every
 * pointer that they are given lasts until they return. Each returns 0, or anything else to fail its task. */
#ifndef MILLRACE_MAPREDUCE_H
#define MILLRACE_MAPREDUCE_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Any bytes. They need not be followed by a NUL. */
typedef struct {
  const char* data;
  size_t size;
} mr_bytes;

/* Later releases only add members at the end. */
typedef struct mr_task mr_task;
struct mr_task {
  /* In a map, passes a pair to the reduce. In a reduce, writes the line KEY<TAB>VALUE. Both are copied. */
  void (*emit)(mr_task* task, mr_bytes key, mr_bytes value);

  /* In a reduce, fetches the key's next value in input order, which lasts until the next call. Returns 0
   * when none is left. */
  int (*next_value)(mr_task* task, mr_bytes* value);

  /* Adds to a counter that --stats shows. */
  void (*count)(mr_task* task, const char* group, const char* name, long long amount);

  /* Fails the task with this message. Its result is for the plug-in to return. */
  int (*fail)(mr_task* task, const char* message);
};

/* Called once for each input file, with its name as typed and all its content, which a NUL follows. */
__attribute__((visibility("default"))) int mr_map(mr_task* task, const char* name, mr_bytes content);

/* Called once for each key, in byte order within a partition. */
__attribute__((visibility("default"))) int mr_reduce(mr_task* task, mr_bytes key);

#ifdef __cplusplus
}
#endif

#endif
