writer_sources = files(
  'fits.c',
  'format.c',
  'npy.c',
  'recorder.c',
  'recording.c',
  'writer.c',
)
writer_deps = [dependency('threads')]
