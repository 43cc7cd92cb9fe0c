# Other builds only list these, so that clang-tidy has their flags.
under_tsan = get_option('b_sanitize') == 'thread'
if under_tsan
  shared_module('gmm-tsan-shim', 'shim.c', dependencies: [glib_deps[0], dependency('dl')])
  executable('planted', 'planted.c', dependencies: glib_deps[0])
else
  static_library('gmm-tsan', 'planted.c', 'shim.c', dependencies: glib_deps[0], build_by_default: false)
endif
