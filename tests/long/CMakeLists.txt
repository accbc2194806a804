# Built with the tests, so that they cannot rot, but started only by the scripts beside them.
kapasite_add_programs("" programs)
