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
}
