test_programs += {
  'backends': executable(
    'test-backends',
    'backends/main.c',
    'backends/products.c',
    dependencies: support_dep,
  ),
}
