openblas_dep = dependency('openblas')

subdir('formats')
subdir('formats/writers')
subdir('backends/cuda')

core_sources = files(
  'array.c',
  'convert.c',
  'error.c',
  'memory.c',
  'playback.c',
  'shape.c',
  'type.c',
  'values.c',
)

core_lib = shared_library(
  'gpumatmul-core',
  core_sources + format_sources + writer_sources,
  include_directories: root_include,
  dependencies: [glib_deps, dependency('gmodule-no-export-2.0'), dependency('dl'), math_dep,
                 openblas_dep, format_deps, writer_deps],
  install: true,
  install_dir: private_libdir,
)
core_dep = declare_dependency(
  link_with: core_lib,
  include_directories: root_include,
  dependencies: [glib_deps, math_dep],
)
