format_sources = files(
  'fill.c',
  'fits.c',
  'format.c',
  'inflater.c',
  'input.c',
  'npy.c',
  'number.c',
  'plain.c',
  'reader.c',
  'unpack.c',
)
format_deps = [dependency('cfitsio'), dependency('zlib')]
