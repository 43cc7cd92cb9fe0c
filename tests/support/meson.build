support_deps = [core_dep, gst_deps, check_dep, dependency('dl')]
support_dep = declare_dependency(
  link_with: static_library(
    'gmm-test-support',
    'check.c', 'cuda.c', 'numbers.c', 'reference.c', 'rig.c', 'trial.c',
    dependencies: support_deps,
  ),
  sources: files('tsan.c'),
  dependencies: support_deps,
)
