# The plugin finds the saboteur's gmm_backend_get() in the program before the core's.
fault_support = files('../../tools/soak/answers.c', 'saboteur.c', 'samples.c')
test_programs += {
  'faults': executable(
    'test-faults',
    'injection.c', 'main.c', fault_support,
    dependencies: support_dep,
    export_dynamic: true,
  ),
}
