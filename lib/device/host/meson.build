host_device_sources = files()
