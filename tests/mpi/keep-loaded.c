/* For LD_PRELOAD, so that LeakSanitizer can tell our leaks from others' by their caller alone. */
#include <dlfcn.h>
#include <stddef.h>

#define QUARK_TABLE_BYTES 16384

/* Open MPI unloads its components, whose addresses would then have no name. */
int dlclose(void *handle) {
  return 0;
}

/* GLib abandons its first table of quarks, which it makes as it is loaded. A pointer to the first
 * block of that size keeps it from being reported. */
void __sanitizer_malloc_hook(const void *memory, size_t size);

void __sanitizer_malloc_hook(const void *memory, size_t size) {
  static const void *volatile table;
  if (size == QUARK_TABLE_BYTES && !table)
    table = memory;
}
