if have_emulator
  subdir('emulator/selftest')
endif
subdir('unit')
subdir('simulation')
subdir('place')
subdir('device')
subdir('system')
