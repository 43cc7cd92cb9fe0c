/* For LD_PRELOAD: tells ThreadSanitizer of the order that GLib's locks and counts give. GLib builds
 * them on futexes and atomics, in code that is not instrumented. */
#include <dlfcn.h>
#include <glib.h>
#include <sanitizer/tsan_interface.h>

/* Declares `real`: the function that the enclosing one stands in for. */
#define FIND_REAL(name)                                                                            \
  static __typeof__(name) *found;                                                                  \
  __typeof__(name) *real = __atomic_load_n(&found, __ATOMIC_RELAXED);                              \
  if (!real) {                                                                                     \
    real = (__typeof__(name) *)dlsym(RTLD_NEXT, #name);                                            \
    __atomic_store_n(&found, real, __ATOMIC_RELAXED);                                              \
  }

void g_mutex_lock(GMutex *mutex) {
  FIND_REAL(g_mutex_lock)
  real(mutex);
  __tsan_acquire(mutex);
}

gboolean g_mutex_trylock(GMutex *mutex) {
  FIND_REAL(g_mutex_trylock)
  gboolean locked = real(mutex);
  if (locked)
    __tsan_acquire(mutex);
  return locked;
}

void g_mutex_unlock(GMutex *mutex) {
  FIND_REAL(g_mutex_unlock)
  __tsan_release(mutex);
  real(mutex);
}

void g_cond_wait(GCond *cond, GMutex *mutex) {
  FIND_REAL(g_cond_wait)
  __tsan_release(mutex);
  real(cond, mutex);
  __tsan_acquire(mutex);
}

gboolean g_cond_wait_until(GCond *cond, GMutex *mutex, gint64 end_time) {
  FIND_REAL(g_cond_wait_until)
  __tsan_release(mutex);
  gboolean signalled = real(cond, mutex, end_time);
  __tsan_acquire(mutex);
  return signalled;
}
