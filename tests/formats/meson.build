# The Python tests and tools/bench-files read files through this.
executable('gmm-dump', 'dump.c', dependencies: core_dep)
