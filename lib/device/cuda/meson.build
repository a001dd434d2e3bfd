nvcc = find_program('nvcc', required: get_option('cuda'))
have_cuda = false
