test_programs += {'crew': executable('test-crew', 'crew.c', dependencies: support_dep)}
