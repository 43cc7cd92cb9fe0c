writer_sources = files()
writer_deps = []
