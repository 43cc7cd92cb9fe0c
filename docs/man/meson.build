install_man('gpumatmul-bench.1')
