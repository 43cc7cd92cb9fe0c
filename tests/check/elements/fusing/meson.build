test_programs += {
  'fusing': executable(
    'test-fusing',
    'chains.c', 'fronts.c', 'gathering.c', 'geometries.c', 'main.c', 'random.c',
    'simulated-front.c', 'twins.c',
    dependencies: support_dep,
    export_dynamic: true,
  ),
}
threaded_tests += ['fusing']
