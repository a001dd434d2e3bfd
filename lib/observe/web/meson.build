web_page_source = custom_target('web_page.c', output: 'web_page.c', input: 'page.html',
                                depfile: 'web_page.d',
                                command: [import('python').find_installation(), files('embed.py'),
                                          '@INPUT@', '@OUTPUT@', '@DEPFILE@'])
