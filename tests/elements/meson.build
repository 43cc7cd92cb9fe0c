test_programs += {
  'backends': executable(
    'test-backends',
    'backends/allocations.c',
    'backends/device-memory.c',
    'backends/lifetime.c',
    'backends/main.c',
    'backends/products.c',
    'backends/slots.c',
    'backends/solves.c',
    'backends/streams.c',
    dependencies: support_dep,
  ),
  'matrix': executable(
    'test-matrix',
    'matrix/audio.c',
    'matrix/bad-input.c',
    'matrix/caps.c',
    'matrix/main.c',
    'matrix/properties.c',
    dependencies: [support_dep, dependency('gstreamer-controller-1.0')],
  ),
}
