/* A plug-in that counts runs of ASCII letters.
 *
 *   cc -O2 -shared -fPIC -o wc.so wc.c
 *   mr-coord --plugin ./wc.so books/ */
#include <millrace/mapreduce.h>
#include <stdio.h>

static int is_letter(char byte) { return (byte >= 'a' && byte <= 'z') || (byte >= 'A' && byte <= 'Z'); }

int mr_map(mr_task* task, const char* name, mr_bytes content) {
  (void)name;
  for (size_t at = 0; at < content.size; ++at) {
    mr_bytes word = {content.data + at, 0};
    for (; at < content.size && is_letter(content.data[at]); ++at) ++word.size;
    const mr_bytes one = {"1", 1};
    if (word.size > 0) task->emit(task, word, one);
  }
  task->count(task, "wc", "files", 1);
  return 0;
}

int mr_reduce(mr_task* task, mr_bytes key) {
  unsigned long long count = 0;
  for (mr_bytes value; task->next_value(task, &value);) ++count;
  char digits[24];
  const mr_bytes total = {digits, (size_t)snprintf(digits, sizeof digits, "%llu", count)};
  task->emit(task, key, total);
  return 0;
}
