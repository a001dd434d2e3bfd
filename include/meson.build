public_include = include_directories('.')
install_subdir('gdrt', install_dir: get_option('includedir'))
