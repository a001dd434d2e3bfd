executable('memory-suites',
           'campaign.c', 'endings.c', 'hoarder.c', 'loads.c', 'main.c', 'pins.c', 'pressure.c', 'ranges.c',
           'shuffles.c', 'stepwise.c', 'tiers.c',
           objects: api_suites.extract_objects('api/holds.c', 'api/suite.c'),
           c_args: common_args, dependencies: [common_dep, cmocka_dep])
