if have_emulator
  subdir('emulator/selftest')
endif
subdir('unit')
subdir('place')
subdir('device')
subdir('system')
