writer_sources = files(
  'csv.c',
  'fits.c',
  'format.c',
  'mat.c',
  'npy.c',
  'recorder.c',
  'recording.c',
  'writer.c',
)
writer_deps = [dependency('threads')]
