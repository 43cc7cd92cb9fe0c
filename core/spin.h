/* For loops that wait on memory. */
#pragma once

#define GMM_CACHE_LINE 64

static inline void gmm_spin_pause(void) {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  __asm__ volatile("yield");
#endif
}
