# The amalgamation itself is compiled by tests/consumers, and given the suites by tests/platforms.
kapasite_add_script(amalgamation.collisions test_collisions.py)
